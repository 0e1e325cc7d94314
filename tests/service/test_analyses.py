"""Analyses on a service."""

import shutil

import pytest

import skerry


@pytest.fixture
def run(here):
    skerry.fit("problem.toml", out="run", seed=1, islands=2, max_epochs=2, workers=0)
    return here / "run"


def test_a_service_adds_to_a_local_analysis_what_this_process_would(
    run, service, client, cli, monkeypatch
):
    monkeypatch.setenv("SKERRY_TOKEN", service.token)
    skerry.analyze(run, bootstrap=3, workers=0)
    local = skerry.analyze(shutil.copytree(run, "copy"), profiles=True, workers=0)
    answer = cli(f"analyze run --profiles --server {service.url}")
    assert answer.code == 0
    assert str(local) in answer.out
    assert skerry.Uncertainty.load(run) == local == skerry.analyze(run)
    (status,) = client.runs()
    assert (status.kind, status.tasks, status.tasks_done) == ("analysis", 6, 6)
    assert client.attach(status.id).result() == local


def test_an_analysis_is_fetched_into_no_folder_but_that_of_its_result(run, client):
    analysis = client.analyze(run)
    analysis.wait()
    skerry.fit("problem.toml", out="other", seed=2, islands=1, max_epochs=1, workers=0)
    with pytest.raises(skerry.InputError, match="holds another result"):
        analysis.fetch("other")
    analysis.fetch("new")
    assert skerry.Uncertainty.load("new") == analysis.result()


def test_a_request_that_does_not_suit_the_fit_is_refused_at_once(run, client):
    with pytest.raises(skerry.InputError, match="cannot be profiled"):
        client.analyze(run, profiles=["nothing"])
    assert client.runs() == []


def test_a_served_result_does_all_that_a_local_one_does(client, problem, here):
    options = {"seed": 1, "islands": 2, "max_epochs": 2}
    run, local = client.submit(problem, **options), skerry.fit(problem, **options)
    found, served = client.analyze(run, profiles="k_clear").result(), run.result()
    assert found == skerry.analyze(served, profiles="k_clear")
    assert found == skerry.analyze(local, profiles="k_clear")
    assert served.plot("profiles").axes
    assert skerry.evaluate(served).cost == local.cost
    assert [fit.weight for fit in skerry.compare(served, local).fits] == [0.5, 0.5]
    served.save("saved")
    assert skerry.Uncertainty.load("saved") == found


def test_a_service_predicts_and_samples_what_this_process_would(
    run, service, client, cli, monkeypatch
):
    monkeypatch.setenv("SKERRY_TOKEN", service.token)
    result = skerry.Result.load(run)
    asked = {"members": 39, "times": [1, float("inf")], "data": {"time": [3], "gut": [0.3]}}
    local = skerry.predict(result, **asked)
    assert client.predict(result, **asked).result() == local
    drawn = skerry.sample(result, draws=20, chains=1)
    answer = cli(f"sample run --draws 20 --chains 1 --server {service.url}")
    assert "Not converged" in answer.out
    assert skerry.Posterior.load(run) == drawn
    with pytest.raises(skerry.InputError, match="no experiment 'nothing'"):
        client.predict(run, experiment="nothing")
