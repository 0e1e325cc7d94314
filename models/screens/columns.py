"""Decides what each column of a screen's table is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.plates.wells import well_columns
from skerry.models.screens import replicates
from skerry.models.screens.doses import NUMBER_AND_UNIT, fixed_doses
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.picker import REMARKS, UNITS, USUAL, Picker
from skerry.models.screens.side_by_side import doses_beside, other_doses
from skerry.models.tables.headers import Expected, Names, fold, tidy
from skerry.models.tables.table import Table

_LOGARITHM = re.compile(r"(?i)(log|ln)(?![a-z])|(log|ln)(dose|conc)")


@dataclass(frozen=True, eq=False)
class Columns:
    """Indexes into a table. Each response has a dose: a column of `doses`, or a `fixed_dose`."""

    ids: Sequence[int]
    responses: Sequence[int]
    names: Sequence[str]  # of the responses
    doses: Sequence[int]  # none, one for all the responses, or one for each
    fixed_doses: Floats | None
    dose_unit: str  # of the fixed doses
    sds: Sequence[int]  # as `doses`
    repeats: Sequence[int]
    plates: Sequence[int]
    control: int | None  # that names the controls, if the ids do not
    control_by_dose: bool
    units: Sequence[int]  # that give the doses' unit
    unused: Sequence[int]
    watched: Sequence[int]  # those of them that may yet tell curves apart
    summaries: Sequence[int]  # and those that are SDs or Ns, though their headers do not say so


def expected_headers(layout: ScreenLayout) -> Expected:
    """Return the headers by which the header row is known."""
    named = [*(layout.curve or ()), *layout.dose, *layout.response, *layout.sd]
    patterns = [name for name in named if re.search(r"[*?]", name) and name.strip("*?")]
    return Expected([*named, *USUAL, "conc", "concentration", "resp"], [*patterns, "log[*]*"])


def find_columns(table: Table, layout: ScreenLayout, more_ids: Sequence[int] = ()) -> Columns:
    """Give the columns their meaning, and refuse a table that could be read in two ways.

    `more_ids` are unused columns that were found to tell curves apart.
    """
    picker = Picker(table)
    ids = picker.named("curve", layout.curve or ())
    doses = picker.named("dose", layout.dose)
    sds = picker.named("sd", layout.sd)
    repeats = picker.named("repeat", layout.repeat)
    picker.named("pool", layout.pool)
    if layout.curve is None:
        ids = picker.usual("curve")
    by = Names(table.headers).find(layout.compared[0])
    compared = [c for c in picker.named("compare", [by] if by else (), True) if c not in ids]
    if not doses and layout.doses is None:
        doses = picker.usual("dose", several=layout.wide)
    plates = picker.named("plate", layout.plate or (), shared=True)
    if layout.control and layout.plate is None:
        plates = picker.usual("plate", shared=True)
    responses = picker.named("response", layout.response)
    beside = []
    if layout.wide and not (responses and len(doses) == len(responses) > 1):
        beside = picker.take(other_doses(table, doses, picker.free, bool(responses)))
    if not (doses or beside) and layout.doses is None:
        picker.refuse("dose", _other_layouts(table))
    marker = layout.control_column or ""
    by_dose = fold(marker) in ("dose", *(fold(table.headers[column]) for column in doses + beside))
    control = picker.named("control-column", [marker] if marker and not by_dose else (), True)

    if not responses and (layout.wide or layout.doses is not None):
        responses = picker.remaining(
            layout, doses + beside, first_is_id=not (ids or compared) and layout.curve is None
        )
    responses = responses or picker.usual("response") or picker.replicates()
    names, summaries = _curves(table, layout, responses)
    names = [name for name, c in zip(names, responses, strict=True) if c not in summaries]
    responses = [column for column in responses if column not in summaries]
    if layout.wide:
        doses = _paired(table, layout, doses, beside, responses)
    if not ids and layout.curve is None and not layout.wide:
        ids = picker.only_label(by_row=layout.doses is not None and not compared)
    ids += compared
    for option, columns in (("dose", doses), ("sd", sds)):
        if len(columns) not in (0, 1, len(responses)):
            raise InputError(
                f"{table.source}: --{option} names {len(columns)} columns, for "
                f"{len(responses)} of responses. Name one for all, or one for each."
            )
    fixed, unit = (None, "") if layout.doses is None else fixed_doses(table, layout, responses)
    labels = table.above[: responses[0]] if layout.doses == "above" else ()
    check_scale(table, layout, [*map(tidy, labels), *(table.headers[column] for column in doses)])
    ids += picker.take(list(more_ids))
    units = picker.take([c for c in picker.free if UNITS.fullmatch(fold(table.headers[c]))][:1])
    watched = [c for c in picker.free if not re.fullmatch(REMARKS, fold(table.headers[c]))]
    return Columns(
        ids=ids,
        responses=responses,
        names=names,
        doses=doses,
        fixed_doses=fixed,
        dose_unit=unit,
        sds=sds,
        repeats=repeats,
        plates=plates,
        control=control[0] if control else None,
        control_by_dose=by_dose,
        units=units if doses else [],
        unused=picker.free,
        watched=watched if layout.curve != () else [],
        summaries=sorted(summaries),
    )


def _curves(
    table: Table, layout: ScreenLayout, responses: Sequence[int]
) -> tuple[list[str], set[int]]:
    """Return the name of each column's curve, and the columns that turn out to be SDs or Ns."""
    headers = [table.headers[column] for column in responses]
    if layout.wide:
        names = replicates.curve_names(table, responses, set(layout.response) >= set(headers))
        return names, replicates.unlabelled_summaries(table, responses, names)
    blocks = set(replicates.names_above(table, responses)) if layout.doses != "above" else ()
    if len(blocks) > 1 and len(set(headers)) < len(headers):
        fix = "Put the blocks below one another" if layout.doses else "Add --wide"
        raise InputError(
            f"{table.source}: the row above the header divides the responses into "
            f"{listed(sorted(blocks))}, which would be pooled. {fix}, or else remove that row."
        )
    return headers, set() if layout.doses else replicates.unlabelled_summaries(
        table, responses, headers
    )


