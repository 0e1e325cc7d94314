"""The driver's end of the forwarders, on a simulated clock and with no Ray running."""

from concurrent.futures import Future
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from skerry.cluster.ray import forwarders
from skerry.cluster.ray.wire import FORWARDING, Submit


class Scene:
    """Forwarders answer each task in the exchange that brings it, unless they are silent."""

    def __init__(self, monkeypatch, workers):
        self.now, self.calls, self.answered, self.is_silent = 0.0, 0, [], False
        monkeypatch.setattr(forwarders, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(forwarders, "ray", ray := MagicMock())
        ray.remote().options().remote().exchange.remote = self._exchange
        self.forwarders = forwarders.Forwarders(
            FORWARDING, lambda _, ticket, __: self.answered.append(ticket), self.submit, lambda: 0
        )
        self.forwarders.prepare_for(workers)

    def submit(self, submit):
        if not self.forwarders.take(submit, "handle"):
            self.calls += 1
            self.answered.append(submit.ticket)

    def wait(self, seconds):
        self.now += seconds
        self.forwarders.attend()

    def _exchange(self, workers, bundle):
        self.calls += 1
        future = Future()
        if not self.is_silent:
            future.set_result([(each.worker, each.ticket, b"") for each in bundle])
        return SimpleNamespace(future=lambda: future)

    def run(self, workers, seconds, first_ticket=0):
        """Give each worker a task every second."""
        for number in range(workers * seconds):
            self.wait(1 / workers)
            self.submit(Submit(number % workers, first_ticket + number, b""))


@pytest.mark.parametrize("workers", [256, 1024, 4096])
def test_the_drivers_calls_do_not_grow_with_the_workers(monkeypatch, workers):
    scene = Scene(monkeypatch, workers)
    scene.run(workers, 10)
    most = FORWARDING.direct_calls + FORWARDING.forwarders / FORWARDING.period
    assert scene.calls <= 11 * most
    for _ in range(2):
        scene.wait(1)
    assert sorted(scene.answered) == list(range(10 * workers))


def test_few_workers_are_called_directly(monkeypatch):
    scene = Scene(monkeypatch, FORWARDING.above_workers)
    scene.run(500, 2)
    assert (scene.calls, scene.answered) == (1000, list(range(1000)))


def test_the_tasks_of_a_silent_forwarder_are_sent_again(monkeypatch):
    scene = Scene(monkeypatch, 256)
    scene.run(256, 1)
    scene.is_silent = True
    scene.run(256, 2, first_ticket=256)
    assert len(scene.answered) < 2 * 256
    scene.wait(forwarders.SILENT_SECONDS)
    assert sorted(scene.answered) == list(range(3 * 256))
