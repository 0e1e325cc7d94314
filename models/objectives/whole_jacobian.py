"""The whole Jacobian of the residuals, as accurately as an analysis needs it."""

import numpy as np

from skerry.models.core.arrays import Floats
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
