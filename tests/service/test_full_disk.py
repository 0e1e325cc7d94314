"""A service on a disk that really fills: a small one in memory, in a namespace of its own."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import skerry
from benchmarks.service_process import Service, until
from tests.service.test_root import STORED

BRIEF = {"seed": 1, "islands": 2, "max_epochs": 2}
ENDLESS = {"seed": 1, "islands": 2, "max_epochs": 10**6, "checkpoint_epochs": 1}


@pytest.fixture
def disk(tmp_path):
    (place := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=8m disk "$0" && echo mounted && read -r end'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, place]
    if not shutil.which("unshare"):
        pytest.skip("unshare is not installed")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a file system in a namespace")
        yield Path(f"/proc/{holder.pid}/root{place}")


@pytest.fixture
def served(disk, tmp_path):
    limits = ("--cpus", 1, "--max-running", 1)  # so that no run passes a slow one
    service = Service(tmp_path, *limits, environment={"TMPDIR": str(disk)})
    service.root = disk / "root"
    with service:
        yield service


def fill(disk, leave=0):
    with open(disk / "filler", "ab", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(4096))
        file.truncate(file.tell() - leave)


def free(disk):
    os.unlink(disk / "filler")


def waits(run):
    status = run.status()
    assert not status.has_ended, status.error
    return status.state == "queued" and "waits for space" in (status.error or "")


def send_large_nonsense(service):
    """The service keeps an upload of this size in a temporary file."""
    files = [("files", ("problem.toml", bytes(2**21)))]
    headers = {"Authorization": f"Bearer {service.token}"}
    options = {"headers": headers, "trust_env": False, "timeout": 60}
    return httpx.put(f"{service.url}/runs/large", files=files, **options).status_code


def test_runs_wait_for_space_and_then_end_as_if_nothing_had_happened(served, disk, problem):
    client = served.client()
    assert send_large_nonsense(served) == 400
    long = client.submit(problem, **ENDLESS)
    brief = [client.submit(problem, **BRIEF | {"seed": seed}) for seed in range(2)]
    until(lambda: long.status().checkpoint_epoch)
    until(lambda: fill(disk) or waits(long), 30)
    assert all(map(waits, brief))
    with pytest.raises(skerry.ServiceError, match="disk is full"):
        client.submit(problem)
    assert send_large_nonsense(served) == 507
    stopped_at = long.status().epoch

    free(disk)
    until(lambda: long.status().checkpoint_epoch > stopped_at + 2)
    long.cancel()
    with pytest.raises(skerry.RunError, match="cancelled") as raised:
        long.result()
    ours = raised.value.result
    calm = skerry.fit(problem, workers=0, **BRIEF | {"max_epochs": ours.epochs})
    assert ours.history.drop_columns("seconds") == calm.history.drop_columns("seconds")
    for seed, run in enumerate(brief):
        local = skerry.fit(problem, workers=0, **BRIEF | {"seed": seed})
        assert run.result(60).parameters == local.parameters


def test_a_run_waits_while_there_is_room_for_some_of_its_files(served, disk, problem):
    client = served.client()
    (run := client.submit(problem, **BRIEF)).wait(60)
    needed = sum(path.stat().st_size for path in (served.root / "runs" / run.id).rglob("*"))
    fill(disk, leave=needed * 3 // 4)
    run = client.submit(problem, **BRIEF)
    until(lambda: waits(run), 60)
    free(disk)
    assert run.result(60).epochs == 2


def test_runs_can_be_collected_cancelled_and_deleted_also_after_a_restart(
    served, disk, problem, tmp_path, monkeypatch
):
    client = served.client()
    expected = (done := client.submit(problem, **BRIEF)).result(60)
    first, second = (client.submit(problem, **ENDLESS) for _ in range(2))
    until(lambda: first.status().checkpoint_epoch)
    fill(disk)
    assert done.result().parameters == expected.parameters
    assert [run.cancel().state for run in (second, first)] == ["cancelled"] * 2

    served.kill()
    fill(disk)
    served.start()
    assert [status.state for status in client.runs()] == ["finished", "cancelled", "cancelled"]
    with monkeypatch.context() as patch:  # as when the client shares the service's disk
        patch.setattr(tempfile, "tempdir", str(disk))
        done.fetch(tmp_path / "copy")
    assert skerry.Result.load(tmp_path / "copy").parameters == expected.parameters
    second.resume()
    until(lambda: waits(second))

    done.delete()
    free(disk)
    until(lambda: second.status().checkpoint_epoch)
    entry = served.root / "runs" / second.id
    assert json.loads((entry / "ticket.json").read_text())["state"] == "queued"
    assert sorted(os.listdir(entry)) == ["run", "ticket.json"]
    until((served.root / ".lease").exists)


@pytest.mark.parametrize("kind", ["screen", "analysis"])
def test_screens_and_analyses_wait_too(served, disk, kind):
    served.kill()
    shutil.copytree(STORED / f"runs/queued-{kind}", served.root / "runs/mine")
    fill(disk)
    served.start()
    run = served.client().attach("mine")
    until(lambda: waits(run))
    with served.children_suspended():  # so that the disk fills after the run has begun
        free(disk)
        until(lambda: run.status().state == "running")
        fill(disk)
    until(lambda: fill(disk) or waits(run))
    free(disk)
    assert run.wait(120).state == "finished"


def test_a_run_that_is_cancelled_with_no_room_for_a_result_gives_its_checkpoints(
    served, disk, problem
):
    run = served.client().submit(problem, **ENDLESS)
    until(lambda: run.status().checkpoint_epoch)
    first = run.cancel().epoch  # its result.json stays as it is now
    run.resume()
    later = until(lambda: (saved := run.status().checkpoint_epoch) > first + 2 and saved)
    until(lambda: fill(disk) or waits(run), 30)
    run.cancel()
    with pytest.raises(skerry.RunError) as raised:
        run.result()
    assert raised.value.result.epochs >= later
    assert f"{raised.value.result.epochs:,} epochs" in run.summary()
