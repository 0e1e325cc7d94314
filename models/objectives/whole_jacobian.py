"""The whole Jacobian of the residuals, as accurately as an analysis needs it."""

from collections.abc import Callable

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Accuracy, LeastSquares
from skerry.models.objectives.calibration import Pause

ACCURACY = Accuracy(1e-8)


def assembled(problem: LeastSquares, x: Floats, pause: Pause) -> Floats | None:
    """Join the parts. One that a search only applies is built by columns, in single precision."""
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


def differenced(
    residuals: Callable[[Floats], Floats], box: Box, x: Floats, signal: float
) -> Floats:
    """Take second-order differences, with steps sized by their effect and not by the bounds.

    `signal` is the length of the change in the residuals that a relative change of 1 would make.
    """
    return np.stack([_column(residuals, box, x, signal, j) for j in range(len(x))], axis=1)


def _column(
    residuals: Callable[[Floats], Floats], box: Box, x: Floats, signal: float, j: int
) -> Floats:
    lower, upper = box.lower[j], box.upper[j]
    centre, longest = residuals(x), 1e-4 * (upper - lower)

    def change(step: float) -> Floats:
        if not lower <= x[j] + step <= upper:
            return np.full(len(centre), np.nan)
        return residuals(x + step * np.eye(1, len(x), j)[0]) - centre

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
        effect = step * float(np.linalg.norm(column)) / signal
        if effect > 1e-4:  # curvature would show
            step *= max(1e-5 / effect, 1e-3)
        elif effect < 1e-8 and step < longest:  # rounding would show
            step = min(step * 1e-7 / max(effect, 1e-11), longest)
        else:
            break
    return column
