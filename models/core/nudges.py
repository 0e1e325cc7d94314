"""Sizes the steps of finite differences by their effect, so that units and bounds have no say."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box

_ROUNDS = 6
_LONGEST, _SHORTEST = 1e-4, 1e-4  # of the bounds' width, and of the usual step
_CURVED = 30.0  # an effect of this many nudges would show curvature

Changes = Callable[[Ints, Floats], tuple[Floats, Floats]]
"""Takes some parameters and a step for each. Returns the steps that it took, and a row for each
with the change in the residuals, which is NaN on failure."""


@dataclass(frozen=True)
class Nudging:
    """A step begins as a share of its parameter's value. That misleads where the value is next to
    zero, as an offset may be, or far from the origin that matters, as a date is. It is then resized
    until its *effect*, the relative change in the values that it moves, shows neither rounding nor
    curvature.
    """

    nudge: float  # the usual step, as a share of the value
    faint: float  # the least effect that outweighs rounding
    thorough: bool  # else only values that are small beside their linear bounds are in doubt

    def slopes(
        self, box: Box, x: Floats, changes: Changes, sizes: Callable[[], tuple[Floats, Floats]]
    ) -> Floats:
        """Return (parameters, residuals), with zeros where there is no derivative.

        `sizes` gives those of the simulated and the measured values, in the residuals' units.
        """
        usual, width = self.nudge * np.abs(x), box.upper - box.lower
        steps = np.where(usual > 1e-200, usual, 1e-3 * self.nudge * width)
        shortest = usual * (_SHORTEST if self.thorough else 1.0)
        longest = np.maximum(steps, _LONGEST * width)
        in_doubt = self.thorough | (~box.log & (np.abs(x) < 1e-3 * width))
        left = np.arange(len(x))
        taken, found = changes(left, steps)
        for _ in range(_ROUNDS):
            if not len(left := left[in_doubt[left]]):
                break
            factor = self._factors(found[left], taken[left] / steps[left], *sizes())
            # What is not even finite has left the region in which the model is defined.
            factor[np.isnan(factor)] = np.where(steps > usual, 1e-4, 1.0)[left[np.isnan(factor)]]
            with np.errstate(over="ignore"):
                wanted = np.clip(steps[left] * factor, shortest[left], longest[left])
            longest[left] = np.where(factor < 1, wanted, longest[left])
            is_new = (wanted > 2 * steps[left]) | (wanted < steps[left] / 2)
            if len(left := left[is_new]):
                steps[left] = wanted[is_new]
                taken[left], found[left] = changes(left, steps[left])
        with np.errstate(all="ignore"):
            found /= taken[:, None]
        found[~np.isfinite(found)] = 0.0
        return found

    def _factors(
        self, changes: Floats, stretch: Floats, simulated: Floats, measured: Floats
    ) -> Floats:
        """Say by what each step should be multiplied. It was taken `stretch` times as long."""
        with np.errstate(all="ignore"):
            moved, lengths = changes != 0, np.linalg.norm(changes, axis=1) / np.abs(stretch)
            beside_rounding = np.where(lengths == 0, 0.0, lengths / np.sqrt(moved @ simulated**2))
            effect = lengths / np.sqrt(moved @ np.maximum(simulated**2, measured**2))
            longer = np.where(beside_rounding < self.faint, 10 * self.faint / beside_rounding, 1.0)
            shorter = np.maximum(self.nudge / effect, 1e-8)
            factors = np.where(effect > _CURVED * self.nudge, shorter, np.minimum(longer, 1e8))
        return np.where(np.isfinite(lengths), factors, np.nan)
