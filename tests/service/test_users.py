"""Named users, their tokens, and whose runs are whose."""

import json
import re

import httpx
import pytest

import skerry
from benchmarks.service_process import Service, until

BRIEF = {"islands": 2, "max_epochs": 2, "seed": 1}
ENDLESS = {"islands": 2, "max_epochs": 10**6}


@pytest.fixture
def pair(service, client):
    """The clients of two users."""
    yield [skerry.Client(service.url, client.add_user(name)) for name in ("ana", "bo")]
    for name in client.users():
        client.remove_user(name)


def test_a_user_reaches_only_their_own_runs_and_the_administrator_all(
    service, client, pair, problem, tmp_path
):
    ana, bo = pair
    ana.submit(problem, id="anas", **BRIEF).wait(60)
    client.submit(problem, id="ours", **BRIEF).wait(60)
    assert ([run.id for run in ana.runs()], bo.runs()) == (["anas"], [])
    assert [(run.id, run.user) for run in client.runs()] == [("anas", "ana"), ("ours", None)]

    headers = {"Authorization": f"Bearer {client.add_user('bo')}"}
    with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as http:
        allowed = {
            f"{method} {path}"
            for path, methods in http.get("/openapi.json").json()["paths"].items()
            for method in methods
            for id in ("anas", "ours")
            if http.request(method, path.format(id=id, name="ana")).status_code != 403
        }
    assert allowed == {"get /health", "get /service", "get /runs", "put /runs/{id}"}
    with pytest.raises(skerry.InputError, match="another user's run"):
        ana.submit(problem, id="ours", **BRIEF)

    assert ana.attach("anas").result(0).cost == client.attach("anas").result(0).cost
    ana.attach("anas").delete()
    assert [run.id for run in client.runs()] == ["ours"]


def test_one_users_full_queue_holds_up_no_other(client, pair, problem):
    ana, bo = pair
    first = ana.submit(problem, **ENDLESS)
    until(lambda: first.status().state == "running")
    waiting = ana.submit_many([ENDLESS] * 3, problem=problem)
    other = bo.submit(problem, **BRIEF)
    first.cancel()
    assert other.wait(60).state == "finished"
    assert not any(run.status().has_ended for run in waiting)


def test_the_commands_manage_users_and_show_the_queue(tmp_path, cli, monkeypatch):
    with Service(tmp_path, "--max-running", 1) as service:
        monkeypatch.setenv("SKERRY_SERVER", service.url)

        def by(token, line):
            monkeypatch.setenv("SKERRY_TOKEN", token)
            return cli(line)

        ended, ana, bo = (by(service.token, f"users --add {n}").out for n in ("ana", "ana", "bo"))
        assert by(service.token, "users").out == "ana\nbo\n"
        assert by(ended, "status").code == 2
        for line in ("users", "users --add cy", "users --remove bo"):
            assert "administrator's token" in by(ana, line).err
        for line in ("--add Ana", "--add ../x", "--remove anna", "--add a --remove b"):
            assert by(service.token, f"users {line}").code == 2

        for token, id in ((ana, "a1"), (ana, "a2"), (bo, "b1")):
            assert by(token, f"submit problem.toml --max-epochs 1000000 --id {id}").code == 0
        until(lambda: service.client().attach("a1").status().state == "running")
        status = json.loads(by(bo, "status b1 --json").out)
        assert (status["user"], status["queue_position"], status["error"]) == ("bo", 1, None)
        assert re.search("position +2\n.*reason +The service allows 1", by(ana, "status a2").out)
        assert re.search(r"a2 +ana +fit +queued \(place 2\).* allows", by(ana, "status").out)
        assert by(bo, "cancel a1").code == 2

        assert by(service.token, "users --remove bo").code == 0
        service.kill()
        (service.root / "runs/a2/ticket.json").write_text("{")
        service.start()
        assert {run["id"] for run in json.loads(by(ana, "status --json").out)} == {"a1", "a2"}
        assert by(bo, "status").code == 2
        assert service.client().attach("b1").status().user == "bo"
    kept = (service.root / "users.json").read_text() + service.log.read_text()
    assert not any(token.strip() in kept for token in (ana, bo))
