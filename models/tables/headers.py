"""Matches names as people type them, and finds a table's header below its title."""

import re
import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

HEADER_ROWS = 200
"""The header is looked for in this many rows."""

# Spaces of every width, and what fixed-width exports and joined files leave behind.
PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,eE+-]*\s*")


def tidy(text: str) -> str:
    """Return a cell's text without padding, and with accents in their composed form."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def fold(text: str) -> str:
    """Return what is left of a name when letter case and spacing are set aside."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", tidy(text)).casefold())


class Names:
    """Looks names up exactly, or else in any letter case and spacing that fits just one."""

    def __init__(self, names: Iterable[str], aliases: Mapping[str, str] | None = None) -> None:
        """`aliases` lead from other texts to names, and count only where no name fits."""
        self._aliases = aliases or {}
        self._others = Names(aliases) if aliases else None
        self._exact = {tidy(name): name for name in names}
        self._folded: dict[str, str | None] = {}
        for name in self._exact.values():
            key = fold(name)
            self._folded[key] = None if key in self._folded else name

    def find(self, text: str) -> str | None:
        """Return the name that the text stands for."""
        if name := self._exact.get(tidy(text)) or self._folded.get(fold(text)):
            return name
        return self._aliases.get(self._others.find(text) or "") if self._others else None

    def spelt(self, headers: Sequence[str]) -> list[str]:
        """Return the name that each header stands for, or else the header.

        A header that is a name keeps it to itself, so `Time` beside `time` is another column.
        """
        found = (self.find(header) for header in headers)
        exact = set(headers)
        return [n if n and n not in exact else h for h, n in zip(headers, found, strict=True)]


class Expected:
    """The folded headers that would mean something. Those of `patterns` have wildcards."""

    def __init__(self, names: Iterable[str], patterns: Iterable[str] = ()) -> None:
        self._names = set(map(fold, names))
        self._patterns = list(patterns)

    def __contains__(self, cell: object) -> bool:
        return cell in self._names or any(matches(each, str(cell)) for each in self._patterns)


def matches(pattern: str, header: str) -> bool:
    """Say whether a header fits a pattern, in which * is any text and ? is one character."""
    return fnmatchcase(fold(header), fold(pattern).replace("[", "[[]"))


def find_header(rows: Sequence[Sequence[str]], expected: Container[str]) -> tuple[int, int, int]:
    """Return how many expected names the header holds, its width, and its place among the rows.

    `expected` is folded. The header is the first row with the most of them, and none below a row
    that has two of them right above numbers, as that would pass over data. Where no row holds
    two, the count is 0, and it is the first of the widest rows. A row with one cell fewer, such as
    an empty corner, goes before them if it holds an expected name or stands right above numbers.
    So does a header that spans replicates, however many of its cells are empty.
    """
    best = (0, 0, 0)
    named, heading = [], []
    for place, row in enumerate(rows):
        cells = [cell for cell in map(fold, row) if cell]
        known = sum(cell in expected for cell in set(cells))
        if known == 1 < len(cells):
            named.append((0, len(cells), place))
        below = rows[place + 1] if place + 1 < len(rows) else ()
        if 1 < len(cells) < len(row) == len(below) and any(map(_NUMBER.fullmatch, below)):
            heading.append((0, len(cells), place))
        known *= known > 1
        if known > best[0] or (not best[0] and len(cells) > best[1]):
            best = (known, len(cells), place)
            if known and _heads_numbers(row, below, expected):
                break
    if best[0]:
        return best
    if (spanning := _spanning_header(rows[: best[2] + 1])) is not None:
        return (0, best[1], spanning)
    likely = named + [row for row in heading if row[2] < best[2]]
    return next((row for row in likely if row[1] >= best[1] - 1), best)


def _heads_numbers(row: Sequence[str], below: Sequence[str], expected: Container[str]) -> bool:
    pairs = zip(row, below, strict=False)
    return sum(fold(name) in expected and _kind(cell) == "9" for name, cell in pairs) > 1


def _spanning_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the place of a header with gaps, if the last row, which is the fullest, is data."""
    shapes = ["".join(map(_kind, row)) for row in rows]
    if not shapes or 2 * shapes[-1].count("9") <= len(shapes[-1].replace(" ", "")):
        return None
    *above, fullest = (shape.ljust(len(shapes[-1])) for shape in shapes)
    for place, shape in enumerate(above):
        # Evenly spaced, as in name,A,,B, and with nothing but readings from there on.
        if re.fullmatch(r"[a ]a*([a9] +)\1+ *", shape) and all(
            "9" in below or not below.strip() for below in above[place + 1 :]
        ):
            return place
    first = len(fullest) - len(fullest.lstrip())
    if fullest[first] == "9":  # a dose or a time, so the header is where these stop
        for place, shape in reversed(list(enumerate(above))):
            if shape.strip() and shape[first] != "9":
                return place if shape[first] == "a" and "a" in shape[first + 1 :] else None
    return None


def _kind(cell: str) -> str:
    return "9" if _NUMBER.fullmatch(cell) else "a" if tidy(cell) else " "


def last_filled(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """Return the last row that is not blank."""
    return next((row for row in reversed(rows) if tidy("".join(row))), ())
