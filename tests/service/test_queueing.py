"""Who runs when, on a simulated clock."""

import math
import random
from dataclasses import replace

import pytest

from skerry.service.queueing import LONG_SECONDS, Entry, Queue
from skerry.service.shares import Needs, divide

GB = 10**9


def entry(id, user=None, gigabytes=0):
    return Entry(id, user, Needs(cpus=8, worker_bytes=gigabytes * GB, held_bytes=0))


def queue(entries, now=0.0, cpus=1, max_running=None, memory=100 * GB, on_cluster=False):
    return Queue(entries, {}, now, cpus, max_running or cpus, bool(max_running), memory, on_cluster)


def play(runs, until, **limits):
    """Schedule (entry, arrival, seconds). Return when each ended, and how often a guest stopped."""
    ended, stops = {}, 0
    for now in range(until):
        ended |= {e.id: now for e, _, need in runs if e.id not in ended and e.age(now) >= need}
        entries = [e for e, arrival, _ in runs if arrival <= now and e.id not in ended]
        for each in queue(entries, now, **limits).next_holders():
            each.began, each.is_guest = each.began if each.is_guest else now, False
        present = queue(entries, now, **limits)
        if (chosen := present.next_guest()) and chosen is not present.guest:
            if guest := present.guest:
                guest.served, guest.began, guest.is_guest = guest.age(now), None, False
                stops += 1
            else:
                chosen.began, chosen.is_guest = now, True
        running = [e for e in entries if e.began is not None]
        assert len(running) <= (limits.get("max_running") or limits.get("cpus", 1) + 1)
        assert len(running) < 2 or sum(e.needs.memory(1, False) for e in running) <= 100 * GB
    return ended, stops


@pytest.mark.parametrize("long", [2, 3, 5, 200])
@pytest.mark.parametrize("arrival", [0, 700])
@pytest.mark.parametrize("own", [{"user": "bo"}, {"gigabytes": 1}])
def test_a_short_run_waits_for_no_study_of_long_ones(long, arrival, own):
    study = [(entry(n), 0, math.inf) for n in range(long)]
    ended, _ = play([*study, (entry("short", **own), arrival, 5)], arrival + 30, cpus=2)
    assert ended["short"] <= arrival + LONG_SECONDS + 7


def test_a_short_run_of_the_same_problem_waits_one_turn_for_each_untried_run():
    runs = [(entry(n), 0, math.inf) for n in range(3)]
    ended, _ = play([*runs, (entry("short"), 0, 5)], 60)
    assert ended["short"] <= 3 * (LONG_SECONDS + 1) + 5


def test_a_run_of_minutes_is_finished_beside_endless_ones_with_few_stops():
    runs = [(entry(n), 0, math.inf) for n in range(2)]
    ended, stops = play([*runs, (entry("medium"), 0, 600)], 5000)
    assert ended["medium"] < 4 * 600
    assert stops <= math.log2(5000 / LONG_SECONDS) + 1


def test_short_runs_alone_go_one_to_a_cpu_in_order():
    ended, stops = play([(entry(n), 0, 4) for n in range(9)], 50)
    assert (ended, stops) == ({n: 4 * n + 4 for n in range(9)}, 0)


def test_a_stated_limit_is_never_passed():
    runs = [(entry("long"), 0, math.inf), (entry("short"), 0, 1)]
    assert play(runs, 100, cpus=4, max_running=1) == ({}, 0)


@pytest.mark.parametrize("seed", range(20))
def test_every_run_ends_and_memory_holds(seed):
    rng = random.Random(seed)
    runs = [
        (entry(n, rng.choice("ab"), rng.choice([0, 40, 90])), 5 * n, rng.choice([2, 25, 90]))
        for n in range(12)
    ]
    ended, _ = play(runs, 60 + sum(need + 2 for *_, need in runs), cpus=rng.randint(1, 4))
    assert len(ended) == len(runs)


def test_users_take_turns_from_the_one_with_the_fewest_slots():
    entries = [entry(id, id[0]) for id in ("a1", "a2", "a3", "b1", "b2", "c1")]
    entries[0].began = 0.0
    assert [each.id for each in queue(entries).places] == ["b1", "c1", "a2", "b2", "a3"]
    after_a1 = replace(queue(entries[1:]), last_slots={"a": 0.0, "b": -1.0})
    assert [each.id for each in after_a1.places] == ["c1", "b1", "a2", "a3", "b2"]


def test_each_wait_has_its_reason():
    running, large, small = entry("running", gigabytes=60), entry("large", gigabytes=60), entry("s")
    running.began, entries = 0.0, [running, large, small]
    assert "hold the CPUs" in queue(entries).reason(small)
    assert "1 run at a time" in queue(entries, cpus=4, max_running=1).reason(small)
    roomy = queue(entries, cpus=4)
    assert roomy.next_holders() == []
    assert ("memory" in roomy.reason(large), "start first" in roomy.reason(small)) == (True, True)
    small.retry_at, small.cause = 1.0, "It crashed."
    assert "tried again. It crashed." in roomy.reason(small)


def test_a_run_that_needs_a_cpu_of_a_full_cluster_is_no_guest():
    holder, large, small = entry("holder"), entry("large", gigabytes=2), entry("small")
    holder.began = 0.0
    assert queue([holder, large, small], 60.0, on_cluster=True).next_guest() is small


def test_cpus_are_divided_among_users_before_runs():
    runs = [Needs(cpus=n, worker_bytes=0, held_bytes=0) for n in (99, 99, 99, 99, 2)]
    assert divide(runs, 26, 10**15, True, ["a", "a", "a", "b", "c"]) == [4, 4, 4, 12, 2]
