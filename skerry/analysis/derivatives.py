"""The whole Jacobian of the residuals, as accurately as an analysis needs it."""

from collections.abc import Callable, Iterator

import numpy as np

from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy
from skerry.models.objectives.function_fit import FunctionFit
from skerry.models.problem import Problem

ACCURACY = Accuracy(1e-8)
_CHUNK = 1 << 22  # entries

Pause = Callable[[], None]
"""Called between pieces of long work, which it may end by raising."""


def jacobian(subject: Subject, pause: Pause) -> Floats | None:
    """Return (rows, parameters), on the linear scale, or None if that cannot be computed."""
    if isinstance(fit := subject.objective, Problem):
        matrix = sensitivities(fit, subject.x, pause)
    else:
        matrix = np.stack([_column(fit, subject, j) for j in range(len(subject.x))], axis=1)
    is_finite = matrix is not None and all(np.isfinite(rows).all() for _, rows in chunks(matrix))
    return matrix if is_finite else None


def sensitivities(problem: Problem, x: Floats, pause: Pause) -> Floats | None:
    """One too large to be stored by the search is built column by column, in single precision."""
    layout = problem.layout
    precision = np.float64 if layout.stored else np.float32
    matrix = np.zeros((layout.parts[-1].rows.stop, len(x)), precision, order="F")
    for number, part in enumerate(layout.parts):
        if (block := problem.jacobian(number, x, ACCURACY)) is None:
            return None
        if layout.stored:
            matrix[part.rows, part.parameters] = block.matrix
            continue
        for place, parameter in enumerate(part.parameters):
            pause()
            matrix[part.rows, parameter] = block.times(np.eye(1, len(part.parameters), place)[0])
    return matrix  # type: ignore[return-value]


def chunks(matrix: Floats, pause: Pause = lambda: None) -> Iterator[tuple[slice, Floats]]:
    """Yield a few rows at a time, in double precision."""
    size = max(1, _CHUNK // max(1, matrix.shape[1]))
    for first in range(0, len(matrix), size):
        pause()
        yield slice(first, first + size), np.asarray(matrix[first : first + size], np.float64)


def _column(fit: FunctionFit, subject: Subject, j: int) -> Floats:
    """Take second-order differences, with a step sized by its effect and not by the bounds."""
    x, lower, upper = subject.x, fit.box.lower[j], fit.box.upper[j]
    centre, longest = -subject.residuals, 1e-4 * (upper - lower)

    def change(step: float) -> Floats:
        if not lower <= x[j] + step <= upper:
            return np.full(len(centre), np.nan)
        return -subject.at(x + step * np.eye(1, len(x), j)[0]).residuals - centre

    def slope(step: float) -> Floats:
        ahead, behind = change(step), change(-step)
        if not np.isfinite(ahead).all():
            return (change(-2 * step) - 4 * behind) / (2 * step)
        if not np.isfinite(behind).all():
            return (4 * ahead - change(2 * step)) / (2 * step)
        return (ahead - behind) / (2 * step)

    step = min(6e-6 * abs(x[j]) or 1e-6 * longest, longest)
    for _ in range(8):
        column = slope(step)
        effect = step * float(np.linalg.norm(column)) / subject.signal
        if effect > 1e-4:  # curvature would show
            step *= max(1e-5 / effect, 1e-3)
        elif effect < 1e-8 and step < longest:  # rounding would show
            step = min(step * 1e-7 / max(effect, 1e-11), longest)
        else:
            break
    return column
