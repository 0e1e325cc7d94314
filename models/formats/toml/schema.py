"""The shape of a problem file, and messages for documents that do not have it."""

import math
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formulas.parser import NUMBER
from skerry.models.study.description import Transform

FORMAT = 1

# The tags of a union's branches, which pydantic puts in an error's location.
_PLAIN, _TABLE = "<plain>", "<table>"


# What other tools call a key. The nearest spelling would mislead: 'value' is close to 'scale'.
_SYNONYMS = {
    "start": ("value", "nominal", "guess", "initial", "init"),
    "bounds": ("lower", "upper", "lb", "ub", "min", "max", "range"),
    "states": ("species", "variables"),
    "fluxes": ("reactions",),
    "conditions": ("strains",),
    "sd": ("sigma",),
    "model": ("sbml",),
    "assignments": ("rules",),
    "derivatives": ("odes", "rates", "equations"),
    "when": ("trigger", "condition", "if", "time"),
    "set": ("assign", "assignments", "then"),
    "every": ("interval", "period", "ii"),
    "count": ("n", "repeat", "repeats", "times", "number"),
    "noise": ("distribution", "noise_distribution", "likelihood"),
}


def _refuse_estimate(value: object) -> None:
    if isinstance(value, dict) and "bounds" in value:
        raise ValueError(
            "only a parameter has bounds. To estimate this, write a new name in quotes here, "
            "and give that name its bounds under [parameters]."
        )


