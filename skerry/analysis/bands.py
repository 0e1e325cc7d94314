"""Bands around the fitted curves, from the covariance and each curve's derivatives."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from skerry.analysis.covariance import Covariance
from skerry.analysis.subject import Subject, displaced, displacement
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.threads import Threads
from skerry.models.formulas.intervals import Interval
from skerry.models.objectives.calibration import Pause
from skerry.runs.findings import Appraisal, Band

MOST_CURVES, MOST_TIMES = 200, 500
_POINTS = 512  # in a task
_WIDE = 0.1  # of its curve's value: a narrower band is taken to be linear
_ALIKE = 0.995  # the cosine between two directions, of which one is enough
_STRETCHES = np.geomspace(0.5, 3.0, 32)  # of the move that the linear model allows
_MOST_LOOKS, _MOST_MOVES, _WORK = 2_000, 40, 1.0


def bands(covariance: Covariance, found: Appraisal, pause: Pause) -> tuple[Band, ...]:
    subject, data = covariance.subject, covariance.subject.data
    firsts = np.flatnonzero(np.diff(subject.curve, prepend=-1))
    curves = np.split(np.arange(len(data.time)), firsts[1:])[:MOST_CURVES]
    drawn = subject.objective.sampled(
        [_thinned(rows) for rows in curves], subject.x, pause, subject.threads
    )
    times, predict, gradients = drawn.times, drawn.predict, drawn.gradients
    if gradients is None or not np.isfinite(values := predict(subject.x)).all():
        return ()
    lengths = [len(each) for each in times]
    cuts, base = np.cumsum(lengths)[:-1], np.repeat(subject.log_base[firsts[:MOST_CURVES]], lengths)
    with Threads(subject.threads, pause) as threads:
        parts = np.split(gradients, range(_POINTS, len(gradients), _POINTS))
        errors = np.concatenate(threads.map(partial(_errors, covariance), parts))
    with np.errstate(all="ignore"):
        reach = _quantile(covariance) * errors / np.where(base > 0, values * base, 1.0)
    lower, upper = displaced(values, -reach, base), displaced(values, reach, base)
    for x in _equal_fits(covariance, found, values, gradients, errors, pause):
        other = np.where(np.isfinite(other := predict(x)), other, values)
        lower, upper = np.minimum(lower, other), np.maximum(upper, other)
    columns = (np.split(each, cuts) for each in (values, lower, upper))
    pieces = zip(curves, times, drawn.ranges, *columns, strict=True)
    return tuple(_band(covariance, *piece) for piece in pieces)


def _finite(subject: Subject, gradients: Floats) -> Floats:
    return np.where(subject.pruned, 0.0, np.nan_to_num(gradients.astype(np.float64), nan=1e100))


def _errors(covariance: Covariance, gradients: Floats) -> Floats:
    """Return the standard errors of quantities with these derivatives; NaN if they are open."""
    information, gradients = covariance.information, _finite(covariance.subject, gradients)
    with np.errstate(all="ignore"):
        components = gradients @ information.root
        is_open = information.cannot_predict(gradients, components)
        return np.where(is_open, np.nan, np.sqrt(covariance.variances_of(components)))


def _quantile(covariance: Covariance) -> float:
    return float(covariance.quantile(np.array(np.median(covariance.dof))))


def _equal_fits(
    covariance: Covariance,
    found: Appraisal,
    values: Floats,
    gradients: Floats,
    errors: Floats,
    pause: Pause,
) -> Iterator[Floats]:
    """Yield parameters that the data cannot reject, and whose curves a band must therefore hold.

    A linear band falls short where it is wide beside its curve, as in the tail of a decay. So for
    such points, the parameters are moved as far as the cost allows in the way that moves the point
    most. A band by profile likelihood would hold all of these, and cost a refit for each point.
    """
    subject, information = covariance.subject, covariance.information
    x, box, quantile = subject.x, subject.box, _quantile(covariance)
    yield from (each.x for each in (*found.other_optima, *found.outlying_fits))
    wide = np.flatnonzero(quantile * errors > _WIDE * np.abs(values))
    # Where simulations are dear, a move tries fewer stretches, and always the one nearest to 1.
    stride = 1 + int(len(_STRETCHES) * subject.objective.assess(x[None]).work / _WORK)
    stretches = _STRETCHES[np.argmin(abs(_STRETCHES - 1)) % stride :: stride]
    tried, work = np.zeros((0, information.rank)), 0.0
    for point in np.random.default_rng(0).permutation(wide)[:_MOST_LOOKS]:
        components = _finite(subject, gradients[point]) @ information.root
        towards = components / np.linalg.norm(components)
        if work > _WORK or len(tried) == _MOST_MOVES:
            break
        if np.any(np.abs(tried @ towards) > _ALIKE):
            continue
        tried = np.vstack([tried, towards])
        move = quantile * information.root @ covariance.whitened(components) / errors[point]
        # With unequal noise, the cost rises faster in some directions than in others.
        rise = covariance.rise
        if covariance.middle is not None:
            rise = float(np.sum((information.jacobian @ move) ** 2))
        for side in (-1, 1):
            pause()
            moves = side * stretches[:, None] * move
            with np.errstate(all="ignore"):
                bent = np.where(box.lower >= 0, x * np.exp(moves / x), x + moves)
            for ray in (x + moves, np.where(np.isfinite(bent), bent, x + moves)):
                if work > 3 * _WORK:  # as where the candidates are slow to fail
                    return
                ray = np.clip(ray, box.lower, box.upper)
                scores = subject.objective.assess(ray, subject.cost + rise)
                work += 1.1 * scores.work
                yield from ray[scores.costs <= subject.cost + rise][-1:]


def _thinned(items: Ints) -> Ints:
    return items[:: -(-len(items) // MOST_TIMES) or 1]


def _band(
    covariance: Covariance,
    rows: Ints,
    times: Floats,
    possible: Interval,
    values: Floats,
    lower: Floats,
    upper: Floats,
) -> Band:
    """The true curve stays within what is `possible`, but noise may take a measurement beyond."""
    subject, ends = covariance.subject, {}
    base = np.full(len(values), subject.log_base[rows[0]])
    noise = _quantile(covariance) * np.sqrt(_noise(covariance, rows, times))
    values = np.clip(values, *possible)  # an empty state may be below 0 by the integrator's error
    for name, end, sign in (("lower", lower, -1), ("upper", upper, 1)):
        reach = np.hypot(displacement(values, end, base), noise)
        ends[name] = _listed(np.clip(end, *possible))
        ends[f"new_{name}"] = _listed(displaced(values, sign * reach, base))
    return Band(
        experiment=subject.experiments[subject.data.experiment[rows[0]]],
        observable=subject.observables[subject.data.observable[rows[0]]],
        time=_listed(times),
        fit=values.tolist(),
        **ends,
    )


def _noise(covariance: Covariance, rows: Ints, times: Floats) -> Floats:
    """Return the variance of a new measurement's noise at each time."""
    subject = covariance.subject
    variance = covariance.scatter[rows] * subject.sd[rows] ** 2
    if subject.likelihood:  # 95% of Laplace noise lies within ln 20 widths
        variance = variance * np.where(subject.likelihood.laplace[rows], np.log(20) / 1.96, 1) ** 2
    return np.interp(np.minimum(times, 1e300), np.minimum(subject.data.time[rows], 1e300), variance)


def _listed(values: Floats) -> tuple[float | None, ...]:
    return tuple(value if np.isfinite(value) else None for value in values.tolist())
