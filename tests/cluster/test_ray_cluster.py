import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.service_process import descendants
from skerry.cluster.ray import wire
from skerry.models.core.errors import InputError
from tests.cluster.runs import (
    ROOT,
    Troubled,
    driver,
    fingerprint,
    is_alive,
    read_until,
    registered,
    run,
    run_in,
    small,
    wait_for,
)


def test_a_dead_actor_a_dead_node_a_new_node_and_a_dead_driver_change_nothing(nodes, tmp_path):
    folder, register = tmp_path / "run", tmp_path / "workers"
    register.mkdir()
    trouble = {"pause": 0.03, "register": str(register)}

    def go_on_until(condition):
        epoch = read_until(process, lambda line: condition())["epoch"]
        return read_until(process, lambda line: line["epoch"] > epoch + 2)

    with driver(
        folder, trouble, workers=None, address=nodes.address, checkpoint_epochs=2
    ) as process:
        go_on_until(lambda: len(set(registered(register).values())) == 3)
        os.kill(min(registered(register)), signal.SIGKILL)
        go_on_until(lambda: len(registered(register)) == 4)
        nodes.order("kill")
        read_until(process, lambda line: line["workers"] == 2)
        added = nodes.order("add")
        seen = go_on_until(lambda: added in registered(register).values())
    wait_for(lambda: not any(map(is_alive, registered(register))))

    newest = int(max(os.listdir(folder / "checkpoints")).removesuffix(".arrow").split("-")[1])
    settings = small(max_epochs=newest + 10)
    resumed = run_in(folder, settings, workers=3, address=nodes.address)
    assert resumed.resumed_from_epoch >= seen["checkpoint_epoch"] > 0
    assert fingerprint(resumed) == fingerprint(run(settings))


def test_a_run_gives_its_cpus_up_and_takes_them_back_and_a_full_cluster_is_reported(
    nodes, monkeypatch
):
    shares, notices = [3, 1, 0, 2], []

    def follow(progress):
        if not shares or progress.workers != shares[0]:
            return
        if shares[0] == 3:
            with monkeypatch.context() as patch:
                patch.setenv("SKERRY_WAIT_SECONDS", "1")
                with pytest.raises(InputError, match="no free CPU"):
                    run(small(), workers=None, address=nodes.address, on_notice=notices.append)
        shares.pop(0)
        if not shares:
            signal.raise_signal(signal.SIGTERM)

    outcome = run(
        small(max_seconds=180, max_epochs=10**6),
        Troubled(pause=0.01),
        workers=lambda: shares[0] if shares else 2,
        address=nodes.address,
        on_progress=follow,
    )
    assert outcome.stop_reason == "interrupted"
    assert "None of the cluster's 3 CPUs is free" in notices[0]
    expected = fingerprint(run(small(max_epochs=outcome.epochs)))
    assert fingerprint(outcome)["populations"] == expected["populations"]


def test_a_cluster_with_no_node_of_this_version_is_refused(nodes, monkeypatch):
    installed, notices = re.escape(wire.VERSION), []
    monkeypatch.setattr(wire, "VERSION", "99.0")
    with pytest.raises(InputError, match=f"has skerry {installed}. Install skerry 99.0"):
        run(small(2), workers=None, address=nodes.address, on_notice=notices.append)
    assert "only 2 of its 3 cores" in notices[0]


def test_forwarded_tasks_give_the_same_bits_when_a_forwarder_and_a_worker_die(
    nodes, monkeypatch, tmp_path
):
    plan = wire.Forwarding(above_workers=2, direct_calls=0.01, forwarders=1, period=0.02)
    monkeypatch.setattr(wire, "FORWARDING", plan)
    notices, reports = [], []

    def forwarders():
        for pid in descendants(nodes.process.pid):
            with suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_text().startswith("ray::Forwarder"):
                    yield pid

    def epochs(count):
        first = reports[-1].epoch
        while reports[-1].epoch < first + count:
            yield

    def mishaps():
        killed = set()
        for is_forwarder in (True, False):
            while not (new := set(forwarders()) - killed):
                yield
            yield from epochs(10)
            killed.add(pid := min(new if is_forwarder else registered(tmp_path)))
            os.kill(pid, signal.SIGKILL)
        yield from epochs(5)
        signal.raise_signal(signal.SIGTERM)

    def follow(progress):
        reports.append(progress)
        next(script, None)

    script = mishaps()
    options = {"address": nodes.address, "on_progress": follow, "on_notice": notices.append}
    objective = Troubled(pause=0.02, register=str(tmp_path))
    outcome = run(small(max_seconds=180, max_epochs=10**6), objective, workers=3, **options)
    assert outcome.stop_reason == "interrupted"
    assert [text[:13] for text in notices] == ["Lost a worker"]  # none for the forwarder
    expected = fingerprint(run(small(max_epochs=outcome.epochs)))
    assert fingerprint(outcome)["history"] == expected["history"]


def test_an_address_that_nobody_answers_is_reported():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"could not be joined.*refused"):
            run(small(), workers=None, address=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_the_callers_own_ray_is_used_and_left_running(nodes):
    program = f"""
import ray
from tests.cluster.runs import fingerprint, run, small, wait_for
ray.init({nodes.address!r})
free = []
on_progress = lambda progress: free.append(ray.available_resources().get("CPU", 0))
outcome = run(small(max_epochs=30), workers=3, on_progress=on_progress)
assert fingerprint(outcome) == fingerprint(run(small(max_epochs=30)))
assert min(free) < 3
wait_for(lambda: ray.available_resources().get("CPU") == 3)
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True, timeout=180)


@pytest.mark.parametrize(
    ("source", "fault"),
    [("__version__ = '0.1.0'", "has skerry 0.1.0."), ("import absent", "No module named 'absent'")],
)
def test_a_node_with_another_skerry_is_left_out_with_one_notice(nodes, tmp_path, source, fault):
    """This comes last, since Ray counts a killed node's CPU for a while."""
    (tmp_path / "skerry").mkdir()
    (tmp_path / "skerry/__init__.py").write_text(source)
    notices, since = [], []

    def follow(progress):
        if progress.workers == 3 and any("left out" in text for text in notices):
            since.append(progress.seconds)
            if since[-1] > since[0] + 3:  # in which a fourth actor would have come back
                signal.raise_signal(signal.SIGTERM)

    nodes.order(f"add {tmp_path}")
    try:
        options = {"address": nodes.address, "on_progress": follow, "on_notice": notices.append}
        settings = small(max_seconds=120, max_epochs=10**6)
        outcome = run(settings, Troubled(pause=0.01), workers=4, **options)
    finally:
        nodes.order("kill newest")
    assert (outcome.stop_reason, outcome.repeatable) == ("interrupted", True)
    (notice,) = (text for text in notices if "left out" in text)
    assert socket.gethostname() in notice
    assert fault in notice
    expected = fingerprint(run(small(max_epochs=outcome.epochs)))
    assert fingerprint(outcome)["populations"] == expected["populations"]
