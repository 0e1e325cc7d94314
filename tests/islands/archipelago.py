"""The least driver that can run islands: every epoch in step, with a lag of one."""

from skerry.islands.core.population import Population
from skerry.islands.core.settings import SearchSettings
from skerry.islands.epoch import run_epoch
from skerry.islands.policy.topology import sources


def evolve(objective, epochs, seed=1, starts=None, **table):
    """Return each island's last state and last report."""
    settings = SearchSettings(**{"islands": 1, "climb": {"method": "none"}, **table})
    count, topology = settings.islands, settings.migration.topology
    states, reports = [None] * count, []
    for epoch in range(epochs):
        steps = []
        for island, state in enumerate(states):
            senders = sources(topology, island, count, seed, epoch - 1) if epoch else ()
            arrivals = Population.join([reports[i].emigrants for i in senders]) if senders else None
            where = {"seed": seed, "island": island, "epoch": epoch}
            steps.append(run_epoch(objective, settings, state, arrivals, starts=starts, **where))
        states, reports = zip(*steps, strict=True)
    return states, reports
