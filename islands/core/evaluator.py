"""The one way in which an island reaches its objective."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.core.stored import stored
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.objective import Assessment, Objective, Status


@stored("outcomes work")
@dataclass(frozen=True, eq=False)
class EvaluationCounts:
    """What an island has spent since the run began."""

    outcomes: Ints = field(default_factory=lambda: np.zeros(len(Status), dtype=np.int64))
    work: float = 0.0

    @property
    def evaluations(self) -> int:
        return int(self.outcomes.sum())

    def plus(self, batch: Assessment) -> "EvaluationCounts":
        outcomes = np.bincount(batch.status, minlength=len(Status))
        return EvaluationCounts(self.outcomes + outcomes, self.work + batch.work)


class Evaluator:
    """Evaluates candidates, counts them and remembers the best. It lasts for one epoch."""

    def __init__(
        self,
        objective: Objective,
        counts: EvaluationCounts | None = None,
        best: Population | None = None,
    ) -> None:
        self._exact = objective.assess
        self.assess: Callable[[Floats, float], Assessment] = objective.assess  # perhaps in haste
        self.repair: Callable[[Floats], Floats] = lambda x: x  # of founders and children
        self.box = objective.box
        self.counts = counts or EvaluationCounts()
        self.best = best or Population.of(self.box.nominal()[None], np.array([np.inf]))
        # Random draws fill the box, shrunk by this factor toward this point of the unit cube.
        self.spread, self.anchor = np.ones(len(self.box)), np.zeros(len(self.box))

    def evaluate(self, x: Floats) -> Residents:
        """Make founders from the rows of `x`, in order."""
        return self.survey(self.repair(x))

    def vary(self, parents: Residents, x: Floats, cutoff: float = np.inf) -> Residents:
        """Make a child at each row of `x`, which inherits all else from that row of `parents`.

        A cost above `cutoff` becomes infinite even if the objective worked it out, so the search
        does not depend on which candidates were dropped early.
        """
        return self.survey(self.repair(x), parents, cutoff)

    def survey(
        self, x: Floats, parents: Residents | None = None, cutoff: float = np.inf
    ) -> Residents:
        """Evaluate points as they are, but perhaps in haste."""
        batch = self.assess(x, cutoff)
        if batch.provisional:
            batch = self._confirmed(x, batch)
        return self._adopt(parents, x, batch, cutoff)

    def score(self, x: Floats, parents: Residents | None = None) -> Residents:
        """Evaluate points as they are, and as exactly and patiently as a result."""
        return self._adopt(parents, x, self._exact(x), np.inf)

    def _confirmed(self, x: Floats, batch: Assessment) -> Assessment:
        """Assess each in turn exactly, until the lowest cost is sure or is no new best."""
        costs, status, work = batch.costs.copy(), batch.status.copy(), batch.work
        bar = float(self.best.cost[0])
        for row in np.argsort(batch.costs, kind="stable"):
            if batch.costs[row] < bar:
                exact = self._exact(x[row : row + 1])
                costs[row], status[row], work = exact.costs[0], exact.status[0], work + exact.work
                bar = min(bar, costs[row])
        return Assessment(costs, status, work)

    def _adopt(
        self, parents: Residents | None, x: Floats, batch: Assessment, cutoff: float
    ) -> Residents:
        self.count(batch)
        parents = parents or Residents.of(x, np.full(len(x), np.inf))
        kept = np.isfinite(batch.costs) & (batch.costs <= cutoff)
        children = replace(parents, x=x, cost=np.where(kept, batch.costs, np.inf))
        self.remember(children)
        return children

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw points evenly from the box, each parameter on its own scale."""
        draws = rng.random((count, len(self.box)))
        return self.box.from_unit(self.spread * draws + (1 - self.spread) * self.anchor)

    def count(self, batch: Assessment) -> None:
        """Add evaluations to the counts."""
        self.counts = self.counts.plus(batch)

    def spend(self, work: float) -> None:
        """Add work that evaluated no candidate."""
        self.counts = replace(self.counts, work=self.counts.work + work)

    def remember(self, individuals: Residents) -> None:
        """Keep the best of `individuals` if it beats the best so far."""
        if individuals.cost.min() < self.best.cost[0]:
            self.best = individuals[individuals.cost.argmin(axis=0, keepdims=True)].plain()
