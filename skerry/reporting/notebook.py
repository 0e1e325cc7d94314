"""How results and analyses show themselves in a notebook."""

from collections.abc import Mapping

from skerry.analysis.wording import Fact, caveats, finding_facts
from skerry.console.wording import count
from skerry.models.markup import displayed, facts_html, table_html
from skerry.reporting.parameter_table import parameter_columns
from skerry.reporting.verdict import verdict
from skerry.runs.findings import Appraisal, Findings
from skerry.runs.record import Record

_SIGNS = {"good": "✓", "doubtful": "?", "bad": "✗"}


def result_html(record: Record) -> str:
    found = record.uncertainty
    facts = [("Cost", f"{record.cost:.7g} for {count(record.measurements, 'measurement')}")]
    facts += [
        (f"{_SIGNS[p.level]} {p.claim}", "; ".join(p.details)) for p in verdict(record, found, None)
    ]
    facts += caveats(found) if found else []
    return _shown(facts, record.parameters, record.on_bound, found)


def analysis_html(found: Findings) -> str:
    values = {name: each.value for name, each in found.parameters.items()}
    return _shown(finding_facts(found), values, {}, found)


def _shown(
    facts: list[Fact],
    values: Mapping[str, float],
    on_bound: Mapping[str, str],
    found: Appraisal | None,
) -> str:
    columns = parameter_columns(values, on_bound, found)
    for hidden in ("identifiable", "method", *["on_bound"] * (not on_bound)):
        columns.pop(hidden, None)
    rows = list(zip(*columns.values(), strict=True))
    return displayed(facts_html(facts), table_html(list(columns), rows, "result.to_pandas()"))
