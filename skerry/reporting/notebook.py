"""How a result shows itself in a notebook."""

from skerry.analysis.wording import appraisal_facts
from skerry.models.markup import displayed, facts_html, table_html
from skerry.record import Record
from skerry.reporting.parameter_table import parameter_columns
from skerry.reporting.verdict import verdict
from skerry.wording import count

_SIGNS = {"good": "✓", "doubtful": "?", "bad": "✗"}


def result_html(record: Record) -> str:
    found = record.uncertainty
    facts = [("Cost", f"{record.cost:.7g} for {count(record.measurements, 'measurement')}")]
    facts += [
        (f"{_SIGNS[p.level]} {p.claim}", "; ".join(p.details)) for p in verdict(record, found, None)
    ]
    facts += list(appraisal_facts(found))[2:] if found else []
    columns = parameter_columns(record.parameters, record.on_bound, found)
    for hidden in ("identifiable", "method", *["on_bound"] * (not record.on_bound)):
        columns.pop(hidden, None)
    rows = list(zip(*columns.values(), strict=True))
    return displayed(facts_html(facts), table_html(list(columns), rows, "to_pandas()"))