def _amount(value: object) -> float | str:
    if isinstance(value, str):
        return value
    _refuse_estimate(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{_shown(value)} is neither a number nor a formula in quotes.")
    if not abs(value) < 1e308:
        raise ValueError(f"{_shown(value)} is not a finite number.")
    return float(value) + 0.0


def _fixed(value: object, info: ValidationInfo) -> float | str:
    """A formula stands for an initial assignment, which only an SBML model has."""
    if isinstance(value, list) or (isinstance(value, str) and not info.data.get("model")):
        raise ValueError(
            f"{_shown(value)} is not a parameter. Write a number without quotes to fix it, or "
            "{ bounds = [lower, upper] } to estimate it."
        )
    return _amount(value)


def _sd(value: object) -> float | str:
    sd = _amount(value)
    if isinstance(sd, float) and sd <= 0:
        raise ValueError(f"it should be greater than 0, not {_shown(value)}.")
    return sd


def _noise(value: object) -> str:
    if isinstance(value, str) and value.lower() in ("normal", "laplace"):
        return value.lower()
    raise ValueError(
        f'it should be "normal" or "laplace", not {_shown(value)}. The size of the noise is '
        "'sd', and noise on a log scale is transform = \"log\"."
    )


def _prior(value: object) -> tuple[str, tuple[float, ...]]:
    """Read a distribution's name and its arguments."""
    text = value.replace("\N{MINUS SIGN}", "-") if isinstance(value, str) else ""
    if call := re.fullmatch(r"\s*([\w-]+)\s*\(([^()]*)\)\s*", text):
        numbers = [part.strip() for part in call[2].split(",")]
        if all(re.fullmatch(f"[-+]?{NUMBER}", number) for number in numbers):
            return call[1].lower(), tuple(float(number) + 0.0 for number in numbers)
    raise ValueError(
        f"{_shown(value)} is not a prior. Write a distribution with plain numbers, in quotes, "
        'as in prior = "normal(1, 0.2)".'
    )


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


Amount: TypeAlias = Annotated[float | str, PlainValidator(_amount)]
Time: TypeAlias = Annotated[float, Field(ge=0)]
_BY_SHAPE = Discriminator(lambda value: _TABLE if isinstance(value, dict) else _PLAIN)


class _ProblemTable(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        if isinstance(table, dict) and cls.model_config.get("extra") != "allow":
            known = cls.model_fields
            if "bounds" not in known:
                _refuse_estimate(table)
            for key in table:
                if key not in known:
                    meant = next((own for own in known if key in _SYNONYMS.get(own, ())), key)
                    raise ValueError(f"unknown key {quoted(key)}.{suggestion(meant, known)}")
        return table


class ScheduleTable(_ProblemTable):
    times: list[Time] = Field(min_length=1)
    values: list[Amount]
    interpolation: Literal["step", "linear"] = "step"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.times) != len(self.values):
            raise ValueError(
                f"there are {len(self.times)} times and {len(self.values)} values. "
                "Give one value for each time."
            )
        for before, after in pairwise(self.times):
            if after <= before:
                raise ValueError(
                    f"time {after:g} follows {before:g}. Give each time once, in rising order."
                )
        return self


Setting: TypeAlias = Annotated[
    Annotated[Amount, Tag(_PLAIN)] | Annotated[ScheduleTable, Tag(_TABLE)], _BY_SHAPE
]


class FluxTable(_ProblemTable):
    reaction: str
    rate: Amount


class ObservableTable(_ProblemTable):
    formula: str | None = None
    transform: Transform = "linear"
    sd: Annotated[float | str, PlainValidator(_sd)] | None = None
    noise: Annotated[str, PlainValidator(_noise)] = "normal"


class EstimateTable(_ProblemTable):
    bounds: list[float]
    scale: Literal["linear", "log"] = "linear"
    start: float | None = None
    per_experiment: bool = False
    prior: Annotated[tuple[str, tuple[float, ...]], PlainValidator(_prior)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.bounds) != 2:
            raise ValueError("bounds takes two numbers, as in bounds = [0.5, 10].")
        lower, upper = self.bounds
        bounds = f"the bounds [{lower:g}, {upper:g}]"
        if lower > upper:
            raise ValueError(f"{bounds} are reversed. Put the lower one first.")
        if lower == upper:
            raise ValueError(f"{bounds} are equal. To fix a parameter, give just the number.")
        if math.isinf(upper - lower):
            raise ValueError(f"{bounds} are too far apart. Narrow them.")
        if self.scale == "log" and lower <= 0:
            raise ValueError(
                f"a log scale needs positive bounds, and {bounds} are not. Raise the lower bound "
                'above 0, or remove scale = "log".'
            )
        if self.start is not None and not lower <= self.start <= upper:
            raise ValueError(f"start = {self.start:g} is outside {bounds}. Move it or widen them.")
        return self


class DoseTable(_ProblemTable):
    time: Amount
    add: dict[str, Amount] = Field(min_length=1)
    every: Amount | None = None
    count: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_count = "count" in self.model_fields_set
        if self.every == 0 or (self.count > 1 if self.every is None else not has_count):
            raise ValueError(
                "repeated doses need both the time between them and their number, as in "
                "every = 24, count = 7."
            )
        return self


class EventTable(_ProblemTable):
    when: str
    set: dict[str, Amount] = Field(min_length=1)
    delay: Amount = 0.0
    at_start: bool = True  # whether it fires if its condition holds from the beginning


class ExperimentTable(_ProblemTable):
    """Its other keys are the states, inputs and parameters that it changes."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Setting] = Field(init=False)

    steady_state: str | None = None
    doses: Annotated[list[DoseTable], BeforeValidator(_as_list)] = []

    def given(self) -> dict[str, Any]:
        """Return the keys that the table has, and their values."""
        return {key: value for key, value in self if key in self.model_fields_set}


class ColumnsTable(_ProblemTable):
    """Its other keys are observables, with their headers in a wide table."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str] = Field(init=False)

    experiment: Annotated[list[str], BeforeValidator(_as_list)] = []
    ignore: Annotated[list[str], BeforeValidator(_as_list)] = []


def _as_observable(value: object) -> object:
    return {"formula": value} if isinstance(value, str) else value


class ProblemTables(_ProblemTable):
    format: Literal[1] = 1
    model: str | None = None
    data: Annotated[list[str], BeforeValidator(_as_list)] = []
    conditions: Annotated[list[str], BeforeValidator(_as_list)] = []
    variable: str | None = None  # of a model without states
    states: dict[str, Amount] = {}
    inputs: dict[str, Setting] = {}
    fluxes: dict[str, FluxTable] = {}
    assignments: dict[str, Amount] = {}
    derivatives: dict[str, Amount] = {}
    events: dict[str, EventTable] = {}
    observables: dict[str, Annotated[ObservableTable, BeforeValidator(_as_observable)]] = {}
    parameters: dict[
        str,
        Annotated[
            Annotated[float | str, PlainValidator(_fixed), Tag(_PLAIN)]
            | Annotated[EstimateTable, Tag(_TABLE)],
            _BY_SHAPE,
        ],
    ] = {}
    experiments: dict[str, ExperimentTable] = {}
    columns: ColumnsTable = Field(default_factory=ColumnsTable)
    search: dict[str, Any] = {}

    @property
    def estimates(self) -> dict[str, EstimateTable]:
        return {k: v for k, v in self.parameters.items() if isinstance(v, EstimateTable)}

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """Of each estimated parameter."""
        return {name: (each.bounds[0], each.bounds[1]) for name, each in self.estimates.items()}


def validate_document(document: Mapping[str, Any]) -> ProblemTables:
    """Check the shape of a plain document, and report its first fault."""
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"format = {version} is newer than the format that this version of skerry reads "
            f"({FORMAT}). Upgrade skerry."
        )
    if isinstance(document.get("conditions"), dict):
        raise InputError(
            'conditions: it names a table, as in conditions = "strains.csv". To declare '
            "experiments in this file, write [experiments.NAME]."
        )
    try:
        tables = ProblemTables.model_validate(document)
    except ValidationError as error:
        raise InputError(_message(error.errors(include_url=False)[0])) from None
    moving = tables.states or tables.fluxes or tables.derivatives or tables.events or tables.model
    if tables.variable is not None and moving:
        raise InputError("variable: states and fluxes change with time. Remove it, or them.")
    if tables.model is not None:
        for key in ("states", "inputs", "fluxes"):
            if key in document:
                raise InputError(
                    f"{key}: the model has its own. Remove the table, and give an id another "
                    "value under [parameters] or in an experiment."
                )
        return tables
    needed = ("states",) if tables.derivatives or tables.events else ("states", "fluxes")
    for key in needed if tables.variable is None else ("observables",):
        if key not in document:
            raise InputError(f"{quoted(key)} is missing. Add it.")
        if not document[key]:
            raise InputError(f"{key}: it is empty. Give at least one entry.")
    return tables


