"""The result of an analysis, in memory and as uncertainty.json."""

from typing import Self

from skerry.analysis.wording import describe
from skerry.cluster.storage.store import RunStore
from skerry.loading import Location
from skerry.models.core.errors import InputError
from skerry.reporting.notebook import analysis_html
from skerry.results.standing import present_record
from skerry.runs.findings import UNCERTAINTY, Findings
from skerry.runs.record import Record
from skerry.runs.stored import read_record


class Uncertainty(Findings):
    """How far a fit can be trusted. It prints as `skerry analyze` does."""

    def __str__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        return analysis_html(self)

    @classmethod
    def load(cls, run: Location) -> Self:
        """Read the analysis of the run in a folder."""
        store = RunStore(run)
        if (found := cls.current(store, present_record(store))) is None:
            raise InputError(
                f"{store.location} holds no analysis of its present result. Run `skerry analyze`."
            )
        return found

    @classmethod
    def current(cls, store: RunStore, record: Record) -> Self | None:
        """Return the folder's analysis, unless it has none of this very result."""
        found = read_record(store, UNCERTAINTY, cls) if store.exists(UNCERTAINTY) else None
        if not found or found.fit != record.identity:
            return None
        # A resumed run may have moved the fit by a trifle since.
        parameters = {
            name: each.model_copy(update={"value": record.parameters[name]})
            for name, each in found.parameters.items()
        }
        return found.model_copy(update={"cost": record.cost, "parameters": parameters})
