"""The rule by which a run with no limits stops itself."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import inf, isfinite, sqrt
from typing import Any, Self

from skerry.islands.core.report import EpochReport
from skerry.islands.core.yardstick import Yardstick

PATIENCE = 200  # generations without progress, where no Levenberg-Marquardt climbs run
FIRST_EXCHANGE = 2  # the epoch by which islands have been founded and have heard from each other


@dataclass
class Convergence:
    """Reached when more searching is unlikely to find a cost that is lower by enough to matter.

    That is so when a climb has found a perfect fit, or several independent climbs have ended on
    the lowest summit, or many climbs have failed to better it. The cheaper a climb, the more of
    them are asked for. Where climbs seldom end on that summit without hops, and the stated noise
    does not vouch for it, the search must also have worked in vain for some time.
    """

    record: float | None = None  # the lowest cost, as it stood at the last progress that mattered
    progress_generation: int = 0
    summit: float | None = None  # the same for the ends of climbs
    progress_climb: int = 0
    climbs: int = 0
    independent: int = 0
    agreeing: int = 0  # independent climbs that ended on that summit
    reached: bool = False
    progress_work: float = 0.0  # when the summit was found
    firsts: int = 0  # first climbs of lives
    direct: int = 0  # those that ended on the summit
    earlier_work: float = 0.0  # under another objective

    def update(self, reports: Sequence[EpochReport]) -> None:
        """Take every island's report of the next epoch."""
        yardstick, generation = reports[0].yardstick, min(r.generations for r in reports)
        best = min(float(report.best.cost[0]) for report in reports)
        if isfinite(best) and yardstick.beats(best, self.record):
            self.record, self.progress_generation = best, generation
        earlier, spent = self.summit, sum(report.work for report in reports) - self.earlier_work
        for report in reports:
            for cost, fresh in zip(
                report.summits.tolist(), report.independent.tolist(), strict=True
            ):
                self._count(cost, fresh, yardstick)
        if self.summit != earlier:
            self.progress_work, self.direct = spent, 0
        for cost in (cost for report in reports for cost in report.first_climbs.tolist()):
            self.firsts += 1
            self.direct += isfinite(cost) and not yardstick.beats(best, cost)
        if self.summit is None:
            climbing = any(isfinite(report.climbing) for report in reports)
            stalled = generation - self.progress_generation
            self.reached = not climbing and stalled >= max(PATIENCE, generation // 4)
        else:
            # A climb that is under way and leads must first be finished.
            leading = any(yardstick.beats(report.climbing, self.summit) for report in reports)
            begun = self.climbs + sum(isfinite(report.climbing) for report in reports)
            exchanged = reports[0].epoch >= FIRST_EXCHANGE
            self.reached = (
                exchanged
                and not leading
                and self._confirmed(self.summit, spent / begun, yardstick)
                and spent - self.progress_work >= self._wait(self.summit, yardstick)
            )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(**saved)

    def _count(self, cost: float, independent: bool, yardstick: Yardstick) -> None:
        self.climbs += 1
        if not isfinite(cost):
            return
        if yardstick.beats(cost, self.summit):
            self.summit, self.progress_climb, self.agreeing = cost, self.climbs, 0
        assert self.summit is not None
        self.independent += independent
        self.agreeing += independent and not yardstick.beats(self.summit, cost)

    def _wait(self, summit: float, yardstick: Yardstick) -> float:
        if yardstick.is_perfect(summit) or summit <= yardstick.plausible < inf or not self.firsts:
            return 0.0
        rugged = (1 - self.direct / self.firsts) ** 6
        doubtful = summit > yardstick.plausible or self.agreeing < 4
        return yardstick.patience * rugged * (4 if doubtful else 1)

    def _confirmed(self, summit: float, work_per_climb: float, yardstick: Yardstick) -> bool:
        if yardstick.is_perfect(summit):
            return True
        care = min(8.0, max(1.0, sqrt(8.0 / work_per_climb)))
        care *= 2 if summit > yardstick.plausible else 1
        # Where climbs often end elsewhere, there may be a better summit that is rarely found.
        scatter = 1 - self.agreeing / max(self.independent, 1)
        if self.independent >= care and self.agreeing >= max(2, care * (0.5 + scatter)):
            return True
        return self.climbs - self.progress_climb >= max(12 * care, self.progress_climb)
