"""Levenberg-Marquardt under a pull to the iterate's anchor, which is never weakened."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from skerry.islands.local.gauss_newton import BreakdownError, linearise
from skerry.islands.local.levenberg_marquardt import Point, Region, bounded_move
from skerry.islands.local.stages import Iterate, StagedLM
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy

_ACCURACY = Accuracy(1e-7, reweighted=True, looser=100)


@dataclass(frozen=True)
class AnchoredLM(StagedLM):
    strength: float = 0.0  # the squared residuals that a squared unit of distance is worth

    def remainder(self, iterate: Iterate) -> tuple[Floats, float]:
        """Return the undamped step that is left, in the unit cube, and its promised gain."""
        unit, layout, box = iterate.unit, self.objective.layout, self.evaluator.box
        none, x = np.zeros(len(unit)), self.position(unit)
        residuals = self.objective.residuals(x, _ACCURACY)
        with suppress(BreakdownError):
            model = linearise(layout, box, self.team, x, _ACCURACY)
            if np.isfinite(residuals.cost):
                region = self._region(iterate, Point(unit, residuals), none)
                slope = model.pull(residuals.values) + self.strength * (unit - region.anchor)
                if found := bounded_move(unit, slope, self.strength, model, region):
                    move, curved, _ = found
                    return move, -float(move @ (2 * slope + curved + self.strength * move))
        return none, 0.0

    def _region(self, iterate: Iterate, point: Point, pull: Floats) -> Region:
        assert iterate.anchor is not None
        none = np.zeros(len(pull))
        return Region(none, none + 1.0, none, self.strength, iterate.anchor)
