"""The `[search]` table: its keys, their defaults and the papers' presets."""

from collections.abc import Mapping
from difflib import get_close_matches
from reprlib import repr as brief
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from skerry.models.core.errors import InputError


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Limit = Annotated[Whole, Field(ge=1)]
Count = Annotated[Whole, Field(ge=1, le=100_000)]
Size = Annotated[Whole, Field(ge=4, le=100_000)]
Share = Annotated[Real, Field(gt=0, le=1)]
Bias = Annotated[Real, Field(ge=1, le=100)]
Points = Annotated[Whole, Field(ge=0, le=1000)]

Topology = Literal["ring", "torus", "star", "full", "random", "none"]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class MgaSettings(_Table):
    """`[search.mga]`. The numbers are sections of the MGA paper."""

    population: Size = 64
    initial_cutoff: Real | None = None  # 2.2; None admits any finite cost
    initial_rounds: Count = 16  # the limit on draws, in populations
    offspring: Count | None = None  # 2.4, the temporal population; None is `population`
    bits: Annotated[Whole, Field(ge=2, le=32)] = 16  # 2.5, for each parameter
    gray: bool = True
    crossover_points: tuple[Points, Points] = (1, 4)  # 2.6, the fewest and the most
    mutation_rate: Annotated[Real, Field(ge=0, le=0.5)] | None = None  # None: two bits a child
    parent_bias: Bias = 2.0  # 2.8, b of each of the three selections
    climber_bias: Bias = 3.0
    survivor_bias: Bias = 3.0
    elites: Annotated[Whole, Field(ge=0, le=100_000)] = 2
    reject_worse: bool = True

    @field_validator("crossover_points")
    @classmethod
    def _ascending(cls, points: tuple[int, int]) -> tuple[int, int]:
        if points[0] > points[1]:
            raise ValueError("Input should be [fewest, most], in that order")
        return points


class EadrmSettings(_Table):
    """`[search.eadrm]`, after section 2.2 of the EADRM paper."""

    initial_population: Size = 256
    population: Size = 64  # the equilibrium size
    tournaments: Count = 8
    tournament_size: Count = 4
    mutation: Literal["range", "percent"] = "range"  # what the two sizes are fractions of
    initial_mutation_size: Share = 1.0
    mutation_size: Share = 0.5
    mutation_rate: Share | None = None  # for each parameter; None varies it between children
    reject_worse: bool = True


class CmaesSettings(_Table):
    """`[search.cmaes]`."""

    population: Size = 64  # the founders, and then the best points so far
    offspring: Annotated[Whole, Field(ge=4, le=10_000)] | None = None  # None: 4 + 3 ln parameters
    step: Share = 0.3  # the first standard deviation, as a fraction of each parameter's range


class DeSettings(_Table):
    """`[search.de]`."""

    population: Size = 64
    best_share: Share = 0.2  # the largest share of the population that counts as its best


class ClimbSettings(_Table):
    """`[search.climb]`. `patience` and `hops` are Levenberg-Marquardt's; the last three are not."""

    method: Literal["lm", "random", "none"] = "lm"
    interval: Count = 10  # generations
    count: Count = 1  # individuals
    patience: Count = 1  # runs of basin hopping that gain nothing, before a restart
    hops: Annotated[Whole, Field(ge=0, le=100_000)] = 20  # that gain nothing, before a run ends
    steps: Count = 20
    size: Share = 0.01  # the largest change, as a fraction of each parameter's range
    outside: Literal["clip", "reject"] = "clip"


class MigrationSettings(_Table):
    """`[search.migration]`."""

    interval: Count = 5  # generations in an epoch
    count: Annotated[Whole, Field(ge=0, le=100_000)] = 2
    topology: Topology = "ring"
    lag: Annotated[Whole, Field(ge=1, le=100)] = 1  # epochs that a migrant travels
    leave: Literal["best", "random", "tournament"] = "best"
    replace: Literal["worst", "random", "similar"] = "worst"
    min_distance: Annotated[Real, Field(ge=0, le=1)] = 0.01  # root mean square, in the unit cube
    max_foreign: Share = 0.25  # of an island, counting the descendants of immigrants
    pass_on: bool = False  # whether immigrants and their descendants may leave


class StopSettings(_Table):
    """`[search.stop]`. With no limit, a run stops when it has converged."""

    target: Real | None = None
    max_epochs: Limit | None = None
    max_generations: Limit | None = None
    max_evaluations: Limit | None = None
    max_seconds: Annotated[Real, Field(gt=0)] | None = None
    stall_epochs: Limit | None = None
    require: Literal["any", "all"] = "any"


class AlgorithmTables(_Table):
    """A table for each algorithm, which is named like its module in `evolution`."""

    mga: MgaSettings = MgaSettings()
    eadrm: EadrmSettings = EadrmSettings()
    cmaes: CmaesSettings = CmaesSettings()
    de: DeSettings = DeSettings()


