"""Reads the observable and measurement tables, and fills in the placeholders."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skerry.models.core.wording import quoted
from skerry.models.formats.petab.manifest import Manifest
from skerry.models.formats.petab.parameters import SCALES
from skerry.models.formats.petab.rows import Row, TableHeaders, by_id, read_rows
from skerry.models.formats.petab.scope import Scope
from skerry.models.formulas.algebra import filled, symbols
from skerry.models.formulas.expression import Expression
from skerry.models.study.description import Transform

_NEEDED = ("observableId", "observableFormula", "noiseFormula")
_PLACEHOLDERS = ("observablePlaceholders", "noisePlaceholders")
_OVERRIDES = ("observableParameters", "noiseParameters")
_NOISE = ("observableTransformation", "noiseDistribution")
_CONDITIONS = ("simulationConditionId", "preequilibrationConditionId")
_OBSERVABLES = {
    1: TableHeaders(_NEEDED, ("observableName", *_NOISE), foreign=_PLACEHOLDERS),
    2: TableHeaders(_NEEDED, ("observableName", _NOISE[1], *_PLACEHOLDERS), foreign=_NOISE[:1]),
}
_NUMBERS = ("time", "measurement")
# pyPESTO's columns, for values that are not to be compared with the simulation as they stand.
_CENSORING = ("censoringType", "measurementType")
_QUALITATIVE = re.compile(r"(?i).*censored|ordinal|semi.?quantitative|nonlinear.?monotone")
_MEASUREMENTS = {
    1: TableHeaders(
        ("observableId", _CONDITIONS[0], *_NUMBERS),
        (_CONDITIONS[1], *_OVERRIDES, *_NOISE),
        _NUMBERS,
        foreign=_CENSORING,
    ),
    2: TableHeaders(
        ("observableId", *_NUMBERS),
        ("experimentId", "modelId", *_OVERRIDES, *_NOISE),
        _NUMBERS,
        foreign=(*_CONDITIONS, *_CENSORING),
    ),
}
_DISTRIBUTIONS = ("normal", "laplace")


@dataclass(frozen=True, eq=False)
class Template:
    """An observable, as formulas of ids and placeholders."""

    name: str
    mean: Expression
    noise: Expression
    placeholders: tuple[list[str], list[str]]  # of the mean and of the noise
    transform: Transform
    laplace: bool


@dataclass(frozen=True, eq=False)
class FilledObservable:
    """An observable with its placeholders filled in. Measurements that agree share one."""

    template: Template
    overrides: Mapping[str, Expression]
    mean: Expression
    noise: Expression


def measurement_rows(manifest: Manifest) -> list[Row]:
    rows = list(read_rows(manifest.tables["measurement"], _MEASUREMENTS[manifest.version]))
    for row in rows:
        if row.text("modelId") not in ("", manifest.model_id):
            raise row.error("modelId", f"the only model is {quoted(manifest.model_id)}. Name it.")
        for column in _CENSORING:
            if (kind := row.text(column)) and _QUALITATIVE.fullmatch(kind):
                raise row.error(
                    column,
                    f"{quoted(kind)} measurements are not part of PEtab, and would be fitted as "
                    "plain values. Remove such rows, or this column.",
                )
        if manifest.version == 2 and manifest.tables["condition"]:
            for column in () if "experimentId" in row.sheet.place else _CONDITIONS:
                if row.text(column):
                    raise row.error(
                        column,
                        "version 2 applies conditions through experiments, so this one would not "
                        "apply. Give each row an experimentId.",
                    )
    return rows


def observable_rows(manifest: Manifest) -> Mapping[str, Row]:
    rows = read_rows(manifest.tables["observable"], _OBSERVABLES[manifest.version])
    return by_id(rows, "observableId")


def read_templates(rows: Mapping[str, Row], scope: Scope, version: int) -> dict[str, Template]:
    return {name: _template(name, row, scope, version) for name, row in rows.items()}


def _template(name: str, row: Row, scope: Scope, version: int) -> Template:
    if name in scope:
        raise row.error(
            "observableId", f"{quoted(name)} is also in the model or a parameter. Rename it."
        )
    if version == 1:
        names = symbols(row.formula("observableFormula"), row.formula("noiseFormula"))
        own, noisy = (_numbered(row, f"{kind}Parameter", names) for kind in ("observable", "noise"))
        transform = SCALES[row.choice("observableTransformation", SCALES, "lin")]
        distribution = row.choice("noiseDistribution", _DISTRIBUTIONS, "normal")
    else:
        own, noisy = map(row.parts, _PLACEHOLDERS)
        kinds = [f"{scale}{each}" for scale in ("", "log-", "log10-") for each in _DISTRIBUTIONS]
        scale, _, distribution = row.choice("noiseDistribution", kinds, "normal").rpartition("-")
        transform = SCALES[scale or "lin"]
        if (old := row.text(_NOISE[0]).lower()).startswith("log") and not scale:
            raise row.error(
                _NOISE[0],
                f"this column is not part of version 2, so {quoted(name)} would stay linear. Give "
                f"the noiseDistribution {old}-{distribution}, or remove the column.",
            )
        for each in (*own, *noisy):
            if each in scope or [*own, *noisy].count(each) > 1:
                raise row.error(
                    "observableId", f"the placeholder {quoted(each)} is taken. Rename it."
                )
    mean = scope.formula(row, "observableFormula", local=own)
    noise = scope.formula(row, "noiseFormula", local=[name, *own, *noisy])
    noise = filled(noise, {name: mean})
    return Template(name, mean, noise, (own, noisy), transform, distribution == "laplace")


def _numbered(row: Row, prefix: str, names: Sequence[str]) -> list[str]:
    """Return version 1's placeholders, such as noiseParameter1_obs, in order."""
    suffix = row.id("observableId")
    found = {name for name in names if re.fullmatch(rf"{prefix}\d+_{suffix}", name)}
    wanted = [f"{prefix}{number + 1}_{suffix}" for number in range(len(found))]
    for name in wanted:
        if name not in found:
            raise row.error("observableId", f"{name} is skipped. Number the placeholders from 1.")
    return wanted


