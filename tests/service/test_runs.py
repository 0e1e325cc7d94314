"""Runs on a live service, through the client and the commands."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pyarrow.parquet as pq
import pytest

import skerry
from benchmarks.service_process import until

BRIEF = {"islands": 2, "max_epochs": 2}
ENDLESS = {"islands": 2, "max_epochs": 10**6, "checkpoint_epochs": 1}


def writer(service, run):
    """The process that holds a run's lock, once there is one."""
    lease = service.root / "runs" / run.id / "run/.lease"
    return lease.exists() and json.loads(lease.read_text())["pid"]


def test_a_served_petab_problem_has_the_bits_of_a_local_one(client):
    path = Path(__file__).parents[2] / "examples/petab/problem.yaml"
    served = client.submit(path, seed=1, **BRIEF).result(60)
    local = skerry.fit(path, seed=1, workers=0, **BRIEF)
    assert (served.parameters, served.cost) == (local.parameters, local.cost)


def test_a_served_fit_has_the_bits_of_a_local_one_whatever_its_options(client, problem, tmp_path):
    (config := tmp_path / "search.toml").write_text("[search.migration]\ntopology = 'star'\n")
    options = {
        "seed": np.int64(7),
        "islands": np.int64(3),
        "algorithm": ["eadrm", "mga"],
        "config": config,
        "settings": {"island": [{"mga": {"population": 12}}], "climb": {"method": "random"}},
        "start_from": {"k_absorb": 1.0, "gone": 2.0},
        "max_epochs": 3,
    }
    run = client.submit(problem, **options)
    served, local = run.result(60), skerry.fit(problem, workers=0, **options)
    assert (served.parameters, served.cost) == (local.parameters, local.cost)
    assert (served.fitted, served.migrations) == (local.fitted, local.migrations)
    history = run.history().to_pylist()
    assert [row["epoch"] for row in history] == [0, 1, 2]
    assert (history[-1]["cost"], history[-1]["evaluations"]) == (local.cost, local.evaluations)


def test_the_commands_submit_follow_and_collect_a_run(service, client, cli, monkeypatch):
    monkeypatch.setenv("SKERRY_SERVER", service.url)
    monkeypatch.setenv("SKERRY_TOKEN", service.token)
    id = cli("submit problem.toml --seed 1 --islands 2 --algorithm mga --max-epochs 2").out.strip()
    waited = cli(f"wait {id}")
    assert (waited.code, "k_absorb" in waited.out) == (0, True)
    status = json.loads(cli(f"status {id} --json").out)
    assert (status["state"], status["epoch"], status["checkpoint_epoch"]) == ("finished", 2, 2)
    assert re.search(f"{id} +fit +finished", cli("status").out)
    assert json.loads(cli("status --json").out) == [status]
    assert cli(f"fetch {id} --out copy").code == 0
    assert json.loads(cli("status copy --json").out)["cost"] == status["cost"]
    assert cli(f"fetch {id} --out copy").code == 2
    assert cli("resume copy --max-epochs 3 --workers 0").code == 0
    assert skerry.Result.load("copy").resumed_from_epoch == 2

    long = cli("submit problem.toml --max-epochs 1000000").out.strip()
    assert cli(f"wait {long} --timeout 0.1").code == 75
    assert cli(f"cancel {long}").out == f"{long}: cancelled\n"
    assert cli(f"wait {long}").code == 1
    for line in ("wait nobody", "status nobody", "cancel ../x", "fetch nobody --out other"):
        assert cli(line).code == 2
    assert not os.path.exists("other")
    monkeypatch.setenv("SKERRY_TOKEN", "wrong")
    refused = cli("submit problem.toml")
    assert (refused.code, "SKERRY_TOKEN" in refused.err) == (2, True)


def test_a_submission_whose_answer_was_lost_runs_once(service, client, problem, stand_in):
    codes = []

    def relay(request):
        answer = httpx.request(
            request.command,
            service.url + request.path,
            headers=dict(request.headers),
            content=request.body,
            trust_env=False,
            timeout=60,
        )
        codes.append(answer.status_code)
        return None if answer.status_code == 201 else (answer.status_code, answer.content)

    run = skerry.Client(stand_in(relay), service.token).submit(problem, **BRIEF)
    assert codes == [200, 201, 200]
    assert [status.id for status in client.runs()] == [run.id]


def test_a_chosen_id_names_one_submission(client, problem):
    for _ in range(2):
        client.submit(problem, id="sweep-1", **BRIEF)
    with pytest.raises(skerry.InputError, match="other files or settings"):
        client.submit(problem, id="sweep-1", seed=2, **BRIEF)
    assert [status.id for status in client.runs()] == ["sweep-1"]


def test_a_study_longer_than_the_queue_runs_in_order(client, problem):
    fits = [{"seed": seed} for seed in range(6)]
    with pytest.raises(skerry.InputError, match=r"fits\[6\].*islands"):
        client.submit_many([*fits, {"islands": 0}], problem=problem)
    assert client.runs() == []
    runs = client.submit_many(fits, problem=problem, **BRIEF)
    assert [run.result(60).seed for run in runs] == list(range(6))
    ended = [status.ended for status in client.runs()]
    assert ended == sorted(ended)


