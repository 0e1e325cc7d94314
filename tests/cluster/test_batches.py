import os
import signal
import time
from functools import partial

import numpy as np
import pytest

import skerry
from skerry.cluster import batches
from skerry.cluster.batches import BatchesFailed, BatchMap


def work(folder, fatal, pause, batch):
    """Log the attempt, and return the batch with this process's id. One attempt is fatal."""
    with open(log := folder / batch.decode(), "a") as file:
        file.write("x")
    if batch == fatal and log.read_text() == "x":
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(pause)
    return b"%s %d" % (batch, os.getpid())


def mapping(function, workers=None, address=None, notify=print):
    return BatchMap(function, lambda number: b"%d" % number, workers, address, notify)


def test_a_dead_worker_of_a_cluster_costs_only_its_batch(nodes, tmp_path):
    notices = []
    job = mapping(partial(work, tmp_path, b"3", 0), address=nodes.address, notify=notices.append)
    done = [(number, result.split()[0]) for some in job.run(range(6)) for number, result in some]
    assert sorted(done) == [(number, b"%d" % number) for number in range(6)]
    assert [len((tmp_path / str(n)).read_text()) for n in range(6)] == [1, 1, 1, 2, 1, 1]
    assert sum("A worker was lost" in text for text in notices) == 1


def test_long_work_goes_on_here_while_ray_starts_and_then_moves(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "TRIAL_SECONDS", 0.2)
    monkeypatch.setattr("skerry.cluster.pool.usable_cores", lambda: 2)
    here = []
    for some in mapping(partial(work, tmp_path, None, 0.05)).run(range(4000)):
        here += [int(result.split()[1]) == os.getpid() for _, result in some]
        if here[-20:] == [False] * 20:
            break
    assert here[:10] == [True] * 10
    assert here[-20:] == [False] * 20


def test_an_error_ends_the_work_and_names_its_batch():
    with pytest.raises(BatchesFailed, match="Batch 0 raised ZeroDivisionError"):
        list(mapping(lambda batch: 1 / int(batch), workers=0).run(range(3)))


def test_chains_on_a_cluster_equal_those_of_this_process(nodes):
    t, options = np.arange(5.0), {"seed": 1, "islands": 1, "max_epochs": 1, "workers": 0}
    fit = partial(skerry.curve_fit, lambda t, a: a * t, t, t, bounds=(0, 2), sigma=0.1, **options)
    there = skerry.sample(fit(), draws=240, chains=2, address=nodes.address)
    assert there == skerry.sample(fit(), draws=240, chains=2, workers=0)
