"""The queue's decisions, with scripted answers in place of processes."""

import threading
from datetime import UTC, datetime
from queue import SimpleQueue

import pytest

from benchmarks.service_process import until
from skerry.service import fits, scheduler
from skerry.service.child import Failure
from skerry.service.root import open_root
from skerry.service.shares import Needs
from skerry.service.tickets import Ticket

CRASH = Failure("It crashed.", final=False)


@pytest.fixture
def root(tmp_path):
    with open_root(str(tmp_path)) as root:
        needs = Needs(cpus=1, worker_bytes=0, held_bytes=0)
        for id in ("b", "a"):
            now = datetime.now(UTC)
            root.run_folder(id).mkdir(parents=True)
            root.save(id, Ticket(format=1, kind="fit", digest="", needs=needs, submitted=now))
        yield root


@pytest.fixture
def answers(monkeypatch):
    """What the next stints will answer."""
    script = SimpleQueue()

    class Scripted:
        answer = staticmethod(script.get)
        send = interrupt = kill = close = lambda *_: None

    monkeypatch.setattr(scheduler, "Process", Scripted)
    monkeypatch.setattr(scheduler, "RETRY_SECONDS", 0)
    return script


@pytest.fixture
def queue(root, answers):
    queue = scheduler.Scheduler(root, None, lambda: 1, max_running=1)
    (thread := threading.Thread(target=queue.run)).start()
    yield queue
    queue.stop()
    answers.put(False)
    thread.join()


@pytest.mark.parametrize(
    ("script", "saves"),
    [
        ([Failure("It crashed.", final=True)], [0]),
        ([CRASH] * 3, [0] * 3),
        ([CRASH, False, False, CRASH, CRASH], [0] * 5),
        ([CRASH] * 6, [1, 1, 2, 3, 3, 3]),
    ],
)
def test_a_run_fails_on_bad_input_or_three_faults_with_nothing_saved_between(
    queue, answers, monkeypatch, script, saves
):
    counts = iter(saves)
    monkeypatch.setattr(fits, "saved", lambda store: next(counts, 0))
    for answer in [*script, True]:
        answers.put(answer)
    until(lambda: queue.counts() == (0, 0), 10)
    endings = [(run.id, run.state, run.error) for run in queue.statuses()]
    assert endings == [("b", "failed", "It crashed."), ("a", "finished", None)]


def test_a_cancellation_is_stored_before_the_run_has_stopped(root, queue):
    until(lambda: queue.status("b").state == "running")
    queue.cancel("b")
    assert queue.status("b").state == "running"
    assert root.tickets()["b"].state == "cancelled"
