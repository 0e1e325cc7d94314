"""Scales, offsets and noise levels against a numerical search for them."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

import skerry
from skerry.models.problem import Problem
from tests.models.formats.petab.problems import write
from tests.models.studies import central, linearised

TIMES = np.linspace(0.2, 4, 12)


def blots(observables, rate="k * X", values=None, unit=1.0, **parameters):
    """Parameters are given by their bounds or their tables."""
    rng = np.random.default_rng(0)
    data = {name: (3 * np.exp(-TIMES) + 0.5) * rng.lognormal(0, 0.1, 12) for name in observables}
    tables = {n: p if isinstance(p, dict) else {"bounds": p} for n, p in parameters.items()}
    return Problem(
        states={"X": unit},
        fluxes={"v": {"reaction": "X ->", "rate": rate}},
        observables={
            name: dict(zip(("formula", "sd", "transform", "noise"), each, strict=False))
            for name, each in observables.items()
        },
        parameters={"k": {"bounds": [0.1, 10]}} | tables,
        data={"time": TIMES} | data | (values or {}),
    )


def solved(problem):
    return "".join(sorted(set(problem.box.names) - set(problem.searched.box.names)))


def check_optimum(problem, x):
    """No numerical search over the solved parameters, from there or elsewhere, does better."""
    box, whole = problem.box, problem.completed(x)
    inner = [name not in problem.searched.box.names for name in box.names]
    assert np.all((box.lower <= whole) & (whole <= box.upper))
    best = problem.searched.assess(x[None]).costs[0]
    assert problem.costs(whole)[0] == pytest.approx(best, rel=1e-12)

    def cost(unit):
        return min(problem.costs(np.where(inner, box.from_unit(unit), whole))[0], 1e9)

    for start in (box.to_unit(whole), np.full(len(box), 0.5)):
        assert minimize(cost, start, bounds=[(0, 1)] * len(box)).fun > best - 1e-7


WIDE = [0.01, 10]
CASES = {
    "a line": ({"y": ("a * X + b", "s")}, {}, "abs"),
    "a log scale": ({"y": ("a * (X + b)", "s", "log10")}, {}, "as"),
    "an offset on a log scale": ({"y": ("a * X + b", "s", "log")}, {}, "s"),
    "noise that follows the state": ({"y": ("X / 2 * a - (1 - b)", "s * (1 + X)")}, {}, "abs"),
    "noise that follows the scale": ({"y": ("a * X + b", "s * a")}, {}, "bs"),
    "a sum of levels": ({"y": ("a * X", "s + b")}, {}, "a"),
    "a product of levels": ({"y": ("a * X", "s * b")}, {}, "a"),
    "a product of scales": ({"y": ("a * b * X", "s")}, {}, "as"),
    "a square": ({"y": ("a * a * X + 1 / (1 + b)", "s")}, {}, "s"),
    "totals": ({"y": ("X / (2 * a) + 1 / b", "s")}, {}, "abs"),
    "a total on a log scale": ({"y": ("(X + b) / a", "s", "log")}, {}, "as"),
    "a total that may be zero": ({"y": ("X / a + b", "s")}, {"a": [0, 9]}, "bs"),
    "a total beyond its bounds": ({"y": ("X / a + b", "s")}, {"a": [3, 9]}, "abs"),
    "a total that also multiplies": ({"y": ("X / a + a * b", "s")}, {}, "bs"),
    "two that cannot be told apart": ({"y": ("a * X + b * X", "s")}, {}, "abs"),
    "a scale of two levels": ({"y": ("a * X", "s"), "z": ("a * X", "b")}, {}, "bs"),
    "a shared offset": ({"y": ("a * X + b", "s"), "z": ("X + b", "s")}, {}, "abs"),
    "linear and log": ({"y": ("a * X + b", "s"), "z": ("a * X", "s", "log")}, {}, "bs"),
    "laplace": ({"y": ("a * X", "s"), "z": ("b * X", "s", "linear", "laplace")}, {}, "as"),
    "limits": ({"y": ("a * X + b", "s")}, {"values": {"y": ["<9", *range(11)]}}, ""),
    "the dynamics": ({"y": ("a * X + b", "s")}, {"rate": "k * a * abs(X)"}, "bs"),
    "a prior": ({"y": ("a * X + b", "s")}, {"a": {"bounds": WIDE, "prior": "normal(1, 1)"}}, "bs"),
    "bounds of zero": ({"y": ("a * (X + b)", "s", "log")}, {"a": [0, 9], "s": [0, 9]}, "as"),
    "negative factors": (
        {"y": ("-a * X", "abs(b) * -s", "log")},
        {"a": [-9, -1], "s": [-9, 0]},
        "",
    ),
    "small units": ({"y": ("a * X + b^2", "s")}, {"unit": 1e-18, "a": [1e17, 1e19]}, "as"),
}


@pytest.mark.parametrize("case", CASES)
def test_closed_forms_are_used_just_where_they_give_the_optimum(case):
    observables, changes, expected = CASES[case]
    problem = blots(observables, **dict.fromkeys("abs", WIDE) | changes)
    assert solved(problem) == expected
    if expected:
        check_optimum(problem, np.full(len(problem.searched.box), 0.8))


@pytest.mark.parametrize("seed", range(12))
def test_the_optimum_is_found_on_any_edge_or_corner_of_the_bounds(seed):
    rng = np.random.default_rng(seed)
    a, b, s = np.sort(rng.uniform([[0], [-1], [0.01]], [[6], [2], [1]], (3, 2))).tolist()
    check_optimum(blots({"y": ("a * X + b", "s")}, a=a, b=b, s=s), rng.uniform(0.3, 2, 1))


@pytest.mark.parametrize("rate", ["k * X", "k * abs(X)"])
@pytest.mark.parametrize("upper", [2, 10], ids=["on a bound", "inside"])
def test_the_rows_give_the_gradient_of_the_concentrated_cost(rate, upper):
    searched = blots(
        {"y": ("a * X + b", "s * (1 + X)")}, rate, a=[0, upper], b=WIDE, s=WIDE
    ).searched
    residuals, matrix = linearised(searched, [0.8])
    expected = central(lambda x: searched.assess(x[None], tolerance=1e-11).costs[0], [0.8])
    assert matrix.T @ residuals == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("rate", ["k * X", "k * abs(X)"])
def test_a_cost_is_the_same_bits_in_any_batch_and_after_pickling(rate):
    observables = {"y": ("a * X + b", "s"), "z": ("c * X", "s", "log")}
    problem = blots(observables, rate, **dict.fromkeys("abcs", WIDE))
    for objective in (problem, problem.searched):
        x = objective.box.from_unit(np.random.default_rng(0).random((37, len(objective.box))))
        together, copy = objective.assess(x).costs, pickle.loads(pickle.dumps(objective))
        assert np.isfinite(together).all()
        assert np.array_equal([copy.assess(row[None]).costs[0] for row in x], together)


def test_a_flat_prior_that_is_narrower_than_the_bounds_is_respected():
    study = blots(
        {"y": ("a * X", "s")}, a={"bounds": [1, 2], "prior": "uniform(1, 2)"}, s=WIDE
    ).study
    assert solved(Problem.from_study(study)) == "as"
    wider = replace(study.box, upper=np.full(3, 10.0))
    assert solved(Problem.from_study(replace(study, box=wider))) == "s"


def test_a_placeholder_is_solved_for_each_experiment_and_an_infinite_bound_does_no_harm(tmp_path):
    rows = [
        f"y|{name}|{time}|{gain * np.exp(-time) + noise}|{scale};o|{level}"
        for name, gain, scale, level in (("c", 2, "a", "s"), ("d", 5, "b", "t"))
        for time, noise in enumerate([0.1, -0.2, 0.05, 0.1])
    ]
    tables = {
        "parameter": "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
        "k|log10|0.01|10|0.5|1\na|lin|-inf|inf|1|1\nb|log10|0|inf|1|1\no|lin|0|0|0|1\n"
        "s|log10|0.001|10|1|1\nt|lin|0|inf|1|1",
        "condition": "conditionId\nc\nd",
        "observable": "observableId|observableFormula|noiseFormula\n"
        "y|observableParameter1_y * A + observableParameter2_y|noiseParameter1_y",
        "measurement": "observableId|simulationConditionId|time|measurement|observableParameters|"
        "noiseParameters\n" + "\n".join(rows),
    }
    problem = skerry.load(write(tmp_path, 1, **tables))
    assert solved(problem) == "abst"
    check_optimum(problem, np.array([0.8]))


def test_cores_are_planned_for_the_parameters_that_are_searched():
    problem = blots(
        {"y": ("a * X", "s")}, a=WIDE, s=WIDE, k={"bounds": [1, 9], "prior": "normal(2, 1)"}
    )
    assert skerry.check(problem, cores=64, settings={"islands": 8}).workers == 8
