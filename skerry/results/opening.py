"""Settles which fit is meant by a run folder, by a result, or by a problem and its result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Self, TypeAlias

import numpy as np

from skerry.analysis.subject import Subject
from skerry.cluster.storage.store import RunStore
from skerry.console.terminal import warn
from skerry.islands.core.settings import SearchSettings, merge_settings
from skerry.loading import Location, as_problem, search_layers
from skerry.models.core.errors import InputError
from skerry.models.objectives.calibration import Calibration
from skerry.models.problem import Problem
from skerry.results.full_record import FullRecord
from skerry.results.recovery import bring_up_to_date
from skerry.results.standing import present_record
from skerry.runs.memory_store import MemoryStore
from skerry.runs.record import Record
from skerry.runs.run_folder import Recipe

FitSource: TypeAlias = Location | FullRecord | Problem


@dataclass(frozen=True, eq=False)
class OpenFit:
    """`store` takes what is found about the fit."""

    record: Record
    objective: Calibration
    settings: SearchSettings
    store: RunStore

    @classmethod
    def of_run(cls, store: RunStore, record: Record) -> Self:
        recipe = Recipe.read(store)
        return cls(record, record.as_fitted(recipe.problem(store)), recipe.search, store)

    @cached_property
    def subject(self) -> Subject:
        """Refuse a result that is not this objective's."""
        record, box = self.record, self.objective.box
        if not record.parameters:
            raise InputError("The fit has no parameters yet. Resume it, and then analyse it.")
        subject = Subject(self.objective, record.x, bool(self.settings.sparsity))
        if not (
            tuple(record.parameters) == box.names
            and np.all((box.lower <= record.x) & (record.x <= box.upper))
            and np.isclose(subject.cost, record.cost, 1e-3, (100 * subject.resolution) ** 2)
        ):
            raise InputError(
                "The result is not a fit of this problem: its parameters, its bounds or its cost "
                "differ. Give the problem and the data that were fitted. If an earlier skerry "
                "simulated it differently, `skerry resume` brings the run up to date."
            )
        return subject


@contextmanager
def opened(
    fit: FitSource | RunStore, result: Record | None = None, even_if_taken: bool = False
) -> Iterator[OpenFit]:
    """Lock a run folder. What is found about a result stays with it, in memory.

    `even_if_taken`, a folder that is in use or cannot be written is only read.
    """
    if isinstance(fit, FullRecord) and result is None:
        if (origin := fit.origin) is None:
            raise InputError(
                "This result was copied, so it does not know its problem. Give its run folder, "
                "or the problem and then the result."
            )
        yield OpenFit(fit, *origin, fit.store)
    elif isinstance(fit, FullRecord) or not isinstance(result, Record | None):
        raise InputError("Give the problem first, and then the `Result` of its fit.")
    elif result is not None and not isinstance(fit, RunStore):
        problem = result.as_fitted(as_problem(fit))
        origin = result.origin if isinstance(result, FullRecord) else None
        settings = origin[1] if origin else merge_settings(*search_layers(problem, None, None, {}))
        yield OpenFit(result, problem, settings, MemoryStore())
    elif isinstance(fit, Problem):
        raise InputError("A problem has no fit of its own. Give its `Result` too.")
    else:
        store = run_store(fit)
        Recipe.read(store)  # before the lock writes into what may be no run
        with ExitStack() as stack:
            try:
                stack.enter_context(store.lock())
            except InputError:
                if not even_if_taken:
                    raise
                warn(f"{store.location} is in use or cannot be written, so nothing is kept there.")
                found = OpenFit.of_run(MemoryStore(store), present_record(store))
            else:
                found = OpenFit.of_run(store, bring_up_to_date(store))
            yield found


def run_store(fit: object) -> RunStore:
    """Return the files of a run folder, or those that a result stands for."""
    if isinstance(fit, FullRecord):
        return fit.as_run()
    if not isinstance(fit, RunStore | str | PathLike):
        raise InputError(f"A {type(fit).__name__} is no fit. Give a `Result` or a run folder.")
    return fit if isinstance(fit, RunStore) else RunStore(fit)
