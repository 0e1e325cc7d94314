"""Which differences in cost matter."""

from dataclasses import dataclass
from math import inf, sqrt

from skerry.models.core.least_squares import as_least_squares
from skerry.models.core.objective import Objective


@dataclass(frozen=True)
class CostTolerances:
    """Tolerances are relative to a sum of squared residuals."""

    agreement: float = 1e-4  # two minima this close are equally good
    precision: float = 1e-6  # the best minimum is refined until a few steps gain less
    exact: float = 0.0  # a cost this low cannot be told from a perfect fit
    plausible: float = inf  # a cost above this is more than the stated noise explains
    # A negative log-likelihood has no natural zero. This stands in for its size.
    typical: float | None = None
    patience: float = 0.0  # the work that a rugged problem is given to yield a better minimum
    floor: float = 0.0  # a smaller cost has the margin of this one
    resolution: float = 0.0  # a smaller gain changes no conclusion: 1 in the log-likelihood
    flat: tuple[float, float] = (inf, inf)  # the costs of fits that explain no more than a constant

    @classmethod
    def of(cls, objective: Objective) -> "CostTolerances":
        """Judge by statistics where there are residuals.

        Cost / measurements is the noise's variance, and moving every parameter by its standard
        error costs that much for each. So a gain of a small share of it, per parameter, moves
        them by a small share of their errors. Few parameters are cheap to pin down further.
        """
        if (problem := as_least_squares(objective)) is None:
            return cls()
        count, variance = len(problem.box), 1 / problem.layout.measurements
        agreement = variance * max(0.05, count * min(0.05, 4e-4 * count))
        precision = variance * count * min(0.02, 2e-6 * count * (1 + count / 125))
        precision = min(precision, 2e-3)  # where parameters are nearly as many as measurements
        typical = problem.layout.measurements / 2 if problem.is_likelihood else None
        # Such networks can fit far below the stated noise, at minima that no data could rank.
        floor = 0.05 / variance if problem.balances and problem.plausible_cost < inf else 0.0
        return cls(
            agreement=max(agreement, 1e-5),
            precision=precision,
            exact=problem.exact_cost,
            plausible=problem.plausible_cost,
            typical=typical,
            patience=min(200.0, count**2 / 10),
            floor=floor,
            resolution=2 * variance,
            flat=problem.flat_costs,
        )

    @property
    def squares_per_cost(self) -> float:
        return 1.0 if self.typical is None else 2.0

    def yardstick(self, squares: float) -> float:
        """Return what a search's gains are judged against, given its sum of squared residuals.

        A likelihood's are absolute, so a poor fit must not excuse large ones in proportion.
        """
        return squares if self.typical is None else min(squares, sqrt(2 * self.typical * squares))

    def is_perfect(self, cost: float) -> bool:
        return self.typical is None and cost <= self.exact

    def is_flat(self, cost: float) -> bool:
        return self.flat[0] <= cost <= self.flat[1]

    def margin(self, cost: float) -> float:
        """Return how far another cost may be from this one and still agree with it."""
        if self.typical is None:
            return self.agreement * max(abs(cost), self.floor) + self.exact
        return self.agreement * self.typical + 1e-5 * abs(cost)

    def far_below(self, cost: float, other: float | None) -> bool:
        """Tell whether a cost beats another by more than the `resolution`."""
        size = abs(cost) if self.typical is None else self.typical
        return other is None or (self.beats(cost, other) and cost + self.resolution * size < other)

    def beats(self, cost: float, other: float | None) -> bool:
        """Tell whether a cost is below another, if there is one, by enough to matter."""
        return other is None or cost + self.margin(cost) < other
