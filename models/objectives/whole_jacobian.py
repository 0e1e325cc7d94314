"""The whole Jacobian of the residuals, as accurately as an analysis needs it."""

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy
from skerry.models.core.threads import Threads
from skerry.models.objectives.calibration import Pause
from skerry.models.objectives.derivatives import Derivatives

ACCURACY = Accuracy(1e-8)


def assembled(derivatives: Derivatives, x: Floats, pause: Pause, threads: int) -> Floats | None:
    """Join the parts. A matrix that a search only applies is held in single precision."""
    precision = np.float64 if derivatives.layout.stored else np.float32
    derivatives = derivatives.by_columns()
    parts = derivatives.layout.parts
    matrix: Floats = np.zeros((parts[-1].rows.stop, len(x)), precision, order="F")
    with Threads(threads, pause) as pool:
        for number, part in enumerate(parts):
            if not derivatives.write(number, x, ACCURACY, matrix[part.rows], pool):
                return None
    return matrix
