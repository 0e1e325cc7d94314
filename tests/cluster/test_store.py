import json
import secrets
import shutil
import threading
import time
from contextlib import suppress
from functools import partial

import pytest

from benchmarks.s3_mock import S3Mock
from skerry.cluster.search.status import read_status
from skerry.cluster.storage import lease
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from tests.cluster.runs import fingerprint, run, run_in, small


@pytest.fixture(scope="module")
def s3():
    with S3Mock() as mock:
        yield mock


@pytest.fixture(params=["folder", "file URI", "S3"])
def location(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "SETTLE_SECONDS", 0.05)
    if request.param == "S3":
        return request.getfixturevalue("s3").uri(secrets.token_hex(4))
    return tmp_path / "my run" if request.param == "folder" else (tmp_path / "run").as_uri()


def lease_elsewhere(store, age):
    holder = {"token": "t", "host": "node7", "machine": "other", "pid": 1, "birth": "1"}
    store.write(lease.LEASE, json.dumps(holder | {"renewed": time.time() - age}).encode())


def test_files_are_read_back_as_written(location):
    store = RunStore(location)
    assert store.is_empty()
    assert not store.exists("a/b.gz")
    with pytest.raises(FileNotFoundError):
        store.read("a/b.gz")
    store.write("a/b.gz", b"old")
    store.write("a/b.gz", b"new")
    assert RunStore(location).read("a/b.gz") == b"new"
    assert store.exists("a/b.gz")
    assert not store.is_empty()


@pytest.mark.parametrize("newer", [b"a longer text", b"x", b"", b"text"])
def test_an_object_that_is_replaced_in_the_middle_of_a_read_comes_back_whole(s3, newer):
    store = RunStore(s3.uri("replaced"))
    store.write("file", b"some")
    s3.before_next("GET", "replaced/file", lambda: s3.put("replaced/file", newer))
    assert store.read("file") == newer


def test_an_object_that_is_removed_in_the_middle_of_a_read_is_not_found(s3):
    store = RunStore(s3.uri("removed"))
    store.write("file", b"some")
    s3.before_next("GET", "removed/file", lambda: s3.delete("removed/file"))
    with pytest.raises(FileNotFoundError):
        store.read("file")


def test_a_lease_that_is_renewed_while_it_is_read_is_still_held(s3, monkeypatch):
    monkeypatch.setattr(lease, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 3600)
    store, name = RunStore(s3.uri("renewed")), f"renewed/{lease.LEASE}"
    with store.lock():
        for use in (lambda: store.write("mine", b"") is None, store.is_locked):
            longer = store.read(lease.LEASE).replace(b":", b": ")
            s3.before_next("GET", name, partial(s3.put, name, longer))
            assert use()


def test_a_streamed_file_appears_whole_or_not_at_all(location):
    store = RunStore(location)
    with store.writer("large") as file:
        file.write(b"whole")
    with suppress(ZeroDivisionError), store.writer("large") as file:
        file.write(b"half")
        raise ZeroDivisionError
    with store.reader("large") as file:
        file.seek(1)
        assert file.read() == b"hole"


def test_a_run_has_one_writer_at_a_time(location):
    first, second = RunStore(location), RunStore(location)
    with first.lock():
        assert first.is_empty()
        with pytest.raises(InputError, match="is being written by"), second.lock():
            pass
        first.write("still mine", b"")
    assert first.names() == ["still mine"]
    with second.lock():
        assert first.is_locked()
    assert not first.is_locked()


def test_a_run_is_resumed_from_any_location(location):
    run_in(location, small(max_epochs=2))
    outcome = run_in(location, small(max_epochs=4))
    assert outcome.resumed_from_epoch == 2
    assert fingerprint(outcome) == fingerprint(run(small(max_epochs=4)))
    assert read_status(RunStore(location))["checkpoint_epoch"] == 4


@pytest.mark.parametrize("age", [0, 3600, -3600])
def test_a_dead_nodes_lock_expires_whatever_its_clock_said(location, monkeypatch, age):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.3)
    store = RunStore(location)
    lease_elsewhere(store, age)
    with store.lock():
        store.write("mine", b"1")
    assert store.names() == ["mine"]


def test_a_live_nodes_lock_is_respected(location):
    store = RunStore(location)
    lease_elsewhere(store, 0)
    renewal = threading.Timer(0.3, lease_elsewhere, (store, 0))
    renewal.start()
    with pytest.raises(InputError, match="process 1 on node7"), store.lock():
        pass
    renewal.join()


def test_a_writer_that_lost_its_lock_writes_nothing_more(location):
    store = RunStore(location)
    with store.lock():
        lease_elsewhere(RunStore(location), 0)
        with pytest.raises(lease.LockLost):
            store.write("late", b"")
    assert not store.exists("late")
    assert json.loads(store.read(lease.LEASE))["host"] == "node7"


def test_a_location_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"), RunStore(tmp_path / "file").lock():
        pass
    with pytest.raises(InputError, match="cannot be opened"):
        RunStore("nonesuch://run")
    with pytest.raises(InputError, match="no search has run"):
        read_status(RunStore(tmp_path))


def test_a_copy_of_a_live_run_can_be_locked(tmp_path):
    with RunStore(tmp_path / "run").lock():
        copy = RunStore(shutil.copytree(tmp_path / "run", tmp_path / "copy"))
        with copy.lock():
            copy.write("mine", b"")
    assert copy.names() == ["mine"]
