from collections import Counter

import numpy as np
import pytest

from skerry.cluster.search.archipelago import Archipelago
from skerry.cluster.search.job import SearchJob
from skerry.cluster.search.outcome import SearchFailed
from skerry.cluster.storage.store import RunStore
from skerry.islands.core.population import Population
from skerry.islands.epoch import run_epoch
from skerry.islands.policy.topology import sources
from tests.cluster.runs import fingerprint, rugged, run, small
from tests.cluster.simulated import Simulated, Weather

MANY = "skerry.cluster.search.archipelago.MANY"
HUGE = 10**10  # bytes: such a state travels only when it must
STORM = Weather(drop=0.02, duplicate=0.2, delay=0.1, die=0.03, leave=0.03, bunch=0.5)


def random_case(seed):
    rng = np.random.default_rng(seed)
    topology = str(rng.choice(["ring", "torus", "star", "full", "random", "none"]))
    migration = {"topology": topology, "lag": int(rng.integers(1, 4))}
    islands = int(rng.integers(1, 7))
    stop = [{"max_epochs": 13}, {"max_evaluations": 330 * islands}][seed % 2]
    cluster = {"workers": int(rng.integers(1, 9)), "size": [1000, HUGE][seed // 2 % 2]}
    return small(islands, migration, **stop), cluster


@pytest.mark.parametrize("topology", ["ring", "star", "random"])
@pytest.mark.parametrize("lag", [1, 3])
def test_a_search_equals_a_plain_loop_over_epochs(topology, lag):
    settings = small(4, {"topology": topology, "lag": lag}, max_epochs=8)
    states, sent, log = [None] * 4, {}, []
    for epoch in range(8):
        for island in range(4):
            senders = sources(topology, island, 4, 7, epoch - lag) if epoch >= lag else ()
            parts = [sent[source, epoch - lag] for source in senders]
            arrivals = Population.join(parts) if parts else None
            states[island], report = run_epoch(
                rugged(), settings, states[island], arrivals, seed=7, island=island, epoch=epoch
            )
            sent[island, epoch] = report.emigrants
            moves = [(s, c) for s, part in zip(senders, parts, strict=True) for c in part.cost]
            log += [
                (epoch, source, island, cost, taken)
                for (source, cost), taken in zip(moves, report.accepted, strict=True)
            ]
    outcome = run(settings)
    for state, population in zip(states, outcome.populations, strict=True):
        assert np.array_equal(state.population.x, population.x)
    assert [tuple(row.values()) for row in outcome.migrations.to_pylist()] == log
    assert outcome.cost == min(state.best.cost[0] for state in states)


@pytest.mark.parametrize("seed", range(40))
def test_dropped_duplicated_and_reordered_results_change_nothing(seed, monkeypatch):
    monkeypatch.setattr(MANY, 0 if seed % 3 else 64)
    settings, cluster = random_case(seed)
    stormy = Simulated(weather=STORM, seed=seed, **cluster).search(settings)
    assert fingerprint(stormy) == fingerprint(run(settings))


@pytest.mark.parametrize("seed", range(12))
def test_interruptions_in_a_storm_change_nothing(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(MANY, 0 if seed % 3 else 64)
    settings, cluster = random_case(seed)
    for attempt in range(3):
        executor = Simulated(weather=STORM, seed=seed + attempt, **cluster)
        limit = 4 * settings.islands if attempt < 2 else np.inf
        outcome = executor.search(
            settings, RunStore(tmp_path), lambda e=executor, n=limit: len(e.tasks) > n
        )
    assert fingerprint(outcome) == fingerprint(run(settings))


@pytest.mark.parametrize("seed", range(8))
def test_a_target_ends_the_first_epoch_at_the_first_island_that_meets_it(seed):
    whole = run(small(6, max_epochs=1)).history
    costs = whole["best_cost"].to_numpy()
    target = np.sort(costs)[seed % 6]
    last = np.argmax(costs <= target)
    outcome = Simulated(1 + seed, STORM, seed).search(small(6, target=target))
    assert (outcome.stop_reason, outcome.epochs, outcome.cost) == ("target", 1, costs[last])
    assert outcome.evaluations == sum(whole["evaluations"].to_pylist()[: last + 1])
    assert fingerprint(outcome) == fingerprint(run(small(6, target=target)))


def test_a_late_result_without_its_state_does_not_end_the_final_replay():
    job = SearchJob(rugged(), small(1), 7)
    archipelago, state = Archipelago(job, None, None), None
    for epoch in range(3):
        state, report = run_epoch(
            job.objective, job.settings, state, None, seed=7, island=0, epoch=epoch
        )
        archipelago.record(report, None)
        archipelago.commit()
    archipelago.wind_up()
    assert not archipelago.record(report, None)
    assert archipelago.record(report, state)
    assert archipelago.is_settled()


def test_large_states_stay_on_their_workers():
    executor = Simulated(4, seconds=lambda *_: 1.0, size=HUGE)
    executor.search(small(max_epochs=33))
    assert len(executor.tasks) == 4 * 33
    assert sum(task.snapshot for _, task in executor.tasks) == 4 * 5


def test_a_straggler_is_overtaken_by_a_copy():
    executor = Simulated(
        4, seconds=lambda worker, task: 1e5 if (worker, task.epoch) == (2, 3) else 1
    )
    outcome = executor.search(small(max_epochs=10))
    assert outcome.seconds < 20
    assert fingerprint(outcome) == fingerprint(run(small(max_epochs=10)))


def test_workers_stay_busy_when_epochs_differ_a_thousandfold():
    def seconds(worker, task):
        return 10.0 if np.random.default_rng([task.island, task.epoch]).random() < 0.3 else 0.01

    executor = Simulated(4, seconds=seconds)
    outcome = executor.search(small(16, max_epochs=15))
    needed = sum(
        seconds(0, t) for t in {(t.island, t.epoch): t for _, t in executor.tasks}.values()
    )
    assert needed / (4 * outcome.seconds) > 0.85


@pytest.mark.parametrize(("many", "lead"), [(64, 2), (3, 4)])
def test_no_island_runs_further_ahead_than_the_lag_and_the_slack(monkeypatch, many, lead):
    monkeypatch.setattr(MANY, many)
    executor = Simulated(4, seconds=lambda worker, task: 1.0 if task.island else 2.0)
    executor.search(small(4, {"topology": "none", "lag": 2}, max_epochs=12))
    slow, leads = 0, Counter()
    for _, task in executor.tasks:
        slow = slow if task.island else task.epoch
        leads[task.epoch - slow] += 1
    assert max(leads) in (lead, lead + 1)  # if sent just before the slow island's next epoch


def test_an_epoch_that_kills_every_worker_ends_the_run():
    with pytest.raises(SearchFailed, match="workers in a row died"):
        Simulated(weather=Weather(die=1.0)).search(small(max_epochs=5))


def test_a_run_on_mixed_processors_says_that_it_may_not_repeat():
    assert Simulated().search(small(max_epochs=2)).repeatable
    assert not Simulated(platform=str).search(small(max_epochs=2)).repeatable
