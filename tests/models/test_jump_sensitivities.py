"""The sensitivity equations through switches and events, against closed forms."""

from contextlib import suppress
from dataclasses import replace

import libsbml
import numpy as np
import pytest

import skerry
from skerry.models.compiled.gradients import Gradients
from skerry.models.compiled.graph import Graph
from skerry.models.core.least_squares import Accuracy, BlockJacobian
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.objectives.whole_jacobian import ACCURACY, assembled
from skerry.models.sensitivity.methods import Kind
from skerry.models.sensitivity.writing import Writer
from skerry.models.study.description import Change, Execution
from tests.models.reference import simulated_chain
from tests.models.studies import central, equations, event, formula, linearised

TIMES = np.array([0.2, 0.9, 1.7, 2.6, 4.0])
WIDE = (0.01, 10)


def decay(x, t=TIMES):
    return np.exp(-x[0] * t)


def lagged():
    problem = equations({"X": "where(t < a, 0, k * (1 - X))"}, TIMES, estimated=BOTH)
    return problem, lambda x: 1 - decay(x, np.maximum(TIMES - x[1], 0))


def refilled():
    """X falls to a threshold, and is set back to 1, again and again."""
    events = [event("X < a / 2", X=1)]
    problem = equations({"X": "-k * X"}, TIMES, start={"X": 1}, estimated=BOTH, events=events)
    return problem, lambda x: decay(x, TIMES % (np.log(2 / x[1]) / x[0]))


def dosed_by_the_clock():
    events = [event("t >= a", X="k * X + t")]
    problem = equations({"X": "-k * X"}, TIMES, start={"X": 1}, estimated=BOTH, events=events)
    return problem, lambda x: np.where(
        x[1] > TIMES, decay(x), (x[0] * decay(x, x[1]) + x[1]) * decay(x, TIMES - x[1])
    )


def delayed():
    """The event remembers a value, and sets it after an estimated delay."""
    late = replace(event("X < 0.5", X="k * X + t"), execution=Execution(delay=formula("2 * a")))
    problem = equations({"X": "-k * X"}, TIMES[:4], start={"X": 1}, estimated=BOTH, events=[late])

    def exact(x):
        fired, t = np.log(2) / x[0], TIMES[:4]
        since = t - fired - 2 * x[1]
        return np.where(since < 0, decay(x, t), (x[0] / 2 + fired) * decay(x, since))

    return problem, exact


def cascade():
    events = [event("t >= a", Y="X * X"), event("Y > 0", X="Y + k")]
    slopes = {"X": "-k * X", "Y": 0}
    problem = equations(slopes, TIMES, start={"X": 1}, estimated=BOTH, events=events)
    return problem, lambda x: np.where(
        x[1] > TIMES, decay(x), (decay(x, 2 * x[1]) + x[0]) * decay(x, TIMES - x[1])
    )


def sliding():
    problem = equations({"X": "where(X < a, k, -1)"}, TIMES, estimated=BOTH)
    return problem, lambda x: np.minimum(x[0] * TIMES, x[1])


def changed():
    plain = equations({"X": "-k * X"}, TIMES, start={"X": 1}, estimated=BOTH).study
    run = replace(plain.experiments[0], changes=(Change(1.0, {"X": formula("a * X * X")}),))
    problem = skerry.Problem.from_study(replace(plain, experiments=(run,)))
    return problem, lambda x: np.where(TIMES < 1, decay(x), x[1] * decay(x, TIMES + 1))


def negative():
    problem = equations({"X": "-k * X ** 3"}, TIMES, start={"X": "-a"}, estimated=BOTH)
    return problem, lambda x: -x[1] / np.sqrt(1 + 2 * x[0] * x[1] ** 2 * TIMES)


def from_rest_before_a_switch():
    slopes = {"X": "a + where(t < 1, 0, u) - k * X"}
    problem = equations(slopes, TIMES, estimated=BOTH, fixed={"u": 1}, rest={"u": 0.0})
    return problem, lambda x: (x[1] + 1 - decay(x, np.maximum(TIMES - 1, 0))) / x[0]


