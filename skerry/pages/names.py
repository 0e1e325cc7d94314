"""Shortens names that are too long to show, so that those which differ still do."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile


def shortened(names: Iterable[str], most: int) -> dict[str, str]:
    """Return each name's label, of at most so many letters. Labels are distinct if `most` >= 8."""
    half, alike = max(2, most // 2), defaultdict(list)
    for name in dict.fromkeys(names):
        is_short = len(name) <= max(most, 4)
        alike[name if is_short else f"{name[:half]}…{name[1 - half :]}"].append(name)
    labels: dict[str, str] = {}
    for label, group in alike.items():
        labels |= _by_difference(group, most) if len(group) > 1 else {group[0]: label}
    seen = set()
    for number, (name, label) in enumerate(labels.items(), 1):
        if label in seen:  # names that differ in too many places are numbered
            labels[name] = f"{label[: most - len(mark := f' #{number}')]}{mark}"
        seen.add(label)
    return labels


def _by_difference(names: list[str], most: int) -> dict[str, str]:
    """Keep a little of each end, and the part between them in which the names differ."""
    start = _common(names)
    end = _common([name[start:][::-1] for name in names])
    edge = most // 5
    room = most - 2 * edge - 2
    widest = max(map(len, names)) - start - end
    first = max(start - max(room - widest, 0) // 2, 0)
    labels = {}
    for name in names:
        middle = name[first : first + room]
        if widest > room > 4:  # which may itself differ only at its end
            own = name[start : len(name) - end]
            middle = own if len(own) <= room else f"{own[: room // 2]}…{own[1 - room // 2 :]}"
        labels[name] = f"{name[:edge]}…{middle}…{name[len(name) - edge :]}"
    return labels


def _common(names: list[str]) -> int:
    """Count the letters with which all the names begin."""
    columns = zip(*names, strict=False)
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, columns)))
