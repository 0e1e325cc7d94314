"""Reads the parameter table: the box, the fixed values and the priors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from skerry.models.core.box import Box
from skerry.models.core.wording import quoted
from skerry.models.formats.petab.manifest import Manifest
from skerry.models.formats.petab.rows import Row, TableHeaders, by_id, read_rows
from skerry.models.likelihood.priors import ARGUMENTS, check_prior, prior_mass
from skerry.models.study.description import Prior, Transform

SCALES: Mapping[str, Transform] = {"lin": "linear", "log": "log", "log10": "log10"}
REACH = 1000.0
"""A bound that is missing from the search's scale lies this factor beyond the nominal value."""
TAIL = 1e-6
"""Where there is a prior, such a bound leaves out no more than this share of it."""

_NUMBERS = ("lowerBound", "upperBound", "nominalValue")
_V1_PRIOR = ("objectivePriorType", "objectivePriorParameters")
_V2_PRIOR = ("priorDistribution", "priorParameters")
_COLUMNS = {
    1: TableHeaders(
        ("parameterId", "parameterScale", "estimate"),
        (*_NUMBERS, *_V1_PRIOR, "parameterName", "initializationPriorType"),
        _NUMBERS,
        foreign=_V2_PRIOR,
    ),
    2: TableHeaders(
        ("parameterId", "estimate"),
        (*_NUMBERS, *_V2_PRIOR, "parameterName", "parameterScale"),
        _NUMBERS,
        foreign=_V1_PRIOR,
    ),
}
_V1_DISTRIBUTIONS = {
    "uniform": "uniform", "normal": "normal", "laplace": "laplace", "logNormal": "log-normal",
    "logLaplace": "log-laplace", "logUniform": "log-uniform", "parameterScaleUniform": "uniform",
    "parameterScaleNormal": "normal", "parameterScaleLaplace": "laplace",
}  # fmt: skip
_ESTIMATE = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


@dataclass(frozen=True)
class Parameters:
    rows: Mapping[str, Row]
    box: Box
    fixed: Mapping[str, float]
    priors: tuple[Prior, ...]
    notes: tuple[str, ...]  # where the box is not what the table says


def read_parameters(manifest: Manifest) -> Parameters:
    version = manifest.version
    rows = by_id(read_rows(manifest.tables["parameter"], _COLUMNS[version]), "parameterId")
    fixed, entries, priors, implicit, notes = {}, {}, [], [], []
    for name, row in rows.items():
        lower, upper, nominal = map(row.number, _NUMBERS)
        if not _ESTIMATE[row.choice("estimate", _ESTIMATE)]:
            if math.isnan(nominal):
                raise row.error(
                    "nominalValue", f"{quoted(name)} is fixed, so give its nominalValue."
                )
            fixed[name] = nominal
            continue
        if not lower <= upper:
            raise row.error(
                "lowerBound",
                f"{quoted(name)} is estimated, so give a lowerBound and an upperBound above it.",
            )
        if lower == upper:
            fixed[name] = lower
            continue
        scale = SCALES[row.choice("parameterScale", SCALES)] if version == 1 else None
        if prior := _prior(row, scale):
            priors.append(prior)
        elif math.isfinite(upper - lower):
            implicit.append(Prior(name, "uniform", (lower, upper)))
        low, high = _bounds(row, prior, scale in ("log", "log10"))
        start = min(max(nominal, low), high)
        if (low, high) != (lower, upper):
            notes.append(
                f"{name} is searched from {low:g} to {high:g}, not {lower:g} to {upper:g}."
            )
        if abs(start - nominal) > 1e-9 * abs(start):
            notes.append(f"{name} starts at {start:g} in a fit, as {nominal:g} is out of bounds.")
        log = scale != "linear" if scale else low > 0 and high >= 100 * low
        entries[name] = (low, high, log, start, nominal)
    if version == 2 and priors:
        priors += implicit
    lows, highs, logs, *values = np.array([*entries.values()], float).reshape(-1, 5).T.copy()
    box = Box(tuple(entries), lows, highs, logs.astype(bool), *values)
    return Parameters(rows, box, fixed, tuple(priors), tuple(notes))


