import errno
import json
import os
import shutil
import signal

import numpy as np
import pyarrow.parquet as pq
import pytest

from skerry.cluster.search import checkpoint, journal
from skerry.cluster.search.journal import read_history
from skerry.cluster.search.outcome import SearchFailed
from skerry.cluster.search.status import read_status
from skerry.cluster.storage.files import Folder
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.results.publishing import write_tables
from tests.cluster.runs import (
    Troubled,
    driver,
    fingerprint,
    last_line,
    read_until,
    rugged,
    run,
    run_in,
    small,
)


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(journal, "BLOCK_ROWS", 10)


@pytest.fixture(scope="module")
def unbroken():
    return fingerprint(run(small(max_epochs=8)))


def test_a_finished_run_is_extended_as_if_it_had_never_stopped(tmp_path, unbroken):
    run_in(tmp_path / "first", small(max_epochs=3))
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    outcome = run_in(moved, small(max_epochs=8))
    assert outcome.resumed_from_epoch == 3
    assert fingerprint(outcome) == unbroken
    write_tables(RunStore(moved), outcome, rugged().box.names)
    assert pq.read_table(moved / "history.parquet").equals(outcome.history)
    assert pq.read_table(moved / "migrations.parquet").equals(outcome.migrations)
    everyone = pq.read_table(moved / "population.parquet")
    assert json.loads(everyone.schema.metadata[b"parameters"]) == [f"p{i}" for i in range(20)]
    assert everyone["x"].to_pylist() == [row for p in outcome.populations for row in p.x.tolist()]
    status = read_status(RunStore(moved))
    assert (status["epoch"], status["cost"]) == (8, outcome.cost)


@pytest.mark.parametrize("limit", [8, 5])
def test_resuming_with_limits_that_are_met_evaluates_nothing(tmp_path, unbroken, limit):
    run_in(tmp_path, small(max_epochs=8))
    objective = Troubled()
    assert fingerprint(run_in(tmp_path, small(max_epochs=limit), objective)) == unbroken
    assert objective.calls == 0


def test_death_before_any_one_write_loses_only_the_work_since_a_checkpoint(tmp_path, unbroken):
    class Dying(RunStore):
        def write(self, name, data):
            self.writes += 1
            if self.writes > survived:
                raise Killed
            super().write(name, data)
            if name.startswith("checkpoints"):
                self.saved += 2

    for survived in range(10):
        store = Dying(tmp_path / str(survived))
        store.writes = store.saved = 0
        with pytest.raises(Killed):
            run(small(max_epochs=8), store=store, checkpoint_epochs=2)
        outcome = run_in(store.location, small(max_epochs=8))
        assert (outcome.resumed_from_epoch or 0) == store.saved
        assert fingerprint(outcome) == unbroken


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped"])
def test_a_torn_newest_checkpoint_falls_back_to_the_one_before(tmp_path, unbroken, damage):
    run_in(tmp_path, small(max_epochs=6), checkpoint_epochs=2)
    _, newest = sorted((tmp_path / "checkpoints").iterdir())
    data = bytearray(newest.read_bytes())
    data[len(data) // 2] ^= 1
    newest.write_bytes({"empty": b"", "cut": data[: len(data) // 2], "flipped": data}[damage])
    notices = []
    outcome = run_in(tmp_path, small(max_epochs=8), on_notice=notices.append)
    assert outcome.resumed_from_epoch == 4
    assert "damaged" in notices[0]
    assert fingerprint(outcome) == unbroken


def test_a_full_disk_spares_the_last_checkpoint_and_the_result(tmp_path, unbroken, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run_in(tmp_path, small(max_epochs=3))
    store, notices = RunStore(tmp_path), []
    with store.lock(), monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(SearchFailed, match="No space left") as info:
            run(small(max_epochs=8), store=store, checkpoint_epochs=1, on_notice=notices.append)
    assert fingerprint(info.value.outcome) == unbroken
    assert len(notices) == 1
    assert not list(tmp_path.rglob("*.partial"))
    outcome = run_in(tmp_path, small(max_epochs=8))
    assert outcome.resumed_from_epoch == 3
    assert fingerprint(outcome) == unbroken


def test_a_killed_driver_shows_as_killed_and_is_resumed_at_once(tmp_path):
    store = RunStore(tmp_path)
    with driver(tmp_path, {"pause": 0.005}, checkpoint_epochs=1) as process:
        read_until(process, lambda line: (line["checkpoint_epoch"] or 0) >= 3)
        assert read_status(store)["state"] == "running"
        assert len(read_history(store)) >= 4 * 3
        with pytest.raises(InputError, match=f"process {process.pid}"), store.lock():
            pass
    assert read_status(store)["state"] == "killed"
    settings = small(max_epochs=len(read_history(store)) // 4 + 3)
    outcome = run_in(tmp_path, settings)
    assert outcome.resumed_from_epoch >= 3
    assert fingerprint(outcome) == fingerprint(run(settings))


def test_sigterm_saves_every_finished_epoch(tmp_path):
    with driver(tmp_path, {"pause": 1e4, "quick": 60}) as process:
        read_until(process, lambda line: line["epoch"] >= 3)
        process.send_signal(signal.SIGTERM)
        end = last_line(process)
    status = read_status(RunStore(tmp_path))
    assert end["stop_reason"] == "interrupted"
    assert end["epoch"] == status["checkpoint_epoch"]


def test_start_values_survive_a_stop_before_the_first_epoch(tmp_path):
    def stop(progress):
        signal.raise_signal(signal.SIGTERM)

    starts, settings = np.full((1, 20), 1.01), small(max_epochs=2)
    assert run_in(tmp_path, settings, starts=starts, on_progress=stop).epochs == 0
    assert fingerprint(run_in(tmp_path, settings)) == fingerprint(run(settings, starts=starts))


def test_a_run_that_is_taken_over_stops_writing(tmp_path):
    def usurp(progress):
        lease = json.loads((tmp_path / ".lease").read_text()) | {"token": "another"}
        Folder(tmp_path).write(".lease", json.dumps(lease).encode())

    with pytest.raises(SearchFailed, match="taken over"):
        run_in(tmp_path, small(max_epochs=10**6), checkpoint_epochs=1, on_progress=usurp)
    assert not (tmp_path / "checkpoints").exists()


def test_another_search_or_format_is_refused_and_nothing_is_changed(tmp_path, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    run_in(tmp_path, small(max_epochs=2))
    before = contents()
    with pytest.raises(InputError, match="different seed"):
        run_in(tmp_path, small(max_epochs=4), seed=8)
    with pytest.raises(InputError, match=r"different search\.islands"):
        run_in(tmp_path, small(5, max_epochs=4))
    monkeypatch.setattr(checkpoint, "FORMAT", 2)
    with pytest.raises(InputError, match="format 1"):
        run_in(tmp_path, small(max_epochs=4))
    assert contents() == before