def _paired(
    table: Table, layout: ScreenLayout, doses: list[int], beside: list[int], responses: list[int]
) -> list[int]:
    """Return a wide table's one column of doses, or one for each column of responses."""
    if doses:  # which other columns before the first curve can only repeat, or be meant to replace
        repeats = (c for c in beside if c < min(responses))
        spare = {c for c in repeats if layout.response or _LOGARITHM.match(table.headers[c])}
        beside = [column for column in beside if column not in spare]
    if len(doses + beside) == 1 or (layout.dose and not beside and len(doses) == len(responses)):
        return doses + beside
    return doses_beside(table, doses + beside, responses)


def _other_layouts(table: Table) -> str:
    if "1,2,3,4,5,6" in ",".join(h.lstrip("0") for h in table.headers) or well_columns(
        table.headers
    ):
        return " If these are the wells of a plate, say what they hold with --plate-map."
    if sum(bool(NUMBER_AND_UNIT.fullmatch(header)) for header in table.headers) > 2:
        return " If the headers are the doses, give --doses headers."
    if sum(bool(NUMBER_AND_UNIT.fullmatch(tidy(cell))) for cell in table.above) > 2:
        return " If the row above the header holds the doses, give --doses above."
    return " If each row is a curve, list its doses with --doses."


def check_scale(table: Table, layout: ScreenLayout, labels: Sequence[str]) -> None:
    """Logarithms that are all positive would otherwise pass for concentrations."""
    for label in labels:
        if layout.dose_scale is None and _LOGARITHM.match(label):
            raise InputError(
                f"{table.source}: {quoted(label)} suggests that the doses are logarithms. Add "
                "--dose-scale log10 (or log2 or ln), or --dose-scale linear if they are not."
            )
