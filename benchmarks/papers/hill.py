"""Hill curves, and the searches that fit one from the EADRM paper's start.

A curve is the row (emax, emin, ec50, slope), in the order of the paper's tables.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import least_squares

from skerry.islands.core.settings import SearchSettings
from skerry.islands.epoch import run_epoch
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.objective import Assessment, Status

NAMES = ("emax", "emin", "ec50", "slope")
DOSES = np.logspace(-4, 3, 8)
SIZES = ("initial_population", "population", "tournament_size")
_FAR = 1e12  # the paper has no bounds, and its search never gets this far


def response(curves: Floats) -> Floats:
    """The paper's equation 2.1 at each dose, for one curve or a row of each."""
    emax, emin, ec50, slope = curves.T[..., None]
    with np.errstate(all="ignore"):
        y: Floats = emax - (emax - emin) / (1 + (DOSES / ec50) ** slope)
    return y


def r_squared(curves: Floats, y: Floats) -> Floats:
    r2: Floats = 1 - np.sum((response(curves) - y) ** 2, axis=-1) / np.sum((y - y.mean()) ** 2)
    return r2


def start(y: Floats, ec50: float = np.sqrt(DOSES[0] * DOSES[-1])) -> Floats:
    """Section 2.2."""
    return np.array([y.max(), y.min(), ec50, 2.5])


@dataclass(frozen=True)
class _Misfit:
    """The cost 1 - R², which notes the best R² of each generation."""

    y: Floats
    box: Box
    fittest: list[float] = field(default_factory=list)

    def assess(self, x: Floats, cutoff: float = np.inf) -> Assessment:
        fitness = r_squared(x, self.y)
        self.fittest.append(np.nanmax(fitness))
        ok: Bools = np.isfinite(fitness)
        status = np.where(ok, Status.OK, Status.UNDEFINED)
        return Assessment(np.where(ok, 1 - fitness, np.inf), status, 0.0)


def evolve(
    y: Floats, first: Floats, sizes: dict[str, int], generations: int, seed: int
) -> tuple[Floats, Floats]:
    """Run `eadrm-paper`. Return its best curve, and the best R² by each generation from 0.

    The whole run is one epoch of one island, which evaluates a generation in one array.
    """
    lower = np.array([0, 0, 0, -_FAR])  # so only the slope gets a random sign, as in the paper
    misfit = _Misfit(y, Box(NAMES, lower, np.full(4, _FAR), np.zeros(4, dtype=bool), first))
    length = {"migration": {"interval": generations}, "stop": {"max_generations": generations}}
    settings = SearchSettings.model_validate({"preset": "eadrm-paper", "eadrm": sizes, **length})
    _, report = run_epoch(misfit, settings, None, None, seed=seed, island=0, epoch=0)
    return _rising(report.best.x[0]), np.maximum.accumulate(misfit.fittest)


def descend(y: Floats, first: Floats, method: str) -> Floats:
    """Run SciPy's least squares as it comes, but for the bound that keeps `trf`'s EC50 positive."""
    lower = [-np.inf, -np.inf, 0, -np.inf] if method == "trf" else -np.inf
    found = least_squares(lambda x: response(x) - y, first, method=method, bounds=(lower, np.inf))
    return _rising(found.x)


def _rising(curve: Floats) -> Floats:
    """Swapping the plateaus and the slope's sign gives the same curve. Put emax above emin."""
    return curve if curve[0] >= curve[1] else curve[[1, 0, 2, 3]] * [1, 1, 1, -1]
