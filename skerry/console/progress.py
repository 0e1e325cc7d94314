"""Show a running search on standard error: live on a terminal, as sparse lines in a log."""

import math
from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from skerry.cluster.search.outcome import Progress
from skerry.console.terminal import Display
from skerry.console.wording import count, duration
from skerry.models.core.arrays import Floats

if TYPE_CHECKING:
    from rich.live import Live

_ISLAND_ROWS = 4
_BARS = "▁▂▃▄▅▆▇█"


class SearchDisplay(Display):
    """Adds the recent rate, and each island's cost."""

    def __init__(self, live: "Live | None" = None) -> None:
        super().__init__(live)
        self._counts: deque[tuple[float, int]] = deque(maxlen=20)  # seconds and evaluations

    def __call__(self, progress: Progress) -> None:
        # Evaluations are counted as epochs end, so the rate is taken between such moments.
        seconds, evaluations = self._counts[-1] if self._counts else (0, -1)
        if progress.evaluations > evaluations and (
            len(self._counts) < 2 or progress.seconds >= seconds + 0.5
        ):
            self._counts.append((progress.seconds, progress.evaluations))
        super().__call__(progress)

    def area(self, progress: Progress, width: int) -> str:
        rows = island_rows(progress.island_costs, width)
        return "\n".join([_headline(progress, self._rate()), *rows])

    def line(self, progress: Progress) -> str:
        text = f"{_headline(progress, self._rate())} | {_spread(progress.island_costs)}"
        return text if progress.epoch or progress.seconds >= 2 else ""

    def _rate(self) -> float:
        """Evaluations per second, lately."""
        (then, before), (now, after) = self._counts[0], self._counts[-1]
        return (after - before) / (now - then) if now > then else after / max(now, 1e-3)


def _headline(progress: Progress, rate: float) -> str:
    parts = [
        duration(progress.seconds),
        f"epoch {progress.epoch:,}",
        f"best cost {progress.cost:.7g}" if progress.cost < math.inf else "no cost yet",
    ]
    if rate:
        parts.append(f"{rate:,.0f} evaluations/s")
    if progress.workers:
        parts.append(count(progress.workers, "Ray worker"))
    return " | ".join(parts)


def island_rows(costs: Floats, width: int) -> list[str]:
    """Lay the islands out in a few rows: as figures while they fit, and then as bars."""
    cells = [f"{island:>3}: {_figure(cost, 5):<11}" for island, cost in enumerate(costs)]
    per_row = max(1, width // 16)
    if len(cells) <= per_row * _ISLAND_ROWS:
        rows = ["".join(cells[i : i + per_row]).rstrip() for i in range(0, len(cells), per_row)]
        return ["Best cost of each island", *rows]
    group = math.ceil(len(costs) / (width * _ISLAND_ROWS))
    best = np.minimum.reduceat(costs, np.arange(0, len(costs), group))
    # Heights are ranks, since costs span many decades.
    heights = np.searchsorted(np.sort(best), best) * len(_BARS) // len(best)
    bars = "".join(_BARS[h] if c < math.inf else " " for h, c in zip(heights, best, strict=True))
    legend = f"{_spread(costs)} | {count(group, 'island')} a bar, lower is better"
    return [legend, *(bars[i : i + width] for i in range(0, len(bars), width))]


def _spread(costs: Floats) -> str:
    if len(costs) <= 8:
        return "islands " + " ".join(_figure(cost, 4) for cost in costs)
    ordered = np.sort(costs)
    median, worst = _figure(ordered[len(costs) // 2], 4), _figure(ordered[-1], 4)
    return f"{len(costs):,} islands: median {median}, worst {worst}"


def _figure(cost: float, digits: int) -> str:
    """An island has no cost until it ends an epoch in which a candidate succeeded."""
    return f"{cost:.{digits}g}" if cost < math.inf else "-"
