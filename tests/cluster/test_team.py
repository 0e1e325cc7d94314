"""A team of Ray actors fits a network, and its members fail in the middle of a step."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import ray

import skerry
from benchmarks import metabolism
from skerry.cluster.ray import team
from skerry.islands.core.settings import SearchSettings
from tests.cluster.runs import fingerprint, run


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    metabolism.main([str(folder), "--metabolites=14", "--strains=140", "--shifts=0"])
    problem = skerry.load(folder / "problem.toml")
    assert len(problem.balances.parts) == 8
    return problem


@dataclass
class Faulty:
    """The problem, but on a worker a file named PART-SIGNAL makes that part raise the signal."""

    problem: skerry.Problem
    folder: Path

    def __getattr__(self, name):
        return getattr(self.problem, name)

    def __reduce__(self):
        return install, (self.problem, self.folder)


def install(problem, folder):
    team.HELPER_SECONDS, team.ALONE_SECONDS = 2.0, 0.0
    problem.balances.linearise = partial(linearise, problem.balances.linearise, folder)
    return problem


def linearise(original, folder, part, *arguments):
    node = ray.get_runtime_context().get_node_id()
    (folder / f"did-{part}").write_text(f"{os.getpid()} {node}")
    for order in folder.glob(f"{part}-*"):
        with suppress(FileNotFoundError):
            order.unlink()
            os.kill(os.getpid(), signal.Signals[order.name.partition("-")[2]])
    return original(part, *arguments)


def settings(epochs):
    return SearchSettings(islands=1, migration={"interval": 2}, stop={"max_epochs": epochs})


def survive(problem, folder, faults, workers, **options):
    """Each fault is set off once all the workers have taken part in a step."""

    def on_progress(progress):
        taking_part = {each.read_text() for each in folder.glob("did-*")}
        if len(taking_part) < workers or list(folder.glob("*-SIG*")):
            return
        if faults:
            faults.pop(0)()
        else:
            signal.raise_signal(signal.SIGTERM)
        for each in folder.glob("did-*"):
            each.unlink()

    limit = settings(2000)
    outcome = run(
        limit, Faulty(problem, folder), workers=workers, on_progress=on_progress, **options
    )
    assert outcome.stop_reason == "interrupted"
    found, expected = fingerprint(outcome), fingerprint(run(settings(outcome.epochs), problem))
    assert found | {"totals": None} == expected | {"totals": None}


def test_a_dead_or_silent_member_at_any_level_or_a_dead_leader_changes_no_bit(problem, tmp_path):
    """Of four workers, the leader has part 0, the head of a branch 4, and the one below it 6."""
    orders = ["6-SIGKILL", "4-SIGKILL", "6-SIGSTOP", "0-SIGKILL"]
    survive(problem, tmp_path, [(tmp_path / order).touch for order in orders], 4)


def test_a_node_that_is_cut_off_changes_no_bit(problem, tmp_path, nodes):
    def replace_node():
        nodes.order("kill")
        nodes.order("add")

    survive(problem, tmp_path, [replace_node], 3, address=nodes.address)


def sums_shared(sums):
    """Each sum has its seconds when shared, and those of each of its two tasks."""
    payoff, now, shared = team.Payoff(), 0.0, []
    for seconds, each in sums:
        shared.append(payoff.pays(now))
        began, now = now, now + (seconds if shared[-1] else 2 * each)
        payoff.record(began, now, *((each, each) if shared[-1] else (2 * each, 0.0)))
    return shared


def test_a_leader_stops_making_calls_that_cost_more_than_they_save_and_tries_again_later():
    shared = sums_shared([(0.010, 0.003)] * 5000 + [(0.004, 0.003)] * 5000)
    assert 50 < sum(shared[:5000]) < 150
    assert all(shared[-2000:])


def test_a_long_sum_ends_working_alone_at_once():
    assert sums_shared([(0.010, 0.003)] * 100 + [(0.51, 0.5)] * 2)[-2:] == [False, True]


def test_neither_a_stall_nor_short_sums_between_long_ones_end_sharing():
    step = [(0.105, 0.1), *[(0.004, 0.0005)] * 5]
    assert all(sums_shared([(30.0, 0.1), *step * 200]))


def test_a_leader_that_turns_to_working_alone_changes_no_bit(monkeypatch):
    """The helper answers in this process, so sharing never saves time."""
    calls, helper = [], team.RayTeam(None, [])
    remote = SimpleNamespace(remote=lambda request: calls.append(1) or helper.assist(request))
    leader = team.RayTeam(None, [team.Branch(1, SimpleNamespace(assist=remote), 1)])
    monkeypatch.setattr(ray, "get", lambda call, timeout: call)
    monkeypatch.setattr(team, "_MOST_LOSS", 0.0)
    terms = np.random.default_rng(1).lognormal(0, 5, (11, 100))
    tasks = [lambda objective, term=term: term for term in terms]
    shared, alone = leader.sum(tasks), leader.sum(tasks)
    assert len(calls) == 1
    assert shared.tobytes() == alone.tobytes() != sum(terms).tobytes()
    assert shared == pytest.approx(terms.sum(axis=0))
