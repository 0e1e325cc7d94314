"""A root that skerry 0.1.0 left when it was killed, as it is and with files damaged."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import skerry
from benchmarks.service_process import Service
from skerry.service.root import open_root

STORED = Path(__file__).parent / "stored/root-0.1.0"
KINDS = {
    "finished": "fit",
    "finished-screen": "screen",
    "finished-analysis": "analysis",
    "killed": "fit",
    "cancelled": "fit",
    "queued": "fit",
    "queued-screen": "screen",
    "queued-analysis": "analysis",
}
SEARCH = {"islands": 2, "algorithm": "mga", "settings": {"mga": {"population": 8}}, "max_epochs": 2}


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(STORED, tmp_path / "root")


@contextmanager
def serving(root):
    with Service(root.parent, "--cpus", 1) as service, service.client() as client:
        yield client


def stored(id, name):
    return json.loads((STORED / "runs" / id / "run" / name).read_text())


def check_results(client):
    fit = client.attach("finished").result(0)
    assert fit.parameters == stored("finished", "result.json")["parameters"]
    curves = client.attach("finished-screen").result(0)
    assert curves == pq.read_table(STORED / "runs/finished-screen/run/curves.parquet")
    found = client.attach("finished-analysis").result(0)
    assert found.fit == stored("finished-analysis", "uncertainty.json")["fit"]

    resumed = client.attach("killed").result(120)
    assert (resumed.resumed_from_epoch, resumed.epochs, resumed.repeatable) == (18, 40, False)
    assert client.attach("queued").result(120).epochs == 2
    again = client.attach("queued-screen").result(120)
    assert again["ec50"].to_pylist() == pytest.approx(curves["ec50"].to_pylist(), rel=0.02)
    assert client.attach("queued-analysis").result(120).fit == found.fit
    assert all(client.attach(id).summary() for id in KINDS if id != "cancelled")


def test_a_root_of_the_first_release_opens_and_carries_on(root):
    with serving(root) as client:
        assert [(run.id, run.kind) for run in client.runs()] == list(KINDS.items())
        check_results(client)
        with skerry.Client(client._connection.url, client.add_user("ana")) as user:
            assert user.runs() == []  # they are the administrator's
        cancelled = client.attach("cancelled")
        assert cancelled.status().state == "cancelled"
        cancelled.resume()
        assert cancelled.result(120).epochs == 2


def test_a_root_from_before_intervals_and_reports_opens_and_is_reported(tmp_path):
    root = shutil.copytree(STORED.with_name("root-early-0.1.0"), tmp_path / "root")
    with serving(root) as client:
        assert client.attach("finished").result(0).cost == pytest.approx(0.006825028898545422)
        curves = client.attach("screen").result(0)
        assert curves["ec50"].to_pylist() == pytest.approx([0.1, 1], rel=0.02)
    fit, screen = (root / "runs" / id / "run" for id in ("finished", "screen"))
    assert skerry.resume(fit, max_epochs=3, workers=0).resumed_from_epoch == 2
    assert Path(skerry.report(fit)).stat().st_size > 10_000
    assert skerry.screen(STORED.with_name("early.csv"), out=screen, resume=True).equals(curves)


def test_runs_outlive_their_tickets(root, problem):
    damage = [b"", b"{", b"\0" * 300, b"[]", b'{"format": 1}', b"\xff\xfe", b"null", None]
    for id, content in zip(KINDS, damage, strict=True):
        ticket = root / "runs" / id / "ticket.json"
        ticket.unlink() if content is None else ticket.write_bytes(content)
    (root / "service.json").write_bytes(b"")
    (root / "runs/emptied").mkdir()
    (root / "runs/finished-analysis/run/progress.json").write_text("{")
    with serving(root) as client:
        assert {run.id: run.kind for run in client.runs()} == KINDS | {"emptied": "unknown"}
        check_results(client)
        assert "ticket.json is damaged" in client.attach("emptied").status().error
        for id in ("finished", "emptied"):
            client.attach(id).delete()
            assert not (root / "runs" / id).exists()
            assert client.submit(problem, id=id, seed=5, **SEARCH).result(120).seed == 5


@pytest.mark.parametrize("seed", [None, 3])
def test_a_run_that_lost_its_ticket_still_tells_a_repeat_from_another_submission(
    tmp_path, problem, seed
):
    root = tmp_path / "root"
    with serving(root) as client:
        first = client.submit(problem, id="mine", seed=seed, **SEARCH).result(120)
    (root / "runs/mine/ticket.json").write_text("{")
    with serving(root) as client:
        again = client.submit(problem, id="mine", seed=seed, **SEARCH).result(0)
        assert (again.seconds, again.parameters) == (first.seconds, first.parameters)
        with pytest.raises(skerry.InputError, match="other files or settings"):
            client.submit(problem, id="mine", seed=seed, **SEARCH | {"max_epochs": 3})


def test_a_rebuilt_ticket_asks_for_what_the_first_one_did(root):
    for id in ("killed", "queued-screen", "queued-analysis"):
        (ticket := root / "runs" / id / "ticket.json").unlink()
        needs = json.loads((STORED / ticket.relative_to(root)).read_text())["needs"]
        with open_root(str(root)) as opened:
            assert opened.tickets()[id].needs.cpus == needs["cpus"]
