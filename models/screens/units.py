"""The units of doses, wherever a table writes them, and their conversion to one."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed
from skerry.models.tables.headers import fold

_PREFIXES = {"": 0, "m": -3, "u": -6, "\u03bc": -6, "mc": -6, "n": -9, "p": -12, "f": -15}
# Each folded unit, as a power of ten over the one to which its kind is converted.
_KNOWN = {
    prefix + stem: (kind, power + shift)
    for prefix, power in _PREFIXES.items()
    for stem, kind, shift in (
        ("m", "µM", 6),
        ("mol/l", "µM", 6),
        ("g/ml", "µg/mL", 6),
        ("g/l", "µg/mL", 3),
    )
}
_OTHERS = re.compile(
    r"%.*|percent.*|r[lf]u|a\.?u\.?|od\d*|abs|cp[ms]|counts?|fold|ratio|fraction|mfi|pp[mb]"
    r"|.?g/(kg|ha)|i?u/m?l|log(10|2)?[(\[]?.?m[)\]]?|[(\[].*[)\]]|units?:?"
)
_A_FACTOR = re.compile(r"(?i)(10\s*[\^*]*\s*[-\u2212\u207b]|\de-)\S+\s*(m|mol/l)[)\]]?$")
_WIDE_BRACKETS = str.maketrans("\uff08\uff09", "()")


def is_unit(text: str) -> bool:
    """Say whether a cell is only the unit of a dose or a response."""
    return fold(text) in _KNOWN or bool(_OTHERS.fullmatch(fold(text)))


def unit_in(header: str) -> str:
    """Return the unit of concentration that ends a header, as in Conc (nM) and dose_uM."""
    header = header.translate(_WIDE_BRACKETS)
    if _A_FACTOR.search(header):  # in 10^-6 M, the unit is not M
        return ""
    found = re.search(
        r"(?:^|[\s_(\[,])((?i:[mu\u00b5\u03bcnpf] (?=m\b))?[^\s_(\[,)\]]+)[)\]]?$", header
    )
    return found[1] if found and fold(found[1]) in _KNOWN and found[1] != "m" else ""


def any_unit_in(header: str) -> str:
    """Return a unit of any kind that a header has in brackets at its end, or its percent sign."""
    inside = re.search(r"[(\[]([^()\[\]]+)[)\]]$", header)
    if inside and (is_unit(inside[1]) or re.fullmatch(r"[^\W\d]+( [^\W\d]+)?/\w+", inside[1])):
        return "" if fold(inside[1]).startswith("log") else inside[1].strip()
    return "%" * ("%" in header)


def as_printed(unit: str) -> str:
    """Return uM or um as µM, and other units of concentration likewise."""
    parts = re.fullmatch(r"(mc|[mu\u03bcnpf]?)(m|mol/l|g/ml|g/l)", fold(unit))
    if not parts:
        return unit
    prefix = "µ" if _PREFIXES[parts[1]] == -6 else parts[1]
    return prefix + ("M" if parts[2] == "m" else parts[2][:-1] + "L")


def molar_power(unit: str) -> int | None:
    """Return the power of ten that makes doses in this unit molar, if there is one."""
    kind, power = _KNOWN.get(fold(unit), ("", 0))
    return power - 6 if kind == "µM" else None


def conversion(source: str, units: Collection[str], target: str = "") -> tuple[dict[str, int], str]:
    """Return each unit's power of ten over one unit, and that unit if there was a choice."""
    kinds = {unit: _KNOWN.get(fold(unit), (fold(unit), 0)) for unit in {*units, target} - {""}}
    if len(set(kinds.values())) <= 1:
        return dict.fromkeys(units, 0), ""
    if len({kind for kind, _ in kinds.values()}) > 1:
        raise InputError(
            f"{source}: the doses have the units {listed(sorted(kinds))}. Convert them to one "
            "unit or, if each curve keeps to one, give them a column and name it with --curve."
        )
    shift = kinds[target][1] if target else 0
    powers = {unit: power - shift for unit, (_, power) in kinds.items()}
    return powers, target or next(iter(kinds.values()))[0]


def converted(doses: Floats, powers: Sequence[int] | np.ndarray) -> Floats:
    """Multiply by powers of ten. Rounding makes 100 nM and 0.1 µM one dose."""
    distinct, back = np.unique(doses * 10.0 ** np.asarray(powers), return_inverse=True)
    return np.array([float(f"{dose:.12g}") for dose in distinct.tolist()])[back]