def _prior(row: Row, scale: Transform | None) -> Prior | None:
    """Return the objective's prior. `scale` is None in version 2, which truncates priors."""
    kind, numbers = _V1_PRIOR if scale else _V2_PRIOR
    if not row.text(kind) and not (scale and row.text(numbers)):
        if row.text(numbers):
            raise row.error(numbers, f"the prior has no {kind}. Name one.")
        other = (_V2_PRIOR if scale else _V1_PRIOR)[0]
        if row.text(other) not in ("", "uniform", "parameterScaleUniform"):
            raise row.error(
                other,
                "this column is not part of this version of PEtab, so the prior would be lost. "
                f"Give it under {kind} and {numbers}, or remove the column.",
            )
        return None
    given = row.choice(kind, _V1_DISTRIBUTIONS if scale else ARGUMENTS, "parameterScaleUniform")
    if given == "parameterScaleUniform" and not row.text(numbers):
        return None  # version 1's default, which stands for no prior
    arguments = [row.formula(numbers, part) for part in row.parts(numbers)]
    if not all(isinstance(each, float) for each in arguments):
        raise row.error(numbers, "a prior takes only numbers. Write them as in 0;1.")
    prior = Prior(
        row.id("parameterId"),
        _V1_DISTRIBUTIONS[given] if scale else given,
        tuple(each for each in arguments if isinstance(each, float)),
        scale if scale and given.startswith("parameterScale") else "linear",
    )
    check_prior(prior, str(row.error(numbers, "")).removesuffix(": "))
    mass = prior_mass(prior, row.number("lowerBound"), row.number("upperBound"))
    if not mass > 0 and (not scale or prior.distribution.endswith("uniform")):
        raise row.error(numbers, "the prior rules out all values within the bounds. Change one.")
    return replace(prior, truncated=not scale and mass < 1)


def _bounds(row: Row, prior: Prior | None, log: bool) -> tuple[float, float]:
    """Return bounds that are finite on the search's scale, and within a uniform prior's."""
    lower, upper, nominal = map(row.number, _NUMBERS)
    if prior and prior.distribution.endswith("uniform"):
        base = {"linear": 0.0, "log": math.e, "log10": 10.0}[prior.scale]
        with np.errstate(over="ignore"):
            ends = np.power(base, prior.arguments).tolist() if base else prior.arguments
        # Rounding must not put a bound outside the prior.
        slack = 1e-12 if base else 0.0
        lower, upper = max(lower, ends[0] * (1 + slack)), min(upper, ends[1] * (1 - slack))
    if log and (lower < 0 or upper <= 0):
        raise row.error(
            "lowerBound", "a bound is negative on a log scale. Give bounds on the linear scale."
        )
    open_below = lower == (0 if log else -math.inf)
    if not open_below and upper < math.inf:
        return lower, upper
    sizes = [abs(each) for each in (nominal, lower, upper) if 0 < abs(each) < math.inf]
    if prior:
        whole, steps = prior_mass(prior, lower, upper), 2.0 ** np.arange(-200, 200)
        line = [each for each in (*-steps[::-1], 0.0, *steps) if lower < each < upper]
        thin = TAIL * whole
        below = [each for each in line if prior_mass(prior, lower, each) <= thin] or line[:1]
        above = [each for each in line if prior_mass(prior, each, upper) <= thin] or line[-1:]
        low, high = (
            float(np.fmin(below[-1], nominal or below[-1])),
            float(np.fmax(above[0], nominal)),
        )
    elif sizes:
        low, high = min(sizes) / REACH if log else -REACH * max(sizes), REACH * max(sizes)
    else:
        raise row.error(
            "upperBound",
            "a search needs a range. Give finite bounds, or a nominalValue that is not 0.",
        )
    return low if open_below else lower, min(upper, high) if upper == math.inf else upper
