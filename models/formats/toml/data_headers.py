"""Reads what the header of a data column says beside its name: a unit, a replicate, an sd."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.tables.headers import Expected, Names, fold
from skerry.models.tables.labels import Kind, kind_of
from skerry.models.tables.table import Table

# Folded headers of a measurement's uncertainty.
SPREAD = re.compile(
    r"(value)?(sds?|s\.d\.?|std|std?\.?dev\w*|standard\w+|sem?|std?err\w*|sigma|err|errors?"
    r"|noise\w*|uncertaint\w+|variance|cv|weights?|std?\.?abw\w*|fehler|[ée]cart-?type|desv\w*)"
)
_TIME_UNITS = {
    "ms": "ms|msec",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
}
_SECONDS = dict(zip(_TIME_UNITS, (1e-3, 1.0, 60.0, 3600.0, 86400.0), strict=True))
_TIME = re.compile(rf"(?:time(?:point|[/,:.-]|in)?|t(?:[/,]|$))({'|'.join(_TIME_UNITS.values())})?")
_BRACKETED = re.compile(r"(.+?)\s*[(\[\uff08](.*)[)\]\uff09]")
_REPLICATE = r"(?:r|rep|replicate)?[ ._#]?\d+"
_NUMBERED = re.compile(rf"(?i)(.+?)[ _.#-]+{_REPLICATE}")
_SD = re.compile(r"(?i)(.+?)[ _.(-]+sd\)?|sd[ _.(-]+(.+?)\)?")
_MEAN = re.compile(r"(?i)(.+?)[ _.(-]+(?:mean|avg|average)\)?|mean[ _.(-]+(.+?)\)?")
_SUFFIXES = _SD, _MEAN, _NUMBERED


class DataHeaders(Expected):
    """Every header that would mean something, also with a unit or a replicate's number."""

    def __contains__(self, cell: object) -> bool:
        bare = re.sub(r"(?<=.)[(\[].*", "", str(cell)).strip("[]")
        stem = re.sub(r"[.#-]?(r|rep|replicate)?\d{1,2}$", "", bare)
        return not self._names.isdisjoint((cell, bare, stem)) or time_unit(str(cell)) is not None


class Heading(NamedTuple):
    """What a column of a wide table holds."""

    observable: str
    unit: str = ""
    is_sd: bool = False
    is_mean: bool = False
    is_numbered: bool = False


def with_unit(header: str) -> tuple[str, str]:
    """Split `S (mM)`. What tells columns apart in another way, as in `S (SEM)`, is no unit."""
    parts = _BRACKETED.fullmatch(header)
    if not parts or SPREAD.fullmatch(unit := fold(parts[2])):
        return header, ""
    is_other = re.search(r"^(ln|lg)\b|log", unit) or kind_of(parts[2]) == Kind.REMARK
    return (header, "") if is_other else (parts[1], parts[2].strip())


def time_unit(header: str) -> str | None:
    """Return the unit, which may be "", if the header is that of the time."""
    name, unit = with_unit(header)
    if not (match := _TIME.fullmatch(fold(name))):
        return None
    unit = match[1] or unit
    return next((key for key, own in _TIME_UNITS.items() if re.fullmatch(own, fold(unit))), unit)


def heading(header: str, observables: Names) -> Heading | None:
    """Say what a header of a wide table stands for, if anything."""
    for text, unit in dict.fromkeys([(header, ""), with_unit(header)]):
        is_counted = bool(re.fullmatch(f"(?i){_REPLICATE}", unit)) and not unit.isdigit()
        if name := observables.find(text):
            return Heading(name, "" if is_counted else unit)
        for pattern in _SUFFIXES:
            if parts := pattern.fullmatch(text):
                stem = parts[parts.lastindex or 1]
                for bare, inner in ((stem, ""), with_unit(stem)):
                    if name := observables.find(bare):
                        kinds = (pattern is each for each in _SUFFIXES)
                        return Heading(name, unit or inner, *kinds)
    return None


class Units:
    """Refuses a quantity whose headers give it two units."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, str, str]] = {}

    def doubts(self, seconds: float | None) -> list[str]:
        """Compare the unit of time with the model's, which published models often get wrong."""
        unit, header, _ = self._first.get("the time", ("", "", ""))
        if seconds is None or math.isclose(_SECONDS.get(unit, seconds), seconds):
            return []
        return [
            f"The data have the column {quoted(header)}, and the model declares a time unit of "
            f"{seconds:g} s. Times are not converted, so check which of the two is right."
        ]

    def note(self, quantity: str, unit: str, table: Table, column: int) -> None:
        if not unit:
            return
        plain = re.sub(r"\s", "", unicodedata.normalize("NFKC", unit).casefold())
        own = plain.replace("\N{GREEK SMALL LETTER MU}", "u"), table.headers[column], table.source
        first = self._first.setdefault(quantity, own)
        if first[0] != own[0]:
            where = "" if first[2] == table.source else f" in {first[2]}"
            raise InputError(
                f"{table.source}: column {quoted(own[1])} differs from {quoted(first[1])}{where}, "
                "and units are not converted. Give all in the model's unit, or if the brackets "
                "hold experiments, name those in a column 'experiment'."
            )


def refuse_doubtful_replicates(table: Table, headings: Mapping[int, Heading]) -> None:
    """Refuse `X_2` as a replicate where `X_1` beside it is read as another name, such as `X1`."""
    stems = {
        fold(parts[1]): header
        for column, each in headings.items()
        if not each.is_numbered
        and (parts := _NUMBERED.fullmatch(with_unit(header := table.headers[column])[0]))
    }
    for column, each in headings.items():
        if each.is_numbered and (other := stems.get(fold(each.observable))):
            raise InputError(
                f"{table.source}: column {quoted(table.headers[column])} may be a replicate of "
                f"{quoted(each.observable)}, but {quoted(other)} is a name in the model. Head "
                f"every replicate's column {quoted(each.observable)}."
            )
