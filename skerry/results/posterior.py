"""A posterior, as users get it."""

from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any

from skerry.analysis.wording import EXCERPT_ROWS, MOST_ROWS, page
from skerry.console.wording import aligned, cell
from skerry.models.core.errors import InputError
from skerry.models.markup import displayed, facts_html, table_html
from skerry.reporting.posterior import marginal_columns, posterior_facts, posterior_sheet
from skerry.results.tabular import Tabular
from skerry.runs.findings import POSTERIOR
from skerry.runs.posterior import PosteriorSummary, column_of

if TYPE_CHECKING:
    from skerry.reporting.pictures import Picture


class Posterior(Tabular[PosteriorSummary]):
    """A table of `chain`, `draw` and each parameter, on the linear scale."""

    file, model, command = POSTERIOR, PosteriorSummary, "sample"

    def __str__(self) -> str:
        headers, rows = self._marginals()
        shown = rows if len(rows) <= MOST_ROWS else rows[:EXCERPT_ROWS]
        lines = aligned([headers, *([*map(cell, row)] for row in shown)])
        if rest := len(rows) - len(shown):
            lines.append(f"... and {rest:,} more in {self.file}")
        return page(lines, posterior_facts(self.summary))

    def _repr_html_(self) -> str:
        table = table_html(*self._marginals(), "parameters")
        return displayed(facts_html(posterior_facts(self.summary)), table)

    def plot(self, kind: str = "marginals", *, parameters: str | Collection[str] = ()) -> "Picture":
        """Return a matplotlib figure of the "marginals" or of the chains' "traces"."""
        from skerry.reporting.pictures import draw  # matplotlib is slow to load

        names = [parameters] if isinstance(parameters, str) else parameters
        return draw(posterior_sheet(self.summary, self.table, kind, names))

    def to_arviz(self) -> Any:
        """Return ArviZ's container. A last draw that not every chain has is left out."""
        try:
            arviz = import_module("arviz")
        except ImportError:
            raise InputError("ArviZ is not installed. Install it with: pip install arviz") from None
        chains = self.summary.chains
        whole = self.table.filter(self.table["draw"].to_numpy() < len(self) // chains)
        names = map(column_of, self.summary.parameters)
        draws = {name: whole[name].to_numpy().reshape(chains, -1) for name in names}
        is_early = arviz.__version__.startswith("0.")
        return arviz.from_dict(draws if is_early else {"posterior": draws})

    def _marginals(self) -> tuple[list[str], list[tuple[Any, ...]]]:
        columns = marginal_columns(self.summary)
        return list(columns), list(zip(*columns.values(), strict=True))
