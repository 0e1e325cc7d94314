"""The rule by which a run with no limits stops itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite, sqrt

from skerry.islands.core.report import EpochReport
from skerry.islands.core.stored import stored
from skerry.islands.core.tolerances import CostTolerances

# The numbers in this rule are choices, which trade time against the risk of stopping early.
PATIENCE = 200  # generations without progress, where no Levenberg-Marquardt runs
FIRST_EXCHANGE = 2  # the epoch by which islands have been founded and have heard from each other


@stored(
    "record progress_generation summit progress_climb climbs independent agreeing reached",
    added="progress_work firsts direct earlier_work landmark",
    minimum="summit",
    progress_run="progress_climb",
    runs="climbs",
)
@dataclass
class Convergence:
    """Reached when more searching is unlikely to find a cost that is lower by enough to matter.

    That is so when a run of basin hopping has found a perfect fit, or several independent runs have
    ended on the lowest minimum, or many have failed to better it. The cheaper a run, the more are
    asked for. Where that minimum is seldom found without hops, and the stated noise does not vouch
    for it, the search must also have worked in vain for some time.
    """

    record: float | None = None  # the lowest cost, as it stood at the last progress that mattered
    progress_generation: int = 0
    minimum: float | None = None  # the same for the ends of runs
    landmark: float | None = None  # that minimum, when it last fell by enough to matter
    progress_run: int = 0
    runs: int = 0
    independent: int = 0
    agreeing: int = 0  # independent runs that ended on that minimum
    reached: bool = False
    progress_work: float = 0.0  # when the landmark was found
    firsts: int = 0  # first local searches after restarts
    direct: int = 0  # those that ended on the minimum
    earlier_work: float = 0.0  # under another objective

    def update(self, reports: Sequence[EpochReport]) -> None:
        """Take every island's report of the next epoch."""
        tolerances, generation = reports[0].tolerances, min(r.generations for r in reports)
        best = min(float(report.best.cost[0]) for report in reports)
        if isfinite(best) and tolerances.beats(best, self.record):
            self.record, self.progress_generation = best, generation
        earlier = self.minimum, self.landmark
        spent = sum(report.work for report in reports) - self.earlier_work
        for cost, independent in (run for report in reports for run in report.found.runs):
            self._count(cost, independent, tolerances)
        if self.minimum != earlier[0]:
            self.direct = 0
        if self.landmark != earlier[1]:
            self.progress_work = spent
        for cost in (cost for report in reports for cost in report.found.first_minima):
            self.firsts += 1
            self.direct += isfinite(cost) and not tolerances.beats(best, cost)
        if self.minimum is None:
            searching = any(isfinite(report.found.underway) for report in reports)
            stalled = generation - self.progress_generation
            self.reached = not searching and stalled >= max(PATIENCE, generation // 4)
        else:
            # A run that is under way and leads must first be finished.
            leading = any(
                tolerances.beats(report.found.underway, self.minimum) for report in reports
            )
            begun = self.runs + sum(isfinite(report.found.underway) for report in reports)
            exchanged = reports[0].epoch >= FIRST_EXCHANGE
            self.reached = (
                exchanged
                and not leading
                and self._confirmed(self.minimum, spent / begun, tolerances)
                and spent - self.progress_work
                >= self._wait(self.minimum, spent / begun, tolerances)
            )

    def _count(self, cost: float, independent: bool, tolerances: CostTolerances) -> None:
        self.runs += 1
        if not isfinite(cost):
            return
        if tolerances.beats(cost, self.minimum):
            self.minimum, self.agreeing = cost, 0
        assert self.minimum is not None
        if tolerances.far_below(self.minimum, self.landmark):
            self.landmark, self.progress_run = self.minimum, self.runs
        self.independent += independent
        self.agreeing += independent and not tolerances.beats(self.minimum, cost)

    def _wait(self, minimum: float, work_per_run: float, tolerances: CostTolerances) -> float:
        if (
            tolerances.is_perfect(minimum)
            or minimum <= tolerances.plausible < inf
            or not self.firsts
        ):
            return 0.0
        if tolerances.is_flat(minimum):  # runs agree on that whatever the model could do
            return 4 * tolerances.patience
        rugged = (1 - self.direct / self.firsts) ** 6
        doubtful = minimum > tolerances.plausible or self.agreeing < 4
        # A minimum that no two runs have found on their own is a sign of others that are as rare.
        runs = inf if self.agreeing < 2 else 64 if doubtful else 96 / self.agreeing
        return min(tolerances.patience * rugged * (4 if doubtful else 1), runs * work_per_run)

    def _confirmed(self, minimum: float, work_per_run: float, tolerances: CostTolerances) -> bool:
        if tolerances.is_perfect(minimum):
            return True
        care = min(8.0, max(1.0, sqrt(8.0 / work_per_run)))
        care *= 2 if minimum > tolerances.plausible else 1
        # Where runs often end elsewhere, there may be a better minimum that is rarely found.
        scatter = 1 - self.agreeing / max(self.independent, 1)
        if self.independent >= care and self.agreeing >= max(2, care * (0.5 + scatter)):
            return True
        return self.runs - self.progress_run >= max(12 * care, self.progress_run)
