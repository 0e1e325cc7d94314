"""A row per parameter, with all that is known of it."""

from collections.abc import Mapping
from typing import Any

from skerry.runs.findings import Appraisal, Findings


def parameter_columns(
    values: Mapping[str, float], on_bound: Mapping[str, str], found: Appraisal | None
) -> dict[str, list[Any]]:
    """A missing number is NaN. Columns that nothing has been worked out for are left out."""
    columns: dict[str, list[Any]] = {"parameter": list(values), "value": list(values.values())}

    def add(prefix: str, source: Mapping[str, object], *fields: str) -> None:
        for field in fields if source else ():
            cells = (getattr(source[name], field) for name in values)
            columns[prefix + field] = [float("nan") if cell is None else cell for cell in cells]

    if found:
        add("", found.parameters, "se", "lower", "upper", "identifiable", "verdict", "method")
    columns["on_bound"] = [on_bound.get(name, "") for name in values]
    if isinstance(found, Findings) and found.bootstrap:
        add("bootstrap_", found.bootstrap.parameters, "se", "lower", "upper")
    if isinstance(found, Findings) and found.seeds:
        add("seeds_", found.seeds.parameters, "lowest", "median", "highest")
    return columns