BOTH = {"k": WIDE, "a": WIDE}
CASES = [
    lagged,
    refilled,
    dosed_by_the_clock,
    delayed,
    cascade,
    sliding,
    changed,
    negative,
    from_rest_before_a_switch,
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("stored", [True, False])
def test_forward_and_adjoint_sweeps_give_the_closed_forms_derivatives(case, stored):
    (problem, exact), x = case(), np.array([1.3, 0.65])
    assert problem.predict(x) == pytest.approx(exact(x), abs=1e-6)
    expected = central(exact, x, 1e-6)
    assert linearised(problem, x, stored)[1] == pytest.approx(expected, abs=2e-5)
    block = Derivatives(problem._misfit, stored).jacobian(0, x, Accuracy(1e-9))
    rows = [block.transposed_times(row) for row in np.eye(len(expected))]
    assert rows == pytest.approx(expected, abs=2e-5)


@pytest.fixture
def transitions(monkeypatch):
    """Take all steps between outputs as transitions, and list those."""
    taken, real = [], Writer._transition
    monkeypatch.setattr("skerry.models.sensitivity.units._ADJOINT", 2.0**20)
    monkeypatch.setattr("skerry.models.sensitivity.writing._CALLS", -np.inf)
    monkeypatch.setattr(Writer, "_transition", lambda *given: taken.append(given) or real(*given))
    return taken


def written(problem, x, threads=1):
    return assembled(Derivatives(problem._misfit, True), x, lambda: None, threads)


@pytest.mark.parametrize("case", CASES)
def test_transition_matrices_give_the_closed_forms_derivatives(case, transitions):
    (problem, exact), x = case(), np.array([1.3, 0.65])
    assert written(problem, x) == pytest.approx(central(exact, x, 1e-6), abs=2e-5)
    assert transitions


@pytest.mark.parametrize("rate", [1.0, 1e4], ids=["explicit", "implicit"])
def test_transitions_of_many_states_differ_from_sweeps_by_rounding_alone(transitions, rate):
    problem, x = simulated_chain(40)
    x = x * np.where(np.arange(len(x)) % 7 == 0, np.where(problem.box.log, rate, 1), 1)
    expected = np.zeros_like(found := written(problem, x))
    for number, part in enumerate((plain := Derivatives(problem._misfit, True)).layout.parts):
        expected[part.rows, part.parameters] = plain.jacobian(number, x, ACCURACY).matrix
    implicit = transitions[0][0].equations.running_total(np.arange(len(Kind)) == Kind.IMPLICIT)
    assert (implicit[-1] > 0) == (rate > 1)
    assert np.abs(found - expected).max() < 1e-10 * np.abs(expected).max()
    assert np.array_equal(written(problem, x, threads=3), found)


def cultures(count, times=(0.5, 1.5, 3.0)):
    """Each has its own lag and rate, and all share a capacity."""
    names = [f"c{n}" for n in range(count)]
    own = {"bounds": [0.05, 5], "per_experiment": True}
    return skerry.Problem(
        states={"X": 0},
        fluxes={"v": {"reaction": "-> X", "rate": "piecewise(k * (top - X), time > lag, 0)"}},
        parameters={"k": own, "lag": own, "top": {"bounds": [0.1, 10]}},
        experiments={name: {} for name in names},
        data={
            "experiment": np.repeat(names, len(times)),
            "time": np.tile(times, count),
            "X": np.ones(count * len(times)),
            "X_sd": np.ones(count * len(times)),
        },
    )


def grown(problem, x):
    value, data = dict(zip(problem.parameter_names, x, strict=True)), problem.data
    k, lag = (np.array([value[f"{n}[c{e}]"] for e in data.experiment]) for n in ("k", "lag"))
    return value["top"] * (1 - np.exp(-k * np.maximum(data.time - lag, 0)))


@pytest.mark.parametrize("stretch", [1 << 19, 40], ids=["whole", "in stretches"])
@pytest.mark.parametrize("adjoint_cost", [1e-9, 1e9], ids=["by rows", "by columns"])
def test_a_jacobian_is_the_same_by_any_sweeps(monkeypatch, stretch, adjoint_cost):
    monkeypatch.setattr("skerry.models.sensitivity.equations._STRETCH", stretch)
    monkeypatch.setattr("skerry.models.sensitivity.equations._LEAST_STEPS", 0)
    monkeypatch.setattr("skerry.models.sensitivity.units._ADJOINT", adjoint_cost)
    problem = cultures(20, np.linspace(0.1, 4, 37))
    x = np.random.default_rng(0).uniform(0.3, 2, 41)
    expected = central(lambda y: grown(problem, y), x, 1e-7)
    assert linearised(problem, x, True)[1] == pytest.approx(expected, abs=2e-5)
    monkeypatch.setattr("skerry.models.sensitivity.writing.BUFFERED", 100 * stretch)
    assert (found := written(problem, x)) == pytest.approx(expected, abs=2e-5)
    assert np.array_equal(written(problem, x, threads=3), found)


def test_transitions_follow_each_experiments_own_parameters(transitions):
    problem, x = cultures(40), np.random.default_rng(0).uniform(0.3, 2, 81)
    expected = central(lambda y: grown(problem, y), x, 1e-7)
    assert written(problem, x, threads=2) == pytest.approx(expected, abs=2e-5)
    assert transitions


def test_lanes_of_experiments_switch_at_their_own_times():
    problem, x = cultures(5), np.random.default_rng(1).uniform(0.3, 4, 11)
    expected = central(lambda y: grown(problem, y), x, 1e-7)
    assert linearised(problem, x, False)[1] == pytest.approx(expected, abs=2e-5)


def test_experiments_with_their_own_parameters_hold_no_zeros_of_the_others():
    problem = cultures(30, np.linspace(0.1, 4, 1000))
    x, weights = np.random.default_rng(0).uniform(0.3, 2, 61), np.sin(np.arange(30_000))
    block, columns = problem.jacobian(0, x, Accuracy(1e-8)), problem.layout.parts[0].parameters
    assert isinstance(block, BlockJacobian)
    assert sum(values.size for _, _, values in block.blocks) < 0.2 * 61 * 30_000
    expected = central(lambda y: grown(problem, y), x, 1e-8)[:, columns]
    assert np.abs(block.matrix - expected).max() < 1e-4
    assert block.normal()[0] == pytest.approx(expected.T @ expected, rel=1e-4, abs=1e-6)
    assert block.transposed_times(weights) == pytest.approx(weights @ block.matrix)


def test_an_operator_without_a_derivative_is_not_given_one_of_zero():
    graph = Graph()
    root = graph.apply("gamma", graph.load(1))
    with pytest.raises(NotImplementedError, match="gamma"):
        Gradients(graph, {graph.load(1): 0})[root]


def test_standard_errors_do_without_nudges_that_change_the_steps():
    """A nudge of 3e-7 moves the switch across several steps, and 1e-4 past the measurements."""
    times, slope = 1e4 + np.array([0.1, 0.5, 0.9]), "where(t < a, 0, sin(3e4 * (t - a)))"
    problem = equations({"X": slope}, times[:1], estimated={"a": (0, 2e4)})
    expected = -np.sin(3e4 * (times[:1] - 10000.09))
    found = problem.whole_jacobian(np.array([10000.09]), lambda: None)
    assert found[:, 0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("share", range(3))
def test_events_of_the_sbml_suite_have_the_derivatives_of_central_differences(
    reference_data, share
):
    files = sorted((reference_data / "sbml-test-suite").glob("00[3-7]*/*.xml"))
    checked = 0
    for path in [each for each in files if "<event" in each.read_text()][share::45]:
        model = (document := libsbml.readSBMLFromFile(str(path))).getModel()
        values = {p.getId(): p.getValue() for p in model.getListOfParameters() if p.getConstant()}
        species = [each.getId() for each in model.getListOfSpecies()]
        times, ones = np.tile([0.371, 1.937], len(species)), np.ones(2 * len(species))
        with suppress(skerry.InputError):  # as an algebraic rule is
            problem = skerry.Problem(
                model=path,
                parameters={n: {"bounds": [v / 2, 2 * v]} for n, v in values.items() if v > 0},
                data={
                    "time": times,
                    "observable": np.repeat(species, 2),
                    "value": ones,
                    "sd": ones,
                },
            )
            x = 1.013 * problem.box.nominal()
            expected = central(lambda y, p=problem: p.residuals(y, Accuracy(1e-11)).values, x)
            found = linearised(problem, x, stored=True)[1]
            assert found == pytest.approx(expected, abs=1e-4 * np.abs(expected).max()), (
                document.getLocationURI()
            )
            checked += 1
    assert checked >= 2
