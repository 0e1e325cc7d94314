"""Finds a table's columns by the names that options give, or by those that are usual."""

import re
import shlex
from collections.abc import Sequence
from typing import NoReturn

from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.screens import replicates
from skerry.models.screens.cells import is_words
from skerry.models.screens.conditions import is_replication
from skerry.models.screens.doses import dose_cells, is_dose
from skerry.models.screens.layout import ScreenLayout
from skerry.models.tables.headers import Names, fold, matches
from skerry.models.tables.table import Table

# Folded headers that need no option. A unit in brackets may follow.
USUAL = {
    "curve": r"curve(id|name)?",
    "dose": r"(log(10|2)?|ln)?\(?(dose|conc\.?|concentration)\)?([munpμ]?m)?"
    r"|log\[.*\](,[munpμ]?m)?",
    "response": r"resp(onse)?",
    "plate": r"plate(id|name)?|barcode",
}
REMARKS = r"(note|remark|comment|annotation|observation)s?(\(s\))?"
_BOOKKEEPING = re.compile(
    rf"|rep|replicate|well|index|unnamed:0|indexlevel0|sd|plate|day|{REMARKS}"
)
UNITS = re.compile(r"(dose|conc\w*)?units?")


class Picker:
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
        pattern = re.compile(rf"({USUAL[role]})([(\[].*[)\]])?")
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
            and not UNITS.fullmatch(header)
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
            and not UNITS.fullmatch(fold(self._headers[column]))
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
