import pytest

import skerry
from skerry import memory
from skerry.islands.core.settings import SearchSettings

GB = 10**9


@pytest.fixture
def plan(monkeypatch, decay):
    """Choose the workers for 8 cores and 10 GB, given the gigabytes that each worker needs."""
    monkeypatch.setattr(memory, "machine_bytes", lambda: 10 * GB)
    monkeypatch.setattr(memory, "usable_cores", lambda: 8)

    def choose(gigabytes, workers=None, address=None):
        monkeypatch.setattr(skerry.Problem, "worker_bytes", lambda _: gigabytes * GB)
        notes = []
        settings = SearchSettings(islands=8)
        return memory.affordable_workers(decay(), settings, workers, address, notes.append), notes

    return choose


def test_workers_that_fit_are_left_as_asked(plan):
    assert plan(0) == (None, [])
    assert plan(2, workers=3) == (3, [])
    assert plan(100, address="never contacted") == (None, [])


def test_automatic_workers_shrink_to_what_memory_holds(plan):
    workers, (note,) = plan(2)
    assert workers == 4
    assert "10.0 GB" in note
    assert plan(9)[0] == 0


def test_too_many_workers_are_refused_with_a_number_that_fits(plan):
    with pytest.raises(skerry.InputError, match=r"18\.2 GB.*--workers 4"):
        plan(2, workers=8)


def test_a_search_that_cannot_fit_is_refused_before_it_starts(decay, tmp_path, monkeypatch):
    monkeypatch.setattr(skerry.Problem, "worker_bytes", lambda _: 10**6 * GB)
    with pytest.raises(skerry.InputError, match=r"needs about 1,000,000\.2 GB"):
        skerry.fit(decay(), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert "will refuse" in str(skerry.check(decay()))


@pytest.mark.parametrize(
    ("membership", "folder", "name"),
    [("0::/job/step", "", "memory.max"), ("4:memory:/job/step", "memory", "memory.limit_in_bytes")],
)
def test_an_enclosing_control_group_limits_memory(tmp_path, membership, folder, name):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"3:cpu:/other\n{membership}\n")
    (step := tmp_path / "sys/fs/cgroup" / folder / "job/step").mkdir(parents=True)
    (step / name).write_text("max\n")
    (step.parent / name).write_text("4096\n")
    assert list(memory.cgroup_limits(tmp_path)) == [4096]


def test_check_counts_a_problem_and_advises_for_many_cores(root):
    problem = skerry.load(root / "examples/pathway/problem.toml")
    few, many = (skerry.check(problem, cores=n, settings={"islands": 4}) for n in (2, 64))
    assert (few.states, few.observables) == (("A", "B", "P"), ("sensor", "A", "P"))
    assert (len(few.parameters), len(few.experiments), few.measurements) == (10, 4, 240)
    assert (few.workers, few.advice) == (2, ())
    assert (few.gain, many.gain) == (2, 4)
    assert many.memory_bytes > few.memory_bytes
    assert "--islands" in str(many)
