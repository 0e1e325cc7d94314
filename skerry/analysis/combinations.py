"""Names what the data do determine of the parameters that they do not."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial

import numpy as np

from skerry.analysis.covariance import Covariance
from skerry.analysis.refit import Allowance
from skerry.analysis.subject import Subject
from skerry.console.wording import count
from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.runs.findings import Combination, Estimate

_LARGEST = 12  # group of parameters whose formulas are worth reading
_POWERS = 100  # the largest ratio between the powers in a product
_WORK = 2.0  # for simulations that tell a sum from a product
_TIED = 0.9  # a correlation
_TIGHT = 0.05  # an eigenvalue of a correlation matrix


def combinations(covariance: Covariance, found: Mapping[str, Estimate]) -> tuple[Combination, ...]:
    allowance = Allowance(_WORK)
    return (*_exact(covariance, allowance), *_near(covariance, found, allowance))


def _exact(covariance: Covariance, allowance: Allowance) -> Iterator[Combination]:
    subject, information = covariance.subject, covariance.information
    chosen = np.flatnonzero(information.redundant & ~subject.pruned)
    is_idle = information.idle[chosen]
    idle, chosen = tuple(subject.box.names[j] for j in chosen[is_idle]), chosen[~is_idle]
    projector = information.null[chosen] @ information.null[chosen].T
    shares = np.sqrt(projector.diagonal())
    for group in _groups(np.abs(projector) > 0.01 * np.outer(shares, shares)):
        members = chosen[group]
        names = tuple(subject.box.names[j] for j in members)
        values, vectors = np.linalg.eigh(projector[np.ix_(group, group)])
        firm = vectors[:, values < 1e-3 * values.max()].T
        formulas: tuple[str, ...] = ()
        text = f"only {count(len(firm), 'combination')} of these {len(group):,} can be determined"
        if not len(firm):
            text = "others can make up for any change"
        elif len(group) <= _LARGEST:
            rows = _echelon(firm) * information.lengths[members]
            along = vectors[:, -1] / information.lengths[members]
            straight = cache(partial(_is_straight, subject, members, along, allowance))
            written, simple = _formulas(rows, subject.x[members], names, straight, exact=True)
            if simple or len(group) <= 3:
                formulas, where = written, "" if simple else "near the fit, "
                text = f"{where}only {' and '.join(formulas)} can be determined"
        yield Combination(parameters=names, determined=formulas, exact=True, text=text)
    if idle:
        text = "small changes have no effect on the fit"
        yield Combination(parameters=idle, determined=(), exact=True, text=text)


def _near(
    covariance: Covariance, found: Mapping[str, Estimate], allowance: Allowance
) -> Iterator[Combination]:
    subject, root, se = covariance.subject, covariance.information.root, covariance.se
    chosen = np.flatnonzero([e.verdict in ("weak", "one-sided") for e in found.values()] & (se > 0))
    scaled = root[chosen] / se[chosen, None]
    correlations = covariance.whitened(scaled) @ scaled.T
    for group in _groups(np.abs(correlations) > _TIED):
        if len(group) == 1:
            continue
        members = chosen[group]
        names = tuple(subject.box.names[j] for j in members)
        values, vectors = np.linalg.eigh(correlations[np.ix_(group, group)])
        formulas: tuple[str, ...] = ()
        text = "too closely correlated for linear intervals"
        if len(group) <= _LARGEST and values[0] < _TIGHT:
            rows, x = _echelon(vectors[:, values < _TIGHT].T) / se[members], subject.x[members]
            spread = np.sqrt(covariance.variances_of(rows @ root[members]))
            is_known = np.all(4 * spread < np.abs(rows * x).max(axis=1))  # to half its size
            along = vectors[:, -1] * se[members]
            straight = cache(partial(_is_straight, subject, members, along, allowance))
            written, simple = _formulas(rows, x, names, straight, exact=False)
            # A sum of a rate constant and an exponent is simple only by an accident of units.
            is_mixed = len(set(subject.box.log[members].tolist())) > 1 and any(
                sign in each for each in written for sign in (" + ", " - ")
            )
            has_orders = subject.objective.kinetic_orders[members].any()
            if simple and is_known and not (is_mixed or has_orders):
                formulas = written
                text = f"these data determine little more than {' and '.join(formulas)}"
        yield Combination(parameters=names, determined=formulas, exact=False, text=text)


def _groups(linked: Bools) -> Iterator[Ints]:
    """Yield the connected components of a graph, in order."""
    left = np.ones(len(linked), dtype=bool)
    while left.any():
        group = fresh = np.arange(len(left)) == left.argmax()
        while fresh.any():
            fresh = linked[fresh].any(axis=0) & ~group
            group = group | fresh
        left &= ~group
        yield np.flatnonzero(group)


def _is_straight(subject: Subject, members: Ints, along: Floats, allowance: Allowance) -> bool:
    """Tell whether a valley is that of a sum. At a = b, its slope is that of a product too."""
    x, box = subject.x, subject.box
    if not x[members].all():
        return True
    move = np.zeros(len(x))
    move[members] = along / x[members] / np.abs(along / x[members]).max()
    for size in (0.3, -0.3, 0.03, -0.03):
        ends = x * np.array([1 + size * move, np.exp(size * move)])
        if allowance.left > 0 and np.all((box.lower <= ends) & (ends <= box.upper)):
            scores = subject.objective.assess(ends)
            allowance.left -= scores.work
            straight, curved = np.abs(scores.costs - subject.cost)
            return bool(straight < curved)
    return False


def _echelon(rows: Floats) -> Floats:
    """Combine orthonormal rows so that each has a leading entry that the others lack."""
    rows, done = rows.copy(), 0
    for column in range(rows.shape[1]):
        sizes = np.abs(rows[done:, column])
        if done < len(rows) and sizes.max() > 0.1 * np.abs(rows[done:]).max():
            pivot = rows[done + sizes.argmax()].copy()
            rows[done + sizes.argmax()] = rows[done]
            pivot /= pivot[column]
            rows -= np.outer(rows[:, column], pivot)
            rows[done], done = pivot, done + 1
    return np.where(np.abs(rows) > 1e-5, rows, 0.0)


def _formulas(
    rows: Floats, x: Floats, names: tuple[str, ...], straight: Callable[[], bool], exact: bool
) -> tuple[tuple[str, ...], bool]:
    """Write each gradient as a product of powers or a sum, and say if all have simple numbers."""
    formulas, all_simple = [], True
    tolerance, most = (1e-3, 4) if exact else (0.1, 1)
    for row in rows:
        used = np.flatnonzero(row)
        own = [names[j] for j in used]
        weights, is_sum = _tidied(row[used], tolerance, most)
        powers, is_product = (
            _tidied((row * x)[used], tolerance, most) if x[used].all() else (None, False)
        )
        # Such powers come of a value that is zero but for rounding, and say nothing.
        is_wild = powers is not None and np.abs(powers).max() > _POWERS * np.abs(powers).min()
        is_open = is_sum == is_product and (is_sum or exact)  # or else it is not shown
        if powers is None or is_wild or (straight() if is_open else is_sum):
            terms = [
                f"{'-' if w < 0 else '+'} {f'{abs(w):g} * ' * (abs(w) != 1)}{name}"
                for name, w in zip(own, weights.tolist(), strict=True)
            ]
        else:
            terms = [
                f"{'/' if p < 0 else '*'} {name}{f'^{abs(p):g}' * (abs(p) != 1)}"
                for name, p in zip(own, powers.tolist(), strict=True)
            ]
        formulas.append(" ".join(terms)[2:])
        all_simple &= is_sum or is_product
    return tuple(formulas), all_simple


def _tidied(numbers: Floats, tolerance: float, most: int) -> tuple[Floats, bool]:
    """Scale the first to 1, and tell if all are then near multiples of a half, up to `most`."""
    numbers = numbers / numbers[0]
    halves = np.round(2 * numbers) / 2
    if (
        np.all(np.abs(numbers - halves) <= tolerance * np.abs(halves))
        and np.abs(halves).max() <= most
    ):
        return halves, True
    return np.array([float(f"{number:.3g}") for number in numbers]), False
