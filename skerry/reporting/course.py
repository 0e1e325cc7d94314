"""The course of a search: each island's best cost, and what its immigrants did for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from skerry.cluster.search.tally import STALL_TOLERANCE
from skerry.console.wording import count
from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.reporting.charts import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    Axis,
    Chart,
    Legend,
    Mark,
    frame,
    spaced,
)

MOST_ISLANDS, MOST_EPOCHS = 64, 500  # that are drawn
_EPOCHS = Axis("epochs finished", whole=True)


@dataclass(frozen=True, eq=False)
class Course:
    history: pa.Table
    migrations: pa.Table

    @cached_property
    def costs(self) -> Floats:
        """(epochs, islands): the best so far; NaN where the history lacks the row."""
        epoch, island = (self.history[name].to_numpy() for name in ("epoch", "island"))
        costs = np.full((epoch.max(initial=-1) + 1, island.max(initial=-1) + 1), np.nan)
        costs[epoch, island] = self.history["best_cost"].to_numpy()
        return costs

    @cached_property
    def migrants(self) -> dict[str, NDArray[Any]]:
        """The log's columns, with the destination's best `before` and `after` the epoch."""
        found = {n: self.migrations[n].to_numpy() for n in self.migrations.column_names}
        found = {n: v[found["epoch"] < len(self.costs)] for n, v in found.items()}
        epoch, island = found["epoch"], found["destination"]
        earlier = np.where(epoch > 0, self.costs[epoch - 1, island], np.inf)
        return found | {"before": earlier, "after": self.costs[epoch, island]}

    @cached_property
    def helped(self) -> Bools:
        """Which migrants joined an island, with a lower cost than any that it had seen."""
        migrants = self.migrants
        return np.asarray(_beats(migrants["cost"], migrants["before"]) & migrants["accepted"])

    @cached_property
    def led_on(self) -> Bools:
        """Which of those were followed, on that island and in that epoch, by the run's best yet."""
        epoch, after = self.migrants["epoch"].astype(np.int64), self.migrants["after"]
        best = np.fmin.reduce(self.costs, axis=1, initial=np.inf)
        return np.asarray(self.helped & (after == best[epoch]) & _beats(after, best[epoch - 1]))

    def convergence_chart(self, is_likelihood: bool) -> Chart:
        """A likelihood has no natural zero, so it is shown as the distance from its best."""
        costs, migrants = np.where(np.isfinite(self.costs), self.costs, np.nan), self.migrants
        lowest = np.fmin.reduce(costs, axis=None, initial=np.inf)
        floor = lowest if is_likelihood and np.isfinite(lowest) else 0.0
        costs = costs - floor
        y = Axis.spanning("best cost", costs.ravel(), 10)
        if is_likelihood:
            y = Axis(f"cost above the best, {lowest:.6g}", True, 0.01)
        epochs, total = spaced(len(costs), MOST_EPOCHS), costs.shape[1]
        x, legend = (epochs + 1).astype(np.float64), []
        if total <= len(COLOURS):
            marks = [Mark("line", COLOURS[i], x, costs[epochs, i]) for i in range(total)]
            marks += [Mark("points", m.colour, m.x, m.y) for m in marks if len(x) == 1]
            legend = [(f"island {i}", COLOURS[i]) for i in range(total)]
        else:
            islands = np.argsort(costs[-1])[spaced(total, MOST_ISLANDS)]
            marks = [
                Mark("faint" if len(x) > 1 else "points", BLUE, x, costs[epochs, i])
                for i in islands
            ]
            marks.append(Mark("line", INK, x, np.fmin.reduce(costs[epochs], axis=1)))
            legend = [
                (f"{len(islands):,} of " * (len(islands) < total) + f"{total:,} islands", BLUE),
                ("best of all", INK),
            ]
        if len(helped := np.flatnonzero(self.helped)):
            helped = helped[spaced(len(helped), MOST_EPOCHS)]
            arrival = migrants["epoch"][helped].astype(np.float64), migrants["cost"][helped] - floor
            marks.append(Mark("points", INK if total <= len(COLOURS) else ORANGE, *arrival))
            legend.append(("migrants that helped", marks[-1].colour))
        subtitle = ""
        if np.isfinite(lowest):
            # Differences that are mere rounding must not fill the chart.
            reach = [0, 1] if is_likelihood else [0.99 * lowest, 1.01 * lowest]
            marks.append(frame([1, max(x[-1], 2)], reach))
            subtitle = f"best cost {lowest:.6g}, reached on\n{self._outcome(float(lowest))}"
        return Chart("Convergence by island", _EPOCHS, y, marks, subtitle, tuple(legend))

    def _outcome(self, lowest: float) -> str:
        """Say who reached the best cost, since their lines may lie on one another."""
        reached = ~_beats(np.full(self.costs.shape, lowest), self.costs) & ~np.isnan(self.costs)
        islands, total = int(reached[-1].sum()), self.costs.shape[1]
        epoch = int(reached.sum(axis=1).argmax()) + 1
        return f"{islands:,} of {count(total, 'island')} by epoch {epoch:,}"

    def migration_chart(self) -> Chart:
        epoch, total = self.migrants["epoch"].astype(np.int64), len(self.costs)
        kept = spaced(total, MOST_EPOCHS)
        x = (kept + 1).astype(np.float64)
        legend: Legend = (("arrived", GREY), ("joined", BLUE), ("helped", ORANGE))
        weights = (None, self.migrants["accepted"], self.helped)
        marks = [
            Mark("line", colour, x, np.bincount(epoch, w, total).cumsum(dtype=np.float64)[kept])
            for (_, colour), w in zip(legend, weights, strict=True)
        ]
        y = Axis("migrants so far", len(epoch) > 100, 1.0 if len(epoch) > 100 else 0.0)
        return Chart("Migration", _EPOCHS, y, marks, legend=legend)

    def routes(self) -> tuple[Ints, Ints]:
        """Return pairs of source and destination, and how many arrived, joined and helped."""
        migrants, islands = self.migrants, self.costs.shape[1]
        keys = migrants["source"].astype(np.int64) * islands + migrants["destination"]
        present, route = np.unique(keys, return_inverse=True)
        counts = [np.bincount(route, w) for w in (None, migrants["accepted"], self.helped)]
        return np.array(np.divmod(present, islands)), np.array(counts, np.int64)


def _beats(cost: Floats, other: Floats) -> Bools:
    return np.asarray(cost + STALL_TOLERANCE * np.abs(cost) < other)
