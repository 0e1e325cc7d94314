"""Finds out which kinetic orders a model can do without.

A search shrinks the orders with an L1 penalty, prunes those that reach zero and refits the rest.
Candidates with different numbers of orders then compete on the Bayesian information criterion.
"""

from dataclasses import dataclass, replace

import numpy as np

from skerry.islands.local.levenberg_marquardt import Region
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Accuracy, LeastSquares, Residuals, as_least_squares
from skerry.models.core.objective import Assessment, Objective

NEGLIGIBLE = 1e-3
"""A kinetic order smaller than this is pruned, even where the data have no noise."""

_TYPICAL, _SMALL = 0.5, 0.05  # sizes of kinetic orders


@dataclass(frozen=True)
class Priced:
    """The same objective, assessed as cost * n ^ (price * orders in use / n) for n measurements.

    At a price of 1 that ranks candidates as BIC does when the noise is unknown. A likelihood
    gains the like term, price * orders in use * log(n) / 2.
    """

    objective: LeastSquares
    price: float

    @property
    def box(self) -> Box:
        return self.objective.box

    def assess(self, x: Floats, cutoff: float = np.inf) -> Assessment:
        return self._priced(x, self.objective.assess(x, cutoff))

    def survey(self, x: Floats, cutoff: float) -> Assessment:
        return self._priced(x, self.objective.survey(x, cutoff))

    def residuals_of_each(self, x: Floats, accuracy: Accuracy, cutoff: float) -> list[Residuals]:
        return [
            replace(plain, assessment=self._priced(row[None], plain.assessment))
            for row, plain in zip(
                x, self.objective.residuals_of_each(x, accuracy, cutoff), strict=True
            )
        ]

    def _priced(self, x: Floats, plain: Assessment) -> Assessment:
        if not self.price:
            return plain
        count = self.objective.layout.measurements
        used = np.count_nonzero(x[:, self.objective.kinetic_orders], axis=1)
        if self.objective.is_likelihood:
            return replace(plain, costs=plain.costs + self.price * used * np.log(count) / 2)
        factor = count ** (self.price * used / count)
        return replace(plain, costs=(plain.costs + self.objective.exact_cost) * factor)


def priced(objective: Objective, sparsity: float) -> Objective:
    """Return the objective on which the candidates of a search compete."""
    problem = as_least_squares(objective)
    return Priced(problem, sparsity) if problem and sparsity else objective


class Orders:
    """The kinetic orders among a box's parameters, in the unit cube."""

    def __init__(self, box: Box, chosen: Bools) -> None:
        self._chosen, self._width = chosen, box.upper - box.lower
        self._zero = np.where(chosen, -box.lower / self._width, np.nan)

    def are_zero(self, unit: Floats) -> Bools:
        return np.asarray(unit == self._zero)

    def penalised(self, unit: Floats, pull: Floats, price: float, reweighted: bool) -> Region:
        """Keep each order on its side of zero, or for one at zero, the side that the data want.

        An order of typical size pays `price`. Reweighting makes any order pay about that, which
        frees the large ones from the L1 penalty's bias and finishes off the small ones.
        """
        order = (unit - self._zero) * self._width
        side = np.where(self._chosen, np.sign(np.where(order == 0, -pull, order)), 0.0)
        size = np.abs(order) + _SMALL if reweighted else _TYPICAL
        slope = np.where(self._chosen, side * self._width * price / size, 0.0)
        return Region(
            np.where(side > 0, self._zero, 0.0), np.where(side < 0, self._zero, 1.0), slope
        )

    def pruned(self, unit: Floats) -> Floats:
        return np.where(np.abs(unit - self._zero) * self._width < NEGLIGIBLE, self._zero, unit)
