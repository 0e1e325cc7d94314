"""A team changes no bit of an epoch, whatever the kind of model."""

import pickle

import numpy as np
import pytest

import skerry
from benchmarks import metabolism
from benchmarks.reference import reference
from skerry.cluster.search.scaling import Network, Sum, TimedTeam
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import to_arrays
from skerry.islands.epoch import run_epoch
from skerry.islands.local import simultaneous
from skerry.islands.plan import resolve
from skerry.models.core.least_squares import Accuracy
from skerry.models.core.objective import Status
from skerry.models.core.team import pairwise_sum
from skerry.models.objectives import derivatives, sweep_shares
from skerry.models.objectives.steady import balances
from skerry.models.ode import shares


def kind_of(task):
    task = getattr(task, "task", task)
    return getattr(task, "method", type(task).__module__).rpartition(".")[2]


class Copies:
    """A team in one process, whose members share nothing."""

    def __init__(self, objective, size):
        self._members = [pickle.loads(pickle.dumps(objective)) for _ in range(size)]
        self.objective, self.size, self.kinds = self._members[0], size, set()

    def sum(self, tasks):
        def term(place):
            task, seat = pickle.loads(pickle.dumps(tasks[place])), place * self.size // len(tasks)
            self.kinds |= {kind_of(task)} if seat else set()
            return task(self._members[seat])

        return pairwise_sum(range(len(tasks)), term, {})


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    monkeypatch.setattr(shares, "_DIVISIBLE", 0.0)
    monkeypatch.setattr(shares, "TASK_WORK", 1e-12)
    monkeypatch.setattr(balances, "WORKER_WORK", 2e-3)
    monkeypatch.setattr(balances, "_SAMPLE", 8)
    monkeypatch.setattr(balances, "_SAMPLE_ROWS", 1)
    monkeypatch.setattr(derivatives, "_MANY", 5)
    monkeypatch.setattr(derivatives, "_PART_SENSITIVITIES", 1)
    monkeypatch.setattr(simultaneous, "_LARGE", 0)
    monkeypatch.setattr(sweep_shares, "TASK_WORK", 1e-12)
    monkeypatch.setattr(sweep_shares, "ENTRY_WORK", 0.0)


def strains(folder, *options):
    metabolism.main([str(folder), "--metabolites=14", "--strains=20", *options])
    return skerry.load(folder / "problem.toml")


def doses(rate="k * X^g * Y^h", observables=None, **more):
    """Most experiments share one of two equilibrations. Many candidates blow up in some of them."""
    levels = np.linspace(0.5, 6, 21)
    experiments = {"low": {"u": 0.5}, "high": {"u": 1}}
    for n, u in enumerate(levels):
        before = {"steady_state": ("low", "high")[n % 2]} if n % 5 else {}
        experiments[f"e{n}"] = {"u": float(u)} | before
    dose, time = (each.ravel() for each in np.indices((len(levels), 4)))
    return skerry.Problem(
        states={"X": 1, "Y": 1},
        inputs={"u": 1},
        fluxes={
            "make": {"reaction": "-> X", "rate": "a * u * Y^f"},
            "turn": {"reaction": "X -> Y", "rate": rate},
            "use": {"reaction": "Y ->", "rate": "b * Y"},
        },
        observables=observables,
        parameters={n: {"bounds": [0.01, 1000], "scale": "log"} for n in "abk"}
        | {n: {"bounds": [-1, 2]} for n in "fgh"}
        | more,
        experiments=experiments,
        data={
            "experiment": [f"e{n}" for n in dose],
            "observable": [next(iter(observables or "Y"))] * len(dose),
            "time": 1.0 + time,
            "value": levels[dose] * (1 - 0.6**time) + 1 + 0.1 * np.cos(dose * time),
        },
    )


WIDE = {"bounds": [0.01, 100], "scale": "log"}
KINDS = {
    "strains": (strains, {"outcomes", "linearise", "functools"}),
    "fluxes": (lambda folder: strains(folder, "--concentrations=0"), {"outcomes", "gauss_newton"}),
    "power laws": (lambda _: doses(), {"outcomes", "gauss_newton"}),
    "compiled": (lambda _: doses("k * X^g / (1 + Y^h)"), {"outcomes"}),
    "closed forms": (
        lambda _: doses(observables={"y": {"formula": "s * Y", "sd": "e"}}, s=WIDE, e=WIDE),
        {"outcomes", "gauss_newton"},
    ),
}


def course(objective, team):
    settings, state = resolve(SearchSettings(), objective), None
    for epoch in range(2):
        state, _ = run_epoch(
            objective, settings, state, None, seed=3, island=0, epoch=epoch, team=team
        )
    return state


def bits(state):
    return {name: array.tobytes() for name, array in to_arrays(state).items()}


