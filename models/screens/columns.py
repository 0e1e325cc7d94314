"""Decides what each column of a screen's table is."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.screens import replicates
from skerry.models.screens.cells import is_words
from skerry.models.screens.conditions import is_replication
from skerry.models.screens.doses import NUMBER_AND_UNIT, dose_cells, fixed_doses, is_dose
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.side_by_side import doses_beside, other_doses
from skerry.models.tables.headers import Expected, Names, fold, matches, tidy
from skerry.models.tables.table import Table

# Folded headers that need no option. A unit in brackets may follow.
_USUAL = {
    "curve": r"curve(id|name)?",
    "dose": r"(log(10|2)?|ln)?\(?(dose|conc\.?|concentration)\)?([munpμ]?m)?"
    r"|log\[.*\](,[munpμ]?m)?",
    "response": r"resp(onse)?",
    "plate": r"plate(id|name)?|barcode",
}
_REMARKS = r"(note|remark|comment|annotation|observation)s?(\(s\))?"
_BOOKKEEPING = re.compile(
    rf"|rep|replicate|well|index|unnamed:0|indexlevel0|sd|plate|day|{_REMARKS}"
)
_UNITS = re.compile(r"(dose|conc\w*)?units?")
_LOGARITHM = re.compile(r"(?i)(log|ln)(?![a-z])|(log|ln)(dose|conc)")


@dataclass(frozen=True, eq=False)
class Columns:
    """Indexes into a table. Each response has a dose: a column of `doses`, or a `fixed_dose`."""

    ids: Sequence[int]
    responses: Sequence[int]
    names: Sequence[str]  # of the responses
    doses: Sequence[int]  # none, one for all the responses, or one for each
    fixed_doses: Floats | None
    dose_unit: str  # to which the fixed doses were converted, if they were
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
    return Expected([*named, *_USUAL, "conc", "concentration", "resp"], [*patterns, "log[*]*"])


def find_columns(table: Table, layout: ScreenLayout, more_ids: Sequence[int] = ()) -> Columns:
    """Give the columns their meaning, and refuse a table that could be read in two ways.

    `more_ids` are unused columns that were found to tell curves apart.
    """
    picker = _Picker(table)
    ids = picker.named("curve", layout.curve or ())
    doses = picker.named("dose", layout.dose)
    sds = picker.named("sd", layout.sd)
    repeats = picker.named("repeat", layout.repeat)
    picker.named("pool", layout.pool)
    if layout.curve is None:
        ids = picker.usual("curve")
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
            layout, doses + beside, first_is_id=not ids and layout.curve is None
        )
    responses = responses or picker.usual("response") or picker.replicates()
    names, summaries = _curves(table, layout, responses)
    names = [name for name, c in zip(names, responses, strict=True) if c not in summaries]
    responses = [column for column in responses if column not in summaries]
    if layout.wide:
        doses = _paired(table, layout, doses, beside, responses)
    if not ids and layout.curve is None and not layout.wide:
        ids = picker.only_label(by_row=layout.doses is not None)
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
    units = picker.take([c for c in picker.free if _UNITS.fullmatch(fold(table.headers[c]))][:1])
    watched = [c for c in picker.free if not re.fullmatch(_REMARKS, fold(table.headers[c]))]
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


class _Picker:
    """Hands out a table's columns, each of them once."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._headers = table.headers
        self.free = [column for column, header in enumerate(table.headers) if header]

    def named(self, option: str, names: Sequence[str], shared: bool = False) -> list[int]:
        """A `shared` column may be an id as well."""
        found: list[int] = []
        for name in names:
            exact = Names(self._headers).find(name)
            columns = [
                column
                for column, header in enumerate(self._headers)
                if (header == exact if exact else column in self.free and matches(name, header))
            ]
            if not columns:
                raise InputError(
                    f"{self._table.source}: --{option}: there is no column {quoted(name)}."
                    + suggestion(name, list(filter(None, self._headers)))
                )
            if not shared and set(columns) - {*self.free, *found}:
                raise InputError(
                    f"{self._table.source}: --{option}: column {quoted(name)} has another "
                    "meaning already. Give each option its own columns."
                )
            if not exact and option == "response":
                self._refuse_statistics(columns)
            found += [column for column in columns if column not in found]
        return self.take(found)

    def usual(self, role: str, shared: bool = False, several: bool = False) -> list[int]:
        """Return the columns that have the role's own name, or else a common one."""
        among = range(len(self._headers)) if shared else self.free
        pattern = re.compile(rf"({_USUAL[role]})([(\[].*[)\]])?")
        found = [c for c in among if fold(self._headers[c]) == role] or [
            c for c in among if pattern.fullmatch(fold(self._headers[c]))
        ]
        names = [self._headers[column] for column in found]
        if len(set(names) if role == "response" else names) > 1 and not several:
            raise InputError(
                f"{self._table.source}: the columns {listed(names)} could each be the {role}. "
                f"Name one with --{role}, and put blocks of data below one another"
                + (", or add --wide if each block is a curve." if role == "dose" else ".")
            )
        return self.take(found)

    def replicates(self) -> list[int]:
        """Return columns such as Rep 1 and Rep 2, if no other could be the responses."""
        found = [c for c in self._readings(self.free) if not is_replication(self._headers[c])]
        if len(found) < 2 or len(set(replicates.curve_names(self._table, found))) > 1:
            self.refuse(
                "response", " Repeat it for replicates, or add --wide if each column is a curve."
            )
        self._refuse_statistics(found)
        return self.take(found)

    def refuse(self, role: str, otherwise: str) -> NoReturn:
        headers = [self._headers[column] for column in self.free]
        near = next((h for h in headers if re.search(r"(?i)dose|conc", h) and role == "dose"), "")
        raise InputError(
            f"{self._table.source}: there is no column {quoted(role)} among "
            f"{listed(self._headers)}. Name it with --{role} {shlex.quote(near or 'HEADER')}."
            + otherwise
        )

    def remaining(self, layout: ScreenLayout, doses: Sequence[int], first_is_id: bool) -> list[int]:
        """Return the responses of a table that has a column for each curve, or for each dose."""
        table = self._table
        if isinstance(layout.doses, str):
            cells = dose_cells(table, layout)
            found = [c for c in self.free if is_dose(cells[c])]
        else:
            found = [c for c in self.free if not _BOOKKEEPING.fullmatch(fold(self._headers[c]))]
            if layout.wide:
                # A few numbers that recur before the doses, such as times, describe the rows.
                before = [c for c in found if c < min(doses) < max(found)]
                labels = {c for c in before if 3 * len(table.labels(c)[0]) <= len(table)}
                found = [column for column in found if column not in labels]
                found = self._readings(found, layout.missing)
                means = replicates.means_of_others(table, found)
                found = [column for column in found if column not in means]
            elif len(found) != len(layout.doses or ()):
                found = self._readings(found[first_is_id:], layout.missing)
            self._refuse_statistics(found)
        if not found:
            place = {"above": "has a dose above its header", "headers": "has a dose as its header"}
            raise InputError(
                f"{table.source}: none of the columns {listed(self._headers)} "
                f"{place.get(str(layout.doses), 'is left for responses')}. Name them with "
                "--response, and list their doses with --doses if each row is a curve."
            )
        return self.take(found)

    def only_label(self, by_row: bool) -> list[int]:
        """Return the one column that can be the id, or none if the table is a single curve."""
        left = [
            column
            for column in self.free
            if not _BOOKKEEPING.fullmatch(header := fold(self._headers[column]))
            and not _UNITS.fullmatch(header)
        ]
        table, has_corner = self._table, not self._headers[0]
        if len(left) > 1:  # then days and wells are no ids, nor is what follows the readings
            last = max(set(range(len(self._headers))) - set(self.free))
            left = [c for c in left if not is_replication(self._headers[c])] or left
            left = [column for column in left if column < last] or left
        if len(left) == 1 and (left[0] <= has_corner or table.first_number(left[0]) is None):
            return self.take(left)
        if not left:
            # What R and pandas write under an empty corner are row names, or else row numbers.
            if has_corner and not table.is_empty(0) and (by_row or table.first_number(0) is None):
                return [0]
            if by_row and len(table) > 1:
                raise InputError(
                    f"{table.source}: no column is left for the curves' ids. Add one, or give "
                    "--curve '' if the rows are replicates of one curve."
                )
            return []
        names = [self._headers[column] for column in left]
        raise InputError(
            f"{self._table.source}: there is no column 'curve', so it is unclear which rows belong "
            f"together. Give --curve for each of {listed(names)} that tells curves apart, or "
            "--curve '' if the table is one curve."
        )

    def _readings(self, columns: Sequence[int], missing: Sequence[str] = ()) -> list[int]:
        """Leave out the columns of words, of units, and of SDs and Ns."""
        table, summaries = self._table, replicates.summaries(self._table, self.free)
        return [
            column
            for column in columns
            if column not in summaries
            and not _UNITS.fullmatch(fold(self._headers[column]))
            and not is_words(table, column, missing)
        ]

    def _refuse_statistics(self, columns: Sequence[int]) -> None:
        """An average that was taken for a replicate would make the noise look smaller."""
        headers = [self._headers[column] for column in columns]
        found = [header for header in headers if replicates.is_statistic(header)]
        if 0 < len(found) < len(columns):
            raise InputError(
                f"{self._table.source}: column {quoted(found[0])} looks like a summary of other "
                "columns. Give --response for each column of readings, or a narrower pattern."
            )

    def take(self, columns: list[int]) -> list[int]:
        taken = set(columns)
        self.free = [column for column in self.free if column not in taken]
        return columns


def _other_layouts(table: Table) -> str:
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
