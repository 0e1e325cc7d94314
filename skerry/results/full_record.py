"""What a fit stores as its result: result.json and its tables."""

import math
import platform
import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
from pydantic import ConfigDict, Field, PrivateAttr

from skerry import __version__
from skerry.analysis.subject import Subject, displacement
from skerry.cluster.search.outcome import UNFINISHED, Outcome
from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import to_parquet
from skerry.islands.core.settings import SearchSettings
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.objectives.calibration import Calibration, Score
from skerry.models.problem import Problem
from skerry.models.study.unstated_noise import likeliest_noise
from skerry.runs.findings import Findings, findings_about
from skerry.runs.memory_store import MemoryStore, copy_files
from skerry.runs.record import RESULT, Record, Side
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import SETTINGS, encoded, read_record, read_table
from skerry.runs.weighting import Weighting

if TYPE_CHECKING:
    from skerry.reporting.account import Account


TABLES = ("history", "migrations", "fitted")


@dataclass
class _Origin:
    """It is no part of a result's value, and is not pickled, since a user's function may not be."""

    search: tuple[Calibration, SearchSettings] | None = field(default=None, compare=False)
    recipe: tuple[Recipe, Problem] | None = field(default=None, compare=False)  # of a fit made here
    store: MemoryStore = field(default_factory=MemoryStore, compare=False)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


