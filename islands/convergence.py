"""The rule by which a run with no limits stops itself."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any, Self

from skerry.islands.report import EpochReport

PATIENCE = 20  # epochs
TOLERANCE = 1e-6  # the least relative gain that counts as progress


@dataclass
class Convergence:
    """Reached when the best cost of all islands has stalled."""

    record: float | None = None  # the best cost at the last progress; None until one is finite
    stalled: int = 0  # epochs since then

    def update(self, reports: Sequence[EpochReport]) -> None:
        """Take every island's report of the next epoch."""
        best = min(float(report.best.cost[0]) for report in reports)
        if isfinite(best) and (self.record is None or self.record - best > TOLERANCE * abs(best)):
            self.record, self.stalled = best, 0
        else:
            self.stalled += 1

    @property
    def reached(self) -> bool:
        return self.stalled >= PATIENCE

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(**saved)
