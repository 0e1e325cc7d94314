"""Says which columns of responses are replicates of one curve, and which only summarise it."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.screens.cells import peek
from skerry.models.tables.headers import fold
from skerry.models.tables.table import Table

_REPLICATE = (
    r"(rep|repl|replicate|repeat|dup|trial|run|exp|well|sample|value|reading|plate|day|[rny])"
)
_MEAN, _SPREAD = r"mean|avg|average|median", r"s\.?d\.?|s\.?e\.?m?\.?|std|stdev|stddev|%? ?cv"
_ONLY_NUMBERED = re.compile(rf"{_REPLICATE}[.#=-]?\d+|(rep|replicate)[a-h]")
_PLAIN_RESPONSE = re.compile(r"resp(onse)?|signal|value|y|%.*|viability|inhibition|activity")
_MARKED = re.compile(r"(?i)(.+?)(:Y\d+|[\s_.:(-]+(rep|replicate|r)[\s_.#-]?\d+\)?)")
_NUMBERED = re.compile(r"(.+?)[\s_.#(-]+(\d{1,2})\)?")
_NAMES_A_SERIES = re.compile(
    r"(?i)(.*[^a-z])?(drug|compound|cpd|cmpd|comp|sample|curve|inhibitor|analogu?e?|clone|line|patient|donor"
    r"|peptide|antibody|ligand|agonist|mutant|strain|condition|treatment|group|day|dose|ab)"
)
_MOST_REPLICATES = 8


def _statistic(words: str, header: str) -> re.Match[str] | None:
    """Match a header such as SD, A mean, A (SD) or mean_A, but no name such as SD-208."""
    last = re.fullmatch(rf"(?i)(?:(?P<stem>.*?)[\s_.:(-]+)?(?:{words})\)?", header)
    return last or re.fullmatch(rf"(?i)(?:{words})[\s_.:]+(?P<stem>\D.*)", header)


def is_sublabel(text: str) -> bool:
    """Say whether a header, such as Rep 1 or SD, means nothing without a name above it."""
    return bool(_ONLY_NUMBERED.fullmatch(fold(text))) or bool(
        re.fullmatch(rf"(?i){_MEAN}|{_SPREAD}|n", text)
    )


def is_statistic(header: str) -> bool:
    """Say whether a header is that of a mean, an SD or the like, with or without a unit."""
    return bool(_statistic(f"{_MEAN}|{_SPREAD}", re.sub(r" ?\(%\)$| %$", "", header)))


def summaries(table: Table, columns: Sequence[int]) -> set[int]:
    """Return the columns whose headers make them an SD or the like, or the N that follows one."""
    found = {column for column in columns if _statistic(_SPREAD, table.headers[column])}
    return found | {c for c in columns if c - 1 in found and _statistic("n", table.headers[c])}


def means_of_others(table: Table, columns: Sequence[int]) -> set[int]:
    """Return the columns of means whose curves also have their replicates in the table."""
    means = [column for column in columns if _statistic(_MEAN, table.headers[column])]
    if not means or not (others := [column for column in columns if column not in means]):
        return set()
    whole = dict(zip(columns, curve_names(table, columns, as_typed=True), strict=True))
    names = set(curve_names(table, others))
    return {column for column in means if whole[column] in names}


def unlabelled_summaries(table: Table, columns: Sequence[int], names: Sequence[str]) -> set[int]:
    """Return the SDs and Ns that stand, as Prism exports them, under the name of their mean."""
    groups = [group for group in _grouped(columns, names).values() if len(group) > 1]
    if not groups or max(map(len, groups)) > 3:
        return set()
    plain = 0
    for group in groups:
        mean, spread, *counts = values = peek(table, group)
        if (spread < 0).any() or any(((n % 1 > 0) | (n < 1)).any() for n in counts):
            return set()
        rows = np.flatnonzero(np.isfinite(values).all(axis=0))
        rows = rows[np.argsort(-np.abs(mean[rows]))][: max(len(rows) // 3, 3)]
        plain += len(rows) >= 3 and bool((values[1:, rows] < 0.4 * np.abs(mean[rows])).all())
        plain += len(rows) >= 3 and any(np.ptp(n[rows]) == 0 < np.ptp(mean[rows]) for n in counts)
    return {c for group in groups for c in group[1:]} if 2 * plain >= len(groups) else set()


def curve_names(table: Table, columns: Sequence[int], as_typed: bool = False) -> list[str]:
    """Return the curve that each column belongs to. `as_typed` keeps A_1 and A_2 apart."""
    own = [table.headers[column] for column in columns]
    own = [(mean["stem"] or h) if (mean := _statistic(_MEAN, h)) else h for h in own]
    own = [marked[1] if (marked := _MARKED.fullmatch(header)) else header for header in own]
    tops = names_above(table, columns)
    pairs = list(zip(tops or [""] * len(own), own, strict=True))
    labelled = [pair for pair in pairs if is_sublabel(pair[1]) and (tops or _is_worded(pair[1]))]
    if len(set(labelled)) < len(labelled):
        raise InputError(
            f"{table.source}: several blocks of columns are headed {quoted(labelled[0][1])}, and "
            "nothing tells them apart. Give each block its whole name, in the row just above."
        )
    if tops:
        numbered = all(re.fullmatch(r"#?\d|[a-h]|[IVX]+", name) for name in own)
        return [top if numbered or _is_blank(name) else f"{top}|{name}" for top, name in pairs]
    if all(map(_is_worded, own)):
        return ["response"] * len(own)
    return own if as_typed else _without_numbers(table, columns, own)


def names_above(table: Table, columns: Sequence[int]) -> list[str]:
    """Return the name that spans each column, if the row above the header is no mere title."""
    filled = list(table.above)
    for column in range(1, len(filled)):
        filled[column] = filled[column] or filled[column - 1]
    if not columns or len(filled) <= max(columns):
        return []
    tops, own = [filled[c] for c in columns], [table.headers[c] for c in columns]
    if not all(tops) or any(map(is_sublabel, tops)):
        return []
    if all(map(_is_blank, own)) and (table.above[columns[0]] or len(set(tops)) > 1):
        return tops
    # Otherwise the names count only if they tell apart blocks that have the same headers.
    blocks = [{table.headers[c] for c in group} for group in _grouped(columns, tops).values()]
    return tops if len(blocks) > 1 and set.intersection(*blocks) else []


def _is_worded(header: str) -> bool:
    """Say whether a header is Rep 1 or the like, which unlike R1 cannot be a compound's name."""
    return bool(re.fullmatch(rf"rep(l|licate|eat)?[.#=-]?(\d+|[a-h])|{_MEAN}", fold(header)))


