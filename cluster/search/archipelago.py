"""Where each island stands, and which epochs may run. It knows no workers and no clock."""

from collections import defaultdict
from dataclasses import dataclass, replace

from skerry.cluster.search.job import SearchJob
from skerry.islands.core.population import Population
from skerry.islands.core.report import EpochReport
from skerry.islands.policy.topology import sources
from skerry.islands.state import IslandState

MANY = 64  # islands


def slack(islands: int) -> int:
    """Count the epochs, beyond the lag, by which an island may lead the slowest.

    Among many islands one is always late, and would hold up those that need nothing from it.
    With 2, 4,096 cores with two islands each are projected to be 92% busy, and with none 79%.
    """
    return 2 if islands > MANY else 0


@dataclass(frozen=True, eq=False)
class Saved:
    """Enough to go on from `epochs`: a snapshot of each island, and the migrants since then."""

    epochs: int
    snapshots: dict[int, tuple[int, IslandState]]  # by island: its finished epochs and its state
    emigrants: dict[int, dict[int, Population]]  # by epoch, then by island

    def outdated(self) -> "Saved":
        """Have every island begin again, and hear nothing that was sent before."""
        return Saved(
            self.epochs,
            {i: (e, replace(state, outdated=True)) for i, (e, state) in self.snapshots.items()},
            {e: {i: each[:0] for i, each in sent.items()} for e, sent in self.emigrants.items()},
        )


class Archipelago:
    """Epochs are pure, so a lost one is simply run again, from the island's last snapshot."""

    def __init__(self, job: SearchJob, saved: Saved | None, horizon: int | None) -> None:
        saved = saved or Saved(0, {}, {})
        self.epochs = saved.epochs  # how many every island has finished
        self.horizon = horizon  # no island runs this epoch or a later one
        self.islands = range(job.islands)
        self._job = job
        self._lag = job.settings.migration.lag
        self._snapshots: list[dict[int, IslandState | None]] = [
            dict([saved.snapshots.get(island, (0, None))]) for island in self.islands
        ]
        self.position = [max(snapshots) for snapshots in self._snapshots]  # each one's next epoch
        self._emigrants = defaultdict(dict, saved.emigrants)
        self._reports: dict[int, dict[int, EpochReport]] = defaultdict(dict)  # from `epochs` on
        self._awaiting_commit: list[int] = []
        self._awaiting_source: dict[tuple[int, int], list[int]] = defaultdict(list)
        self._ready: list[tuple[int, int]] = []
        for island in self.islands:
            self._consider(island)

    def take_ready(self) -> list[tuple[int, int]]:
        """Return each (island, epoch) that has become possible. A late result may outdate it."""
        ready, self._ready = self._ready, []
        return ready

    def has_snapshot(self, island: int) -> bool:
        """Say whether any worker could run the island's next epoch."""
        return self.position[island] in self._snapshots[island]

    def snapshot_age(self, island: int) -> int:
        return self.position[island] - max(self._snapshots[island])

    def state(self, island: int) -> IslandState | None:
        return self._snapshots[island].get(self.position[island])

    def arrivals(self, island: int, epoch: int) -> list[tuple[int, Population]]:
        """Return each source of an epoch's immigrants, with what it sent."""
        sent = epoch - self._lag
        return [(source, self._emigrants[sent][source]) for source in self._sources(island, epoch)]

    def record(self, report: EpochReport, state: IslandState | None) -> bool:
        """Take in a result, and say whether it moved its island on. The first result wins."""
        island, epoch = report.island, report.epoch
        if epoch < self.position[island] or self._beyond(epoch):
            return False
        if state is None and epoch + 1 == self.horizon:  # sent before the end was known
            return False
        self.position[island] = epoch + 1
        if state is not None:
            self._snapshots[island][epoch + 1] = state
        if epoch >= self.epochs and island not in self._reports[epoch]:
            self._reports[epoch][island] = report
            self._emigrants[epoch][island] = report.emigrants
        for other in (island, *self._awaiting_source.pop((island, epoch), ())):
            self._consider(other)
        return True

    def rewind(self, island: int) -> None:
        """Go back to the island's newest snapshot, because its later state is out of reach."""
        self.position[island] = max(self._snapshots[island])
        self._consider(island)

    def completed(self) -> list[EpochReport] | None:
        """Return the reports of the next epoch, if every island has finished it."""
        reports = self._reports[self.epochs]
        return [reports[i] for i in self.islands] if len(reports) == len(self.islands) else None

    def first_epoch(self, island: int) -> tuple[EpochReport, IslandState] | None:
        """Return the island's first report and state, while others have yet to send theirs."""
        state = None if self.epochs else self._snapshots[island].get(1)
        return (self._reports[0][island], state) if state else None

    def commit(self) -> None:
        """Count the completed epoch, and forget what no replay can need."""
        del self._reports[self.epochs]
        self.epochs += 1
        oldest = self.epochs
        for island, snapshots in enumerate(self._snapshots):
            base = self._base(island)
            oldest = min(oldest, base)
            for epoch in [epoch for epoch in snapshots if epoch < base]:
                del snapshots[epoch]
        for epoch in [epoch for epoch in self._emigrants if epoch < oldest - self._lag]:
            del self._emigrants[epoch]
        waiting, self._awaiting_commit = self._awaiting_commit, []
        for island in waiting:
            self._consider(island)

    def wind_up(self) -> None:
        """Drop the epochs that ran ahead, and replay any island that lacks a final snapshot."""
        self.horizon = self.epochs
        for pending in (self._reports, self._awaiting_source, self._awaiting_commit, self._ready):
            pending.clear()
        for island in self.islands:
            base = self._base(island)
            self._snapshots[island] = {base: self._snapshots[island][base]}
            self.rewind(island)

    def is_settled(self) -> bool:
        return all(self.epochs in snapshots for snapshots in self._snapshots)

    def reports_ahead(self) -> list[EpochReport]:
        """Return the reports of epochs that only some islands have finished."""
        return [report for reports in self._reports.values() for report in reports.values()]

    def reports_due(self) -> list[EpochReport]:
        """Return those of the first such epoch, which any search that goes on will complete."""
        return [report for _, report in sorted(self._reports[self.epochs].items())]

    def save(self) -> Saved:
        snapshots = {}
        for island in self.islands:
            base = self._base(island)
            if (state := self._snapshots[island][base]) is not None:
                snapshots[island] = (base, state)
        emigrants = {e: sent for e, sent in self._emigrants.items() if e < self.epochs}
        return Saved(self.epochs, snapshots, emigrants)

    def _base(self, island: int) -> int:
        return max(epoch for epoch in self._snapshots[island] if epoch <= self.epochs)

    def _beyond(self, epoch: int) -> bool:
        return self.horizon is not None and epoch >= self.horizon

    def _consider(self, island: int) -> None:
        epoch = self.position[island]
        if self._beyond(epoch):
            return
        if epoch > self.epochs + self._lag + slack(len(self.islands)):
            self._awaiting_commit.append(island)
            return
        sent = epoch - self._lag
        for source in self._sources(island, epoch):
            if source not in self._emigrants[sent]:
                self._awaiting_source[source, sent].append(island)
                return
        self._ready.append((island, epoch))

    def _sources(self, island: int, epoch: int) -> tuple[int, ...]:
        migration, sent = self._job.settings.migration, epoch - self._lag
        if sent < 0 or not migration.count:
            return ()
        return sources(migration.topology, island, len(self.islands), self._job.seed, sent)
