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
