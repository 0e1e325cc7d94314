"""A search without a coordinator, for benchmarks that stop it by rules of their own."""

from skerry.cluster.search.archipelago import Archipelago
from skerry.cluster.search.job import SearchJob
from skerry.islands.core.population import Population
from skerry.islands.epoch import run_epoch
from skerry.islands.plan import resolve


def epochs(objective, settings, seed, run=run_epoch):
    """Yield all islands' reports of each epoch, without end. They are those of a real fit."""
    job = SearchJob(objective, resolve(settings, objective), seed)
    archipelago = Archipelago(job, None, None)
    while True:
        for island in archipelago.islands:
            epoch, state = archipelago.position[island], archipelago.state(island)
            arrivals = [migrants for _, migrants in archipelago.arrivals(island, epoch)]
            immigrants = Population.join(arrivals) if arrivals else None
            state, report = run(
                objective, job.settings, state, immigrants, seed=seed, island=island, epoch=epoch
            )
            archipelago.record(report, state)
        yield archipelago.completed()
        archipelago.commit()