def test_a_full_queue_refuses_until_a_run_is_cancelled(client, problem):
    first = client.submit(problem, **ENDLESS)
    until(lambda: first.status().state == "running")
    queued = [client.submit(problem, **ENDLESS) for _ in range(3)]
    with pytest.raises(skerry.ServiceError, match="queue is full"):
        client.submit(problem)
    assert queued[0].cancel().state == "cancelled"
    with pytest.raises(skerry.RunError, match="was cancelled") as raised:
        queued[0].result()
    assert raised.value.result is None
    assert client.submit(problem).status().state == "queued"


def test_a_cancelled_run_keeps_its_best_and_can_go_on(service, client, problem, tmp_path):
    run = client.submit(problem, **ENDLESS)
    until(lambda: run.status().checkpoint_epoch)
    with pytest.raises(TimeoutError):
        run.result(timeout=0)
    with pytest.raises(skerry.InputError, match="has not ended"):
        run.delete()
    run.fetch(tmp_path / "early")
    assert skerry.resume(tmp_path / "early", max_epochs=1, workers=0).resumed_from_epoch > 0
    headers = {"Authorization": f"Bearer {service.token}"}
    metrics = httpx.get(f"{service.url}/metrics", headers=headers, trust_env=False).text
    assert 'skerry_runs{state="running"} 1\n' in metrics
    assert f'skerry_run_cpus{{run="{run.id}"}} 1\n' in metrics

    stopped = run.cancel()
    with pytest.raises(skerry.RunError) as raised:
        run.result()
    assert raised.value.result.cost == stopped.cost
    run.resume()
    until(lambda: run.status().epoch > stopped.epoch)


def test_failing_runs_disturb_no_other(service, client, problem):
    hopeless = skerry.Problem(
        states={"X": 1},
        fluxes={"growth": {"reaction": "-> X", "rate": "k * X^2"}},
        parameters={"k": {"bounds": [10, 20]}},
        data={"time": [1, 2], "X": [1, 2]},
    )
    failing = client.submit(hopeless, **BRIEF)
    with pytest.raises(skerry.RunError, match="candidates failed"):
        failing.result(60)

    killed, bystander = client.submit(problem, **ENDLESS), client.submit(problem, **BRIEF)
    until(lambda: killed.status().checkpoint_epoch)
    os.kill(first := writer(service, killed), signal.SIGKILL)
    assert bystander.wait(60).state == "finished"
    until(lambda: writer(service, killed) not in (first, False))
    assert killed.status().state == "running"


def test_a_served_screen_equals_a_local_one(service, client, cli, monkeypatch):
    rng, doses = np.random.default_rng(1), np.logspace(-3, 1, 9)
    rows = [
        f"c{n},{dose},{100 / (1 + 10.0**-n / dose) + rng.normal()}\n"
        for n in range(3)
        for dose in doses
    ]
    with open("plate.csv", "w") as file:
        file.writelines(["curve,dose,response\n", *rows])
    local = skerry.screen("plate.csv", models="hill", seed=2, workers=0)
    run = client.screen("plate.csv", models="hill", seed=2)
    assert run.result(60) == local
    assert (run.status().curves, run.status().fitted) == (3, 3)

    monkeypatch.setenv("SKERRY_TOKEN", service.token)
    line = f"screen plate.csv --models hill --seed 2 --out served --server {service.url}"
    assert cli(f"{line} --workers 2").code == 2
    ended = cli(line)
    assert (ended.code, "Active" in ended.out) == (0, True)
    assert pq.read_table("served/curves.parquet") == local
    assert (cli(line).code, len(client.runs())) == (2, 2)


def test_the_code_on_the_page_runs(service, client, monkeypatch, request):
    monkeypatch.chdir(request.config.rootpath)
    monkeypatch.setenv("SKERRY_SERVER", service.url)
    monkeypatch.setenv("SKERRY_TOKEN", service.token)
    with open("docs/service.md") as page:
        exec(re.search("```python\n(.*?)```", page.read(), re.S)[1], {})
    assert [status.state for status in client.runs()] == ["finished"] * 4


def test_the_commands_on_the_page_run(service, client, here, request):
    (here / "examples").symlink_to(request.config.rootpath / "examples")
    page = (request.config.rootpath / "docs/service.md").read_text()
    _, session, by_curl = re.findall("```sh\n(.*?)```", page, re.S)
    script = session.partition("\n")[2] + by_curl * bool(shutil.which("curl"))
    variables = {"SKERRY_SERVER": service.url, "SKERRY_TOKEN": service.token, "no_proxy": "*"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", script], env=os.environ | variables, check=True)
    assert (here / "runs/pathway/report.html").exists()
    assert len(client.runs()) == 2 + bool(shutil.which("curl"))