def read_readings(
    rows: Sequence[Row], templates: Mapping[str, Template], scope: Scope
) -> list[FilledObservable]:
    """Return what each row measures."""
    distinct: dict[tuple[str, ...], FilledObservable] = {}
    readings = []
    for row in rows:
        key = tuple(map(row.text, ("observableId", *_OVERRIDES, *_NOISE)))
        if key not in distinct:
            template = templates[row.known("observableId", templates, "observable")]
            distinct[key] = _reading(row, template, scope)
        value = row.number("measurement")
        if not math.isfinite(value):
            raise row.error("measurement", "give a finite number, or remove the row.")
        if value <= 0 and distinct[key].template.transform != "linear":
            raise row.error(
                "measurement",
                f"{value:g} has no logarithm. Remove the row, or use a linear scale.",
            )
        readings.append(distinct[key])
    return readings


def _reading(row: Row, template: Template, scope: Scope) -> FilledObservable:
    # Drafts of version 1 had these columns here, and some published tables still repeat them.
    scale = "lin" if template.transform == "linear" else template.transform
    for column, meant in zip(_NOISE, (scale, _DISTRIBUTIONS[template.laplace]), strict=True):
        if row.text(column) not in ("", meant):
            raise row.error(column, f"the observable table says {meant}. Remove this column.")
    overrides = {}
    for column, placeholders in zip(_OVERRIDES, template.placeholders, strict=True):
        parts = row.parts(column)
        if len(parts) != len(placeholders):
            raise row.error(
                column,
                f"{column} has {len(parts)} entries, and the formula of {quoted(template.name)} "
                f"has {len(placeholders)} placeholders. Give one each, with ; between them.",
            )
        for name, part in zip(placeholders, parts, strict=True):
            overrides[name] = scope.formula(row, column, part)
    mean, noise = (filled(each, overrides) for each in (template.mean, template.noise))
    return FilledObservable(template, overrides, mean, noise)
