"""The result of a fit, in memory and as result.json."""

import math
import platform
import sys
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from skerry import __version__
from skerry.cluster.outcome import Outcome
from skerry.cluster.store import RunStore
from skerry.cluster.tables import to_parquet
from skerry.loading import Location
from skerry.models.arrays import Bools, Floats
from skerry.models.box import Box
from skerry.models.problem import Problem, Score
from skerry.stored import read_record, read_table

RESULT = "result.json"
Side = Literal["lower", "upper"]
# JSON has no infinity, so a failed candidate's scores are stored as null.
Cost = Annotated[float, BeforeValidator(lambda value: math.inf if value is None else value)]
Likelihood = Annotated[float, BeforeValidator(lambda value: -math.inf if value is None else value)]


class Record(BaseModel):
    """What result.json holds."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1]
    parameters: dict[str, float]  # on the linear scale; empty if no candidate has succeeded yet
    cost: Cost
    chi2: Cost
    log_likelihood: Likelihood
    on_bound: dict[str, Side]
    measurements: int
    sd_given: bool  # if not, curves were scaled by their own size
    stop_reason: str
    epochs: int
    evaluations: int
    failures: dict[str, int]
    seconds: float
    seed: int
    resumed_from_epoch: int | None
    repeatable: bool  # false if workers differed in processor or library versions
    notes: tuple[str, ...]
    versions: dict[str, str]

    @property
    def x(self) -> Floats:
        """The parameters as an array, in the order of `problem.parameter_names`."""
        return np.array(list(self.parameters.values()))


class Result(Record):
    """The best parameters that a fit found, and how it got there."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    history: pa.Table = Field(exclude=True, repr=False)
    migrations: pa.Table = Field(exclude=True, repr=False)
    fitted: pa.Table = Field(exclude=True, repr=False)

    @classmethod
    def load(cls, run: Location) -> Self:
        """Read the result of the run in a folder."""
        store = RunStore(run)
        record = read_record(store, RESULT, Record)
        tables = {
            name: read_table(store, f"{name}.parquet")
            for name in ("history", "migrations", "fitted")
        }
        return cls(**dict(record), **tables)

    @classmethod
    def of(cls, problem: Problem, outcome: Outcome, seed: int, notes: tuple[str, ...]) -> Self:
        """Describe a search that has stopped."""
        found, data = math.isfinite(outcome.cost), problem.study.measurements
        # The score has the plain cost, without the price of a sparse search.
        best = (outcome.x, problem.evaluate(outcome.x)) if found else None
        predicted = problem.predict(outcome.x) if found else np.full(len(data.value), np.nan)
        fitted = _fitted(problem, predicted)
        return cls.assemble(problem.box, best, fitted, data.sd_given, outcome, seed, notes)

    @classmethod
    def assemble(
        cls,
        box: Box,
        best: tuple[Floats, Score] | None,
        fitted: pa.Table,
        sd_given: bool,
        outcome: Outcome,
        seed: int,
        notes: tuple[str, ...],
    ) -> Self:
        """Describe any search. `best` is None if no candidate has succeeded."""
        return cls(
            format=1,
            parameters=dict(zip(box.names, best[0], strict=True)) if best else {},
            cost=best[1].cost if best else math.inf,
            chi2=best[1].chi2 if best else math.inf,
            log_likelihood=best[1].log_likelihood if best else -math.inf,
            on_bound=bounds_reached(box, best[0]) if best else {},
            measurements=len(fitted),
            sd_given=sd_given,
            stop_reason=outcome.stop_reason,
            epochs=outcome.epochs,
            evaluations=outcome.evaluations,
            failures=outcome.failures,
            seconds=outcome.seconds,
            seed=seed,
            resumed_from_epoch=outcome.resumed_from_epoch,
            repeatable=outcome.repeatable,
            notes=notes,
            versions=_versions(),
            history=outcome.history,
            migrations=outcome.migrations,
            fitted=fitted,
        )

    def write(self, store: RunStore) -> None:
        """Write the files that the search has not. result.json comes last, and so implies all."""
        store.write("fitted.parquet", to_parquet(self.fitted))
        store.write(RESULT, self.model_dump_json(indent=2).encode() + b"\n")


def bounds_reached(box: Box, x: Floats) -> dict[str, Side]:
    """Name the parameters that are on a bound, in whatever units they are."""
    width = box.upper - box.lower

    def near(bound: Floats) -> Bools:
        # A millionth of the range would put every nanomolar value of [0, 1] on its bound.
        reach = np.where(bound == 0, 1e-14 * width, 1e-6 * np.minimum(np.abs(bound), width))
        return np.asarray(np.abs(x - bound) <= reach)

    low, high = near(box.lower), near(box.upper)
    return {box.names[i]: "lower" if low[i] else "upper" for i in np.flatnonzero(low | high)}


def _fitted(problem: Problem, simulated: Floats) -> pa.Table:
    study, data = problem.study, problem.study.measurements
    transform = np.array([each.transform for each in study.observables])[data.observable]
    with np.errstate(all="ignore"):
        log_ratio = np.log(data.value / simulated) / np.where(transform == "log10", np.log(10), 1)
    difference = np.where(transform == "linear", data.value - simulated, log_ratio)
    return pa.table(
        {
            "experiment": np.array([e.name for e in study.experiments], object)[data.experiment],
            "time": data.time,
            "observable": np.array([o.name for o in study.observables], object)[data.observable],
            "value": data.value,
            "sd": data.sd,
            "simulated": simulated,
            "residual": difference / data.sd,
        },
        metadata={"format": "1"},
    )


def _versions() -> dict[str, str]:
    """The libraries that this run has used, and the processor's kind."""
    libraries = ("numpy", "scipy", "llvmlite", "pyarrow", "ray")
    return {
        "skerry": __version__,
        "python": platform.python_version(),
        **{name: sys.modules[name].__version__ for name in libraries if name in sys.modules},
        "machine": platform.machine(),
    }
