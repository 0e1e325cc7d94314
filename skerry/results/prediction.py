"""A prediction, as users get it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from skerry.analysis.wording import page
from skerry.console.wording import aligned, cell
from skerry.models.markup import MOST_ROWS, displayed, facts_html, table_html
from skerry.reporting.predictions import prediction_facts, prediction_sheet
from skerry.results.tabular import Tabular
from skerry.runs.findings import PREDICTIONS
from skerry.runs.predictions import PredictionSummary

if TYPE_CHECKING:
    from skerry.reporting.pictures import Picture


class Prediction(Tabular[PredictionSummary]):
    """A table of `experiment`, `time`, `observable`, `value`, `lower` and `upper`."""

    file, model, command = PREDICTIONS, PredictionSummary, "predict"

    def __str__(self) -> str:
        rows = [[*map(cell, row)] for row in self._rows(MOST_ROWS + 1)]
        table = aligned([self.table.column_names, *rows]) if len(rows) <= MOST_ROWS else []
        return page(table, prediction_facts(self.summary, self.table)).lstrip("\n")

    def _repr_html_(self) -> str:
        rows = table_html(self.table.column_names, self._rows(MOST_ROWS), "to_pandas()", len(self))
        return displayed(facts_html(prediction_facts(self.summary, self.table)), rows)

    def plot(
        self, *, experiments: str | Collection[str] = (), observables: str | Collection[str] = ()
    ) -> "Picture":
        """Return a matplotlib figure, of the named things or else of as many as can be read."""
        from skerry.reporting.pictures import draw  # matplotlib is slow to load

        named = ([n] if isinstance(n, str) else list(n) for n in (experiments, observables))
        return draw(prediction_sheet(self.table, *named))

    def _rows(self, most: int) -> list[list[object]]:
        rows = self.table.slice(0, most).to_pylist()
        return [["" if value is None else value for value in row.values()] for row in rows]
