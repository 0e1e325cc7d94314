"""Gives candidates the reference state of another, so that they stay viable as orders vary."""

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import splu

from skerry.models.core.arrays import Floats
from skerry.models.objectives.steady.strains import Strains

_ROUNDS = 3  # one is exact for power laws with logarithmic rate constants, unless it meets a bound
_EDGE = 0.01  # of the unit cube: a parameter this near a bound has no room to make up for others


class Rebalancing:
    """Changes mainly the parameters of least `pull`, until the reference's rates are as at `x`."""

    def __init__(self, strains: Strains, x: Floats, states: Floats, pull: Floats) -> None:
        self._strains, self._states, self._box = strains, states, strains.misfit.study.box
        own = strains.of_reference(x, states)
        rates = own.values[: strains.fluxes]
        self._running = running = np.flatnonzero(np.isfinite(rates) & (np.abs(rates) > 1e-200))
        self._rates = rates[running]
        slopes = (
            diags_array(1 / self._rates)
            @ own.by_parameters[running]
            @ diags_array(self._box.slope(x))
        )
        unit = self._box.to_unit(x)
        pull = np.where((unit > _EDGE) & (unit < 1 - _EDGE), pull, 10 * pull.max())
        self._spread = diags_array(pull**-2.0) @ slopes.T
        self._factors = splu((slopes @ self._spread + 1e-9 * eye_array(len(running))).tocsc())

    def __call__(self, x: Floats) -> Floats:
        for _ in range(_ROUNDS):
            with np.errstate(all="ignore"):
                misses = np.log(
                    self._strains.rates(x, self._states)[:, self._running] / self._rates
                )
            misses = np.nan_to_num(misses, posinf=0.0, neginf=0.0)
            steps = [self._spread @ self._factors.solve(row) for row in misses]
            x = self._box.from_unit(self._box.to_unit(x) - np.array(steps).reshape(x.shape))
        return x