@pytest.mark.parametrize("kind", KINDS)
def test_a_team_changes_no_bit(kind, tmp_path):
    make, divided = KINDS[kind]
    objective = make(tmp_path).searched
    assert bool(objective.layout.solved) == (kind == "closed forms")
    alone = course(objective, None)
    assert objective.balances or alone.counts.outcomes[Status.REJECTED + 1 :].any()
    for size in (2, 5):
        team = Copies(objective, size)
        assert bits(course(team.objective, team)) == bits(alone)
        assert divided <= team.kinds


@pytest.mark.parametrize("adjoint_cost", [1e-3, 1e3])
@pytest.mark.parametrize("stretch", [500, 1 << 19])
@pytest.mark.parametrize("shifts", [1, 3])
def test_divided_sweeps_give_the_same_jacobian(
    tmp_path, monkeypatch, adjoint_cost, stretch, shifts
):
    monkeypatch.setattr("skerry.models.sensitivity.units._ADJOINT", adjoint_cost)
    monkeypatch.setattr("skerry.models.sensitivity.equations._STRETCH", stretch)
    monkeypatch.setattr("skerry.models.sensitivity.equations._LEAST_STEPS", 0)
    alone = strains(tmp_path, "--strains=0", f"--shifts={shifts}")
    x = reference(str(tmp_path)).true
    whole = alone.jacobian(0, x, Accuracy(1e-6))
    assert np.count_nonzero(whole.matrix) > whole.matrix.size / 2
    for size in (2, 3, 50):
        team = Copies(alone, size)
        team.objective.share_with(team)
        team.objective.jacobian(0, x, Accuracy(1e-4))  # which tells how much work one is
        divided = team.objective.jacobian(0, x, Accuracy(1e-6))
        assert team.kinds == {"share"}
        assert (divided.matrix.tobytes(), divided.work) == (whole.matrix.tobytes(), whole.work)
        assert team.objective.jacobian(0, np.full_like(x, np.nan), Accuracy(1e-6)) is None


def test_a_team_finds_the_same_gradients_of_paths(tmp_path):
    team = Copies(alone := strains(tmp_path), 3)
    team.objective.share_with(team)
    x = reference(str(tmp_path)).true
    elsewhere = alone.balances.reached(x, np.inf)[0] + 1.0
    whole, divided = (o.balances.escapes(x, elsewhere, 600) for o in (alone, team.objective))
    assert len(whole[1]) > 1
    assert "gradient" in team.kinds
    np.testing.assert_equal(divided, whole)


def test_divided_candidates_have_the_costs_and_failures_of_whole_ones(monkeypatch):
    team = Copies(doses(), 3)
    team.objective.share_with(team)
    x = team.objective.box.from_unit(np.random.default_rng(1).random((200, 6)))
    divided = team.objective.assess(x)
    monkeypatch.setattr(shares, "_DIVISIBLE", np.inf)
    whole = doses().assess(x)
    assert np.array_equal(divided.costs, whole.costs)
    assert 20 < np.isinf(whole.costs).sum() < 180
    assert np.array_equal(divided.status > Status.REJECTED, whole.status > Status.REJECTED)


@pytest.mark.parametrize("rate", ["k * X^g * Y^h", "k * X^g / (1 + Y^h)"])
@pytest.mark.parametrize("method", ["assess", "survey"])
def test_no_job_depends_on_those_in_the_other_lanes(rate, method):
    """Among random candidates are some whose states collapse, and are held just above zero."""
    alone, team = doses(rate), Copies(doses(rate), 7)
    team.objective.share_with(team)
    x = alone.box.from_unit(np.random.default_rng(2).random((300, 6)))
    whole, divided = (getattr(each, method)(x, np.inf) for each in (alone, team.objective))
    assert np.array_equal(divided.costs, whole.costs)
    assert np.array_equal(divided.status, whole.status)
    assert divided.work == whole.work


def test_a_projection_adds_up_the_slowest_chain():
    network, tasks = Network(0.1, 1.0, 100.0), Sum([5.0, 5, 5, 8], 0.25, (20, 50), (300, 300))
    assert tasks.projected(1, network) == 23.75
    # The second half goes to a branch, which passes its last task on.
    last = 0.1 + 0.2 + 8 + 1 + 3 + 0.25
    assert tasks.projected(4, network) == pytest.approx(0.1 + 0.3 + last + 1 + 3 + 0.25)


def test_a_timed_team_changes_no_bit_and_foresees_a_gain(tmp_path):
    objective = strains(tmp_path)
    expected = bits(course(objective, None))
    assert bits(course(objective, team := TimedTeam(objective, 4))) == expected
    checked = skerry.check(objective, cores=16, settings={"islands": 4})
    assert checked.workers == 16
    assert 0 < checked.gain < 16
    free = Network(0.0, 0.0, np.inf)
    assert team.projected(1, free) / 4 <= team.projected(4, free) < team.projected(1, free)
