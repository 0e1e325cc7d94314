"""The result of a fit, as users get it."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from skerry.cluster.storage.store import RunStore
from skerry.loading import Location, as_problem
from skerry.models.core.errors import InputError
from skerry.models.problem import Problem
from skerry.reporting.notebook import result_html
from skerry.reporting.summary import summarise
from skerry.results.full_record import FullRecord
from skerry.results.standing import newer_result
from skerry.results.uncertainty import Uncertainty
from skerry.runs.findings import Findings
from skerry.runs.run_folder import claim

if TYPE_CHECKING:
    from skerry.reporting.pictures import Picture


class Result(FullRecord):
    """The best parameters that a fit found, and how it got there."""

    def __str__(self) -> str:
        return summarise(self)

    @classmethod
    def around(cls, record: FullRecord) -> Self:
        result = cls(**dict(record))
        result._origin = record._origin
        return result

    @classmethod
    def load(cls, run: Location) -> "Result":
        """Read the result of the run in a folder. One that was killed gives its checkpoint's."""
        store = RunStore(run)
        return cls.around(newer_result(store) or FullRecord.read(store))

    def save(self, out: Location) -> None:
        """Write a run folder, with whatever `analyze`, `predict` and `sample` found of this result.

        It has no checkpoints, so `resume` searches again from the start.
        """
        from skerry.results.publishing import announce, write_pictures

        self.as_run()  # which may refuse
        if not (store := RunStore(out)).is_empty():
            raise InputError(f"{store.location} is not empty. Choose a new or empty folder.")
        with claim(out, resume=False) as store:
            self.copy_to(store)
            write_pictures(store, self)
            announce(store, self)

    def to_pandas(self, analysis: Findings | None = None) -> Any:
        """Return a data frame with a row per parameter, and the intervals of any `analysis`."""
        from skerry.reporting.parameter_table import parameter_columns

        found = self.account(self._analysis(analysis), None).appraisal
        columns = pa.table(parameter_columns(self.parameters, self.on_bound, found))
        return columns.to_pandas().set_index("parameter")

    def plot(
        self,
        kind: str = "fit",
        analysis: Findings | None = None,
        *,
        problem: Problem | Location | None = None,
        experiments: str | Collection[str] = (),
        observables: str | Collection[str] = (),
        parameters: str | Collection[str] = (),
    ) -> "Picture":
        """Return a matplotlib figure, of the named things or else of as many as can be read.

        The kinds are fit, residuals, convergence, migration, parameters, correlations and profiles.
        The last two need an `analysis`, which also adds bands to the fit. By default it is the
        latest `skerry.analyze` of this result, or that of the folder which it was loaded from.
        """
        from skerry.reporting.figures import sheet
        from skerry.reporting.pictures import draw  # matplotlib is slow to load

        objective = self.as_fitted(as_problem(problem)) if problem else (self.origin or [None])[0]
        named = [
            [n] if isinstance(n, str) else list(n) for n in (experiments, observables, parameters)
        ]
        return draw(sheet(self.account(self._analysis(analysis), objective), kind, *named))

    def _analysis(self, given: Findings | None) -> Findings | None:
        return Uncertainty.current(self.store, self) if given is None else given

    def _repr_html_(self) -> str:
        return result_html(self)