_NAMES = core_schema.literal_schema(list(AlgorithmTables.model_fields))
AlgorithmName = Annotated[str, GetPydanticSchema(lambda *_: _NAMES)]


class _Tables(AlgorithmTables):
    """The tables that can differ between islands."""

    climb: ClimbSettings = ClimbSettings()


class IslandSettings(_Tables):
    """How one island searches. As a `[[search.island]]`, only the keys that it sets take effect."""

    algorithm: AlgorithmName | None = None


PRESETS: Mapping[str, Mapping[str, Any]] = {
    "mga-paper": {
        "algorithm": "mga",
        "islands": 1,
        "mga": {
            "population": 500,
            "gray": False,
            "parent_bias": 1.2,
            "climber_bias": 1.2,
            "survivor_bias": 1.2,
            "elites": 0,
            "reject_worse": False,
        },
        "climb": {"method": "random", "interval": 10, "count": 50, "outside": "reject"},
        "stop": {"max_generations": 2000},
    },
    "eadrm-paper": {
        "algorithm": "eadrm",
        "islands": 1,
        "eadrm": {
            "initial_population": 10_000,
            "population": 1000,
            "tournaments": 20,
            "tournament_size": 300,
            "mutation": "percent",
            "mutation_size": 0.1,
            "mutation_rate": 0.5,
            "reject_worse": False,
        },
        "climb": {"method": "none"},
        "stop": {"max_generations": 100},
    },
}


class SearchSettings(_Tables):
    """The whole `[search]` table, with its preset filled in."""

    algorithm: Annotated[tuple[AlgorithmName, ...], Field(min_length=1)] = (
        "mga",
        "eadrm",
        "de",
        "cmaes",
    )
    islands: Annotated[Whole, Field(ge=1, le=10_000)] | None = None
    preset: Literal["mga-paper", "eadrm-paper"] | None = None
    sparsity: Annotated[Real, Field(ge=0, le=1000)] = 0  # the price of a kinetic order; 1 is BIC's
    fit_noise: Annotated[bool, Field(strict=True)] = True  # of the measurements that have no sd
    migration: MigrationSettings = MigrationSettings()
    stop: StopSettings = StopSettings()
    island: tuple[IslandSettings, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _fill_preset(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        return overlay(PRESETS.get(str(table.get("preset")), {}), table)

    @field_validator("algorithm", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return (names,) if isinstance(names, str) else names

    def for_island(self, island: int) -> IslandSettings:
        """Deal out the algorithms and the overrides, each list starting again when it ends."""
        own = self.island[island % len(self.island)] if self.island else IslandSettings()
        tables = {
            key: _updated(getattr(self, key), getattr(own, key)) for key in _Tables.model_fields
        }
        name = own.algorithm or self.algorithm[island % len(self.algorithm)]
        return own.model_copy(update={"algorithm": name, **tables})


def merge_settings(*layers: tuple[str, Mapping[str, Any]]) -> SearchSettings:
    """Combine raw `[search]` tables, each with its source's name. Later ones win, key by key."""
    merged: dict[str, Any] = {}
    for source, table in layers:
        try:
            SearchSettings.model_validate(table)
        except ValidationError as error:
            raise InputError(f"{source}: {_explain(error)}") from None
        merged = overlay(merged, table)
    return SearchSettings.model_validate(merged)


T = TypeVar("T", bound=_Table)


def _updated(table: T, changes: T) -> T:
    return table.model_copy(update=changes.model_dump(exclude_unset=True))


def overlay(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        if isinstance(value, _Table):
            value = value.model_dump(exclude_unset=True)
        nested = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
        merged[key] = overlay(below[key], value) if nested else value
    return merged


def _explain(error: ValidationError) -> str:
    fault = error.errors()[0]
    path = [part for part in fault["loc"] if isinstance(part, str)]
    key = ".".join(["search", *path])
    if fault["loc"][:1] == ("island",) and len(fault["loc"]) > 1:
        key += f" (in [[search.island]] number {int(fault['loc'][1]) + 1})"
    if fault["type"] == "extra_forbidden":
        table: Any = SearchSettings
        for part in path[:-1]:
            annotation = table.model_fields[part].annotation
            table = (*get_args(annotation), annotation)[0]
        known = list(table.model_fields)
        close = get_close_matches(path[-1].lower(), known, n=1)
        fix = f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."
        return f"{key} is not a setting. {fix}"
    wanted = {
        "model_type": "a table of settings",
        "tuple_type": "a list",
        "too_short": "a longer list",
        "too_long": "a shorter list",
        "missing": "a longer list",
    }.get(fault["type"], fault["msg"].split("Input should be ")[-1])
    return f"{key} cannot be {brief(fault['input'])}. Make it {wanted}."