def validate_experiment(table: Mapping[str, Any]) -> ExperimentTable:
    """Check the shape of one experiment's table."""
    try:
        return ExperimentTable.model_validate(table)
    except ValidationError as error:
        raise InputError(_message(error.errors(include_url=False)[0])) from None


def key_path(*parts: str | int) -> str:
    """Return a key as messages write it, such as `experiments."no drug".doses[0]`."""
    return "".join(
        f"[{part}]"
        if isinstance(part, int)
        else "." + (part if re.fullmatch(r"[\w-]{1,60}", part) else quoted(part))
        for part in parts
    ).removeprefix(".")


def _message(error: ErrorDetails) -> str:
    path = [part for part in error["loc"] if part not in (_PLAIN, _TABLE)]
    if path[:1] == ["experiments"] and len(path) > 2 and re.match(r"\d", str(path[2])):
        name = f"{path[1]}.{path[2]}"  # TOML splits [experiments.dose_0.1] at the point
        if _TABLE in error["loc"]:
            return f"experiments: put quotes round a name with a point, as in {quoted(name)}."
    match error["type"]:
        case "value_error":
            cause = str(error["ctx"]["error"])
        case "missing":
            cause = f"{quoted(path.pop())} is missing. Add it."
        case "too_short":
            cause = "it is empty. Give at least one entry."
        case "model_type" | "dict_type":
            cause = f"it should be a table of keys and values, not {_shown(error['input'])}."
        case _:
            wanted = error["msg"].replace("Input", "it", 1).replace("a valid", "a")
            cause = f"{wanted}, not {_shown(error['input'])}."
    return f"{key_path(*path)}: {cause}" if path else cause


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    return f"the text {quoted(value)}" if isinstance(value, str) else str(value).lower()[:60]
