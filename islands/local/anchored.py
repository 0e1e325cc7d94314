"""Levenberg-Marquardt under a pull to the iterate's anchor, which is never weakened."""

from dataclasses import dataclass

import numpy as np

from skerry.islands.local.levenberg_marquardt import Point, Region
from skerry.islands.local.stages import Iterate, StagedLM
from skerry.models.core.arrays import Floats


@dataclass(frozen=True)
class AnchoredLM(StagedLM):
    strength: float = 0.0  # the squared residuals that a squared unit of distance is worth

    def _region(self, iterate: Iterate, point: Point, pull: Floats) -> Region:
        assert iterate.anchor is not None
        none = np.zeros(len(pull))
        return Region(none, none + 1.0, none, self.strength, iterate.anchor)
