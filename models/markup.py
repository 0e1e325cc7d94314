"""HTML for notebooks and reports, in which users' names stay text."""

from collections.abc import Iterable, Sequence
from html import escape

from skerry.models.study.description import Study

MOST_ROWS = 30
_NAMED = 12


def displayed(*parts: str) -> str:
    """Wrap a notebook's output. The classes keep MathJax from typesetting what is between $s."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def facts_html(facts: Iterable[tuple[str, str]]) -> str:
    side = 'style="text-align:left;vertical-align:top"'
    rows = (f"<tr><th {side}>{escape(a)}</th><td {side}>{escape(b)}</td></tr>" for a, b in facts)
    return f'<table class="facts">{"".join(rows)}</table>'


def table_html(
    headers: Sequence[str], rows: Sequence[Sequence[object]], rest_in: str, total: int = 0
) -> str:
    """Show the first rows, and say where the rest are. `total` counts any that are not given."""

    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (f"{c:.6g}".replace("nan", "") if isinstance(c, float) else str(c) for c in cells)
        return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"

    body = "".join(line("td", row) for row in rows[:MOST_ROWS])
    rest = max(total, len(rows)) - MOST_ROWS
    more = f"<p>… and {rest:,} more in <code>{rest_in}</code></p>" if rest > 0 else ""
    return f"<table><thead>{line('th', headers)}</thead><tbody>{body}</tbody></table>{more}"


def problem_html(study: Study) -> str:
    def some(names: Sequence[str]) -> str:
        shown = ", ".join([*names[:_NAMED], *["…"] * (len(names) > _NAMED)])
        return f"{len(names):,} ({shown})" if names else "0"

    box, data = study.box, study.measurements
    facts = {
        "Problem": study.source,
        "States": some(study.states),
        "Fluxes": some([each.name for each in study.fluxes]),
        "Experiments": some([each.name for each in study.experiments]),
        "Observables": some([study.observables[i].name for i in sorted(set(data.observable))]),
        "Measurements": f"{len(data.value):,}",
        "Cost": "negative log-likelihood" if study.likelihood else "sum of squares",
    }
    scales = ["log" if log else "linear" for log in box.log]

    rows = list(zip(box.names, box.lower, box.upper, scales, box.start, strict=True))
    headers = ("Parameter", "Lower bound", "Upper bound", "Scale", "Start")
    return displayed(facts_html(facts.items()), table_html(headers, rows, "parameter_names"))
