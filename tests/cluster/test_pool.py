"""The pool's choices, with a stand-in for Ray that does as each test says."""

import threading
import time
from contextlib import closing

import pytest

from skerry.cluster.batches import BatchJob, BatchMap
from skerry.cluster.pool import FIRST_WORKERS, Pool
from skerry.cluster.workers.executor import Broken, Done, Joined, Leaving, Notice
from skerry.cluster.workers.local import WORKER


@pytest.fixture
def rays(monkeypatch):
    """The executors that pools have started, on a machine of four cores."""
    started = []

    class StandIn:
        def __init__(self, launch, events):
            self.sizes, self.say = [launch.workers], events.put
            self.resize = self.sizes.append
            started.append(self)

        def close(self):
            self.say(Broken("hung up"))

    monkeypatch.setattr("skerry.cluster.pool.RayExecutor", StandIn)
    monkeypatch.setattr("skerry.cluster.pool.usable_cores", lambda: 4)
    return started


def pool_of(workers=None, address=None, **options):
    return closing(Pool(BatchJob(bytes.upper), workers, address, **options))


def prove_long(pool):
    assert [event.worker for event in pool.poll(0)] == [WORKER]
    pool.is_long = True
    return pool.poll(0)


@pytest.mark.parametrize(
    ("workers", "address", "useful", "tasks", "size"),
    [(3, None, 2, 99, 3), (8, None, 99, 2, 2), (None, "head:1", 500, 999, 500)],
)
def test_the_size_follows_the_request_and_the_work(rays, workers, address, useful, tasks, size):
    with pool_of(workers, address, useful=useful) as pool:
        pool.tasks_left = tasks
        pool.poll(0)
    assert rays[0].sizes == [size]


def test_a_cluster_is_asked_for_more_as_its_workers_join(rays):
    with pool_of(address="head:1") as pool:
        pool.poll(0)
        rays[0].say(Joined(1, ""))
        assert pool.poll(0) + pool.poll(0) == [Joined(1, "")]
    assert rays[0].sizes == [FIRST_WORKERS, FIRST_WORKERS + 2]


def test_this_process_works_until_the_first_actor_joins(rays):
    with pool_of() as pool:
        assert prove_long(pool) == []
        for worker in (1, 2):
            rays[0].say(Joined(worker, ""))
        rays[0].say(Broken("the head died"))
        assert pool.poll(0) == [
            Joined(1, ""),
            Leaving(WORKER),
            Joined(2, ""),
            Broken("the head died"),
        ]
    assert rays[0].sizes == [4]


def test_work_stays_here_if_ray_cannot_start(rays):
    with pool_of() as pool:
        prove_long(pool)
        rays[0].say(Broken("No room.", refused=True))
        rays[0].say(Joined(1, ""))
        assert pool.poll(0) == [Notice("The work stays in this process, on one core. No room.")]
        assert pool.poll(0) == []
        pool.submit(WORKER, 7, [b"a"])
        (done,) = pool.poll(60)
    assert isinstance(done, Done)
    assert (done.ticket, done.results, len(rays)) == (7, [b"A"], 1)


def test_work_for_one_core_starts_no_ray_and_says_that_cores_are_idle(rays):
    with pool_of(useful=1) as pool:
        (notice,) = prove_long(pool)
    assert "only 1 of its 4 cores" in notice.text
    assert not rays


def test_a_share_is_followed_once_it_is_more_than_this_process(rays):
    share = 1
    with pool_of(lambda: share, start_here=True) as pool:
        prove_long(pool)
        assert not rays
        for share in (3, 3, 0, 2):  # noqa: B007
            pool.poll(0)
    assert rays[0].sizes == [3, 0, 2]


def test_a_batch_that_is_abandoned_does_not_run_on():
    began, ended = threading.Event(), threading.Event()

    def endless(batch):
        try:
            began.set()
            while True:
                time.sleep(0.01)
        finally:
            ended.set()

    with closing(BatchMap(endless, bytes, 0, None, print).run([0])) as rounds:
        next(rounds)
        assert began.wait(60)
    assert ended.is_set()
