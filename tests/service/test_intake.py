"""Submissions at the same time."""

import os
from concurrent.futures import ThreadPoolExecutor

import skerry
from benchmarks.service_process import Service, until

BRIEF = {"seed": 1, "islands": 2, "max_epochs": 2}


def test_a_slow_check_holds_up_only_its_own_submission_and_the_repeats_of_it(tmp_path, problem):
    with ThreadPoolExecutor(11) as threads, Service(tmp_path, "--cpus", 1) as service:
        client = service.client(patience=0)
        with service.children_suspended():
            slow = [threads.submit(client.submit, problem, id="slow", **BRIEF) for _ in range(10)]
            until(lambda: os.listdir(service.root / "scratch"))
            threads.submit(client.submit, problem, id="quick", **BRIEF).result(60)
            assert not any(each.done() for each in slow)
        assert {each.result(60).result(60).epochs for each in slow} == {2}
        assert [run.id for run in client.runs()] == ["quick", "slow"]


def test_submissions_at_once_do_not_overfill_the_queue(client, problem):
    first = client.submit(problem, max_epochs=10**6)
    until(lambda: first.status().state == "running")
    with ThreadPoolExecutor(8) as threads:
        sent = [threads.submit(client.submit, problem, **BRIEF) for _ in range(8)]
    refusals = [each.exception() for each in sent if each.exception()]
    assert [isinstance(error, skerry.ServiceError) for error in refusals] == [True] * 5
    assert len(client.runs()) == 4
