import os
import re
import shutil
import signal
import threading
from pathlib import Path

import pytest

from skerry.cluster.ray import scratch
from skerry.cluster.ray.private import check_version
from skerry.models.core.errors import InputError
from tests.cluster.runs import (
    Troubled,
    driver,
    fingerprint,
    is_alive,
    last_line,
    read_until,
    run,
    small,
    wait_for,
)


def descendants(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return [*children, *(lower for child in children for lower in descendants(child))]


def scratch_of(pids):
    commands = b" ".join(Path(f"/proc/{pid}/cmdline").read_bytes() for pid in pids).decode()
    return Path(re.search(rf"=([^=\0 ]*/{scratch.PREFIX}\w+)", commands)[1])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind_when_the_process_group_is_signalled(number, tmp_path):
    with driver(tmp_path, {"pause": 1e4, "quick": 60}, workers=1) as process:
        read_until(process, lambda line: line["epoch"] >= 2)
        started = descendants(process.pid)
        folder = scratch_of(started)
        scratch.sweep()
        assert folder.exists()
        os.killpg(process.pid, number)
        if number == signal.SIGINT:
            assert last_line(process)["stop_reason"] == "interrupted"
        else:
            wait_for(lambda: not any(map(is_alive, started)))
    assert not any(map(is_alive, started))
    assert not folder.exists()


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_an_embedded_ray_uses_loopback_only(tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-s", "0", "-e", calls, "-o", trace]
    with driver(tmp_path / "run", stop={"max_epochs": 3}, wrapper=strace, workers=2) as process:
        end = last_line(process)
    assert (end["stop_reason"], end["imported"]) == ("max_epochs", [])
    hosts = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]*)"', trace.read_text())
    assert hosts
    assert set(hosts) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr("skerry.cluster.search.run.TRIAL_SECONDS", 0.2)
    monkeypatch.setattr("skerry.cluster.pool.usable_cores", lambda: 2)


def test_a_long_run_moves_to_ray_without_a_trace(eager, tmp_path):
    def stop_once_moved(progress):
        epochs.setdefault(progress.workers, progress.epoch)
        if progress.epoch > epochs.get(2, progress.epoch) + 3:
            signal.raise_signal(signal.SIGINT)

    epochs = {}
    settings = small(max_epochs=10**6, max_seconds=180)
    outcome = run(settings, Troubled(pause=0.01), workers=None, on_progress=stop_once_moved)
    assert outcome.stop_reason == "interrupted"
    assert epochs[2] > 5  # it searched while Ray started
    expected = fingerprint(run(small(max_epochs=outcome.epochs)))
    assert fingerprint(outcome)["populations"] == expected["populations"]


def test_a_problem_that_cannot_travel_stays_in_process_or_is_refused(eager):
    def stop(text):
        notices.append(text)
        signal.raise_signal(signal.SIGINT)

    objective, notices = Troubled(pause=0.01), []
    objective.lock = threading.Lock()
    run(small(max_epochs=10**6), objective, workers=None, on_notice=stop)
    assert "stays in this process" in notices[0]
    with pytest.raises(InputError, match="cannot be sent to workers"):
        run(small(), objective, workers=1)


@pytest.mark.parametrize("version", ["2.9.3", "2.53.0", "2.62.0", "3.0.0.dev0"])
def test_a_ray_that_the_patches_do_not_suit_is_not_started(version):
    with pytest.raises(RuntimeError, match=rf"this is {version}\. .*--address"):
        check_version(version)