def _is_blank(header: str) -> bool:
    return is_sublabel(header) or bool(_PLAIN_RESPONSE.fullmatch(fold(header)))


def _without_numbers(table: Table, columns: Sequence[int], names: list[str]) -> list[str]:
    """Take A_1 and A_2 for replicates of A, and so too A and A.1, as pandas renames them."""
    found = [_NUMBERED.fullmatch(name) for name in names]
    stems = [each[1] if each else name for each, name in zip(found, names, strict=True)]
    series = {}
    for stem, places in _grouped(range(len(names)), stems).items():
        numbers = [int(each[2]) if (each := found[place]) else 0 for place in places]
        renamed = all(names[place] in (stem, f"{stem}.{n}") for n, place in enumerate(places))
        counted = numbers == list(range(1, len(places) + 1)) and len(places) <= _MOST_REPLICATES
        if len(places) > 1 and (renamed or (counted and not _NAMES_A_SERIES.fullmatch(stem))):
            series[stem] = [columns[place] for place in places]
    # One numbered series may as well be several compounds, so its columns must also agree.
    if len(series) == 1 and not _agree(peek(table, *series.values())):
        return names
    return [stem if stem in series else name for stem, name in zip(stems, names, strict=True)]


def _agree(values: Floats) -> bool:
    """Say whether columns differ only as noise does, with no run of doses at which one is apart."""
    values = values[:, np.isfinite(values).all(axis=0)]
    if values.shape[1] < 4:
        return True
    apart = values - values.mean(axis=0)
    slow = np.mean((apart[:, 1:] + apart[:, :-1]) ** 2)
    return bool(slow <= 6 * np.mean(np.diff(apart) ** 2) or apart.std() <= 0.03 * np.ptp(values))


def _grouped(columns: Sequence[int], names: Sequence[str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for column, name in zip(columns, names, strict=True):
        groups[name].append(column)
    return groups
