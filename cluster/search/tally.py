"""The totals of the epochs that every island has finished, and the rules that stop a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from skerry.islands.core.minima import LocalMinimum, lowest_distinct
from skerry.islands.core.report import EpochReport
from skerry.islands.core.settings import StopSettings
from skerry.islands.core.stored import stored
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.policy.convergence import Convergence
from skerry.models.core.objective import Status

STALL_TOLERANCE = 1e-6  # a smaller relative gain is no progress
# When to give up on a problem without one finite cost: many tries, or fewer but slow ones.
HOPELESS_EVALUATIONS = 50_000
HOPELESS_SLOW_EVALUATIONS, HOPELESS_WORK = 2_000, 120.0
FIRST_CHECK = 4  # epochs


@stored(
    "epochs x cost island_costs generations evaluations outcomes work progress_epoch "
    "progress_cost seconds platforms convergence",
    added="own_summits summits landmark landmark_epoch tightening",
    own_minima="own_summits",
    minima="summits",
)
@dataclass
class RunTotals:
    """All but `seconds` and `platforms` depend on the seed alone."""

    epochs: int = 0
    x: list[float] | None = None
    cost: float = math.inf
    island_costs: list[float] = field(default_factory=list)
    generations: int = 0  # of the island that has had the fewest
    evaluations: int = 0
    outcomes: list[int] = field(default_factory=lambda: [0] * len(Status))
    work: float = 0.0
    progress_epoch: int = 0  # when the cost last fell by more than the tolerance, and to what
    progress_cost: float = math.inf
    seconds: float = 0.0
    platforms: list[str] = field(default_factory=list)
    convergence: Convergence = field(default_factory=Convergence)
    own_minima: list[float] = field(default_factory=list)  # each island's best independent one
    minima: list[LocalMinimum] = field(default_factory=list)  # the lowest that differ
    landmark: list[float] | None = None  # `x` as it stood at the last progress that mattered
    landmark_epoch: int = 0
    tightening: int = 0  # how often the objective has given way to a more exact one

    def add(self, reports: Sequence[EpochReport], widths: ArrayLike = math.inf) -> None:
        """Count an epoch, given each island's report in island order, and the bounds' widths."""
        self.epochs += 1
        self.island_costs = [float(report.best.cost[0]) for report in reports]
        leader = int(np.argmin(self.island_costs))
        if self.island_costs[leader] < self.cost:
            self.x, self.cost = reports[leader].best.x[0].tolist(), self.island_costs[leader]
        if self.cost + STALL_TOLERANCE * abs(self.cost) < self.progress_cost:
            self.progress_epoch, self.progress_cost = self.epochs, self.cost
        self.generations = int(min(report.generations for report in reports))
        self.evaluations = int(sum(report.evaluations for report in reports))
        self.outcomes = np.sum([report.outcomes for report in reports], axis=0).tolist()
        self.work = float(sum(report.work for report in reports))
        record = self.convergence.record
        self.convergence.update(reports)
        if self.convergence.record != record:
            self.landmark, self.landmark_epoch = self.x, self.epochs
        if ends := [end for report in reports for end in report.found.ends]:
            self.minima = lowest_distinct(self.minima + ends, widths=widths)
        known = self.own_minima or [math.inf] * len(reports)
        self.own_minima = [
            min([earlier, *(cost for cost, independent in report.found.runs if independent)])
            for report, earlier in zip(reports, known, strict=True)
        ]

    def afresh(self, cost: float, tightening: int) -> Self:
        """Keep what was spent, and forget what was learnt under an objective that has changed."""
        return replace(
            self,
            cost=cost,
            island_costs=[cost] * len(self.island_costs),
            progress_epoch=self.epochs,
            progress_cost=cost,
            convergence=Convergence(earlier_work=self.work),
            own_minima=[],
            minima=[],
            landmark=None,
            landmark_epoch=self.epochs,
            tightening=tightening,
        )

    def agreeing_islands(self, cost: float, tolerances: CostTolerances) -> int | None:
        """Count the islands that reached this cost without immigrants. None if none has tried."""
        minima = [minimum for minimum in self.own_minima if minimum < math.inf]
        return sum(not tolerances.beats(cost, minimum) for minimum in minima) if minima else None

    def stop_reason(self, stop: StopSettings) -> str | None:
        """Say why the run should stop now, if it should."""
        limits = {
            "target": (stop.target, -self.cost, -1),
            "max_epochs": (stop.max_epochs, self.epochs, 1),
            "max_generations": (stop.max_generations, self.generations, 1),
            "max_evaluations": (stop.max_evaluations, self.evaluations, 1),
            "stall": (stop.stall_epochs, self.epochs - self.progress_epoch, 1),
            "max_seconds": (stop.max_seconds, self.seconds, 1),
        }
        met = {
            name: value >= sign * limit
            for name, (limit, value, sign) in limits.items()
            if limit is not None
        }
        converged = self.convergence.reached and self.x is not None
        if stop.require == "all" and len(met) > 1:
            if converged and met.get("target") is False:  # a target may be out of reach
                met = {"converged": True} | {k: v for k, v in met.items() if k != "target"}
            return "+".join(met) if all(met.values()) else None
        if converged and met.keys() <= {"target", "max_seconds"}:
            met["converged"] = True
        return next((name for name in met if met[name]), None)

    def has_settled(self) -> bool:
        """Say whether the best cost is worth checking before the end: it has stood for long.

        Unless the search has converged, that is asked only when the number of epochs has doubled.
        """
        has_doubled = self.epochs >= FIRST_CHECK and self.epochs.bit_count() == 1
        return self.convergence.reached or (has_doubled and 2 * self.landmark_epoch <= self.epochs)

    def is_hopeless(self) -> bool:
        """Say whether every candidate has failed, after a fair number of them."""
        slow = self.evaluations >= HOPELESS_SLOW_EVALUATIONS and self.work >= HOPELESS_WORK
        return self.x is None and (slow or self.evaluations >= HOPELESS_EVALUATIONS)

    def failures(self) -> dict[Status, int]:
        counts = zip(Status, self.outcomes, strict=True)
        return {status: count for status, count in counts if count and status > Status.REJECTED}