class FullRecord(Record):
    """`Result` adds what users call, some of which needs all that makes one of these."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    history: pa.Table = Field(exclude=True, repr=False)
    migrations: pa.Table = Field(exclude=True, repr=False)
    fitted: pa.Table = Field(exclude=True, repr=False)
    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    @property
    def origin(self) -> tuple[Calibration, SearchSettings] | None:
        """What was fitted and how, unless this result came from a pickle."""
        if self._origin.search is None and self.store.exists(SETTINGS):
            recipe = Recipe.read(self.store)
            self._origin.search = self.as_fitted(recipe.problem(self.store)), recipe.search
        return self._origin.search

    @property
    def problem(self) -> Problem:
        """The problem that was fitted, as it was given."""
        if self._origin.recipe:
            return self._origin.recipe[1]
        return Recipe.read(store := self.as_run()).problem(store)

    @property
    def store(self) -> MemoryStore:
        """What has been found about this result, here or in the folder that it was loaded from."""
        return self._origin.store

    def as_run(self) -> MemoryStore:
        """Return `store`, with all that a run folder says of its problem and its result."""
        store = self.store
        if self._origin.recipe and not store.exists(SETTINGS):
            recipe, problem = self._origin.recipe
            recipe, files = recipe.describing(problem)
            recipe.write(store, files)
        if not store.exists(SETTINGS):
            raise InputError(
                "This result does not hold its problem, as one from curve_fit or from a pickle "
                "does not. Use its run folder, or its `plot` and `to_pandas`."
            )
        for name in TABLES:
            store.write(f"{name}.parquet", to_parquet(getattr(self, name)))
        store.write(RESULT, encoded(self))
        return store

    def copy_to(self, target: RunStore) -> None:
        """Write those files, and what has been found about this very result."""
        store = self.as_run()
        files = [SETTINGS, *Recipe.read(store).files, *(f"{name}.parquet" for name in TABLES)]
        copy_files([*files, *findings_about(store, self.identity), RESULT], store, target)

    def made_by(self, recipe: Recipe, problem: Problem) -> Self:
        """Return this result as one that can write the run folder which it lacks."""
        result = self.model_copy()
        result._origin = _Origin(self._origin.search, (recipe, copy(problem)))
        return result

    def detached(self) -> Self:
        """Return a loaded result as one that no longer needs its folder."""
        result = self.model_copy()
        result._origin = _Origin()
        self.copy_to(result.store)
        return result

    @classmethod
    def read(cls, store: RunStore) -> Self:
        """Read the result of a run's last stop."""
        record = read_record(store, RESULT, Record)
        tables = {name: read_table(store, f"{name}.parquet") for name in TABLES}
        return cls(**dict(record), **tables).kept_in(store)

    def kept_in(self, store: RunStore) -> Self:
        """Return this result as one that finds its problem and its analysis in a folder."""
        result = self.model_copy()
        result._origin = _Origin(store=MemoryStore(store))
        return result

    def account(self, analysis: Findings | None, fit: Calibration | None) -> "Account":
        from skerry.reporting.account import Account
        from skerry.reporting.course import Course

        subject = Subject(fit, self.x) if fit and self.parameters else None
        return Account(self, Course(self.history, self.migrations), subject, analysis)

    @classmethod
    def of(cls, problem: Problem, outcome: Outcome, seed: int, is_reweighted: bool) -> Self:
        """Describe a search that has stopped."""
        found, data = math.isfinite(outcome.cost), problem.study.measurements
        # The score has the plain cost, without the price of a sparse search.
        best = (outcome.x, problem.evaluate(outcome.x)) if found else None
        predicted = problem.predict(outcome.x) if found else np.full(len(data.value), np.nan)
        sd = problem.noise(outcome.x) if found else data.sd
        residuals = displacement(predicted, data.value, problem.study.log_bases()) / sd
        is_scaled = found and not problem.is_likelihood
        noise = likeliest_noise(problem.study, residuals) if is_scaled else sd
        fitted = _fitted(problem, sd=sd, simulated=predicted, residual=residuals, noise=noise)
        weighting = Weighting.of(problem.study, noise, predicted) if is_reweighted else None
        result = cls.assemble(problem.box, best, fitted, data.sd_given, outcome, seed, ())
        return result.model_copy(
            update={"tightening": problem.study.tightening, "weighting": weighting}
        )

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
            islands=outcome.islands,
            agreeing_islands=outcome.agreeing_islands,
            history=outcome.history,
            migrations=outcome.migrations,
            fitted=fitted,
        )

    def appraised(
        self,
        objective: Calibration,
        settings: SearchSettings,
        candidates: Sequence[Floats] = (),
    ) -> Self:
        """Add the cheap part of an analysis, which looks for other optima near `candidates`."""
        from skerry.analysis.appraisal import appraise_unasked  # loads SciPy

        found = None
        if self.parameters:
            subject = Subject(objective, self.x, bool(settings.sparsity))
            has_finished = self.epochs > 0 and self.stop_reason not in UNFINISHED
            found = appraise_unasked(subject, has_finished, candidates)
        others = found.other_optima if found else ()
        result = self.model_copy(update={"uncertainty": found, "other_optima": others})
        result._origin = _Origin((copy(objective), settings))  # a problem's copy has no caches
        return result

    def write(self, store: RunStore) -> None:
        """Write the files that the search has not. result.json comes last, and so implies all."""
        store.write("fitted.parquet", to_parquet(self.fitted))
        store.write(RESULT, encoded(self))


def bounds_reached(box: Box, x: Floats) -> dict[str, Side]:
    """Name the parameters that are on a bound, in whatever units they are."""
    width = box.upper - box.lower

    def near(bound: Floats) -> Bools:
        # A millionth of the range would put every nanomolar value of [0, 1] on its bound.
        reach = np.where(bound == 0, 1e-14 * width, 1e-6 * np.minimum(np.abs(bound), width))
        return np.asarray(np.abs(x - bound) <= reach)

    low, high = near(box.lower), near(box.upper)
    return {box.names[i]: "lower" if low[i] else "upper" for i in np.flatnonzero(low | high)}


def _fitted(problem: Problem, **columns: Floats) -> pa.Table:
    data = problem.data
    return pa.table(
        {
            "experiment": np.array(problem.experiment_names, object)[data.experiment],
            "time": data.time,
            "observable": np.array(problem.observable_names, object)[data.observable],
            "value": data.value,
            **columns,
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
