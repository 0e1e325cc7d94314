import json
from itertools import permutations

import numpy as np
import pytest

import skerry
from benchmarks.optima import KINDS, oral
from skerry.analysis.appraisal import appraise_unasked
from skerry.analysis.subject import Subject
from skerry.islands.core.minima import lowest_distinct
from tests.skerry.analysis.cases import WIDE, decay, fitted, stored
from tests.skerry.reporting.cases import reported

QUICK = {"seed": 1, "workers": 0, "islands": 4, "max_epochs": 2}


def verdicts(found):
    return {name: each.verdict for name, each in found.parameters.items()}


def test_flip_flop_kinetics_are_named_wherever_the_fit_is_shown(tmp_path):
    result = skerry.fit(stored("two-optima"), out=tmp_path, seed=1, workers=0)
    saved = json.loads((tmp_path / "result.json").read_text())
    (other,) = saved["other_optima"]
    slow, fast = sorted([saved["parameters"], other["parameters"]], key=lambda each: each["ka"])
    assert slow == pytest.approx({"ka": 0.1483, "ke": 1.3075, "V": 2.333}, rel=1e-3)
    assert fast == pytest.approx({"ka": 1.3075, "ke": 0.1483, "V": 20.58}, rel=1e-3)
    assert other["cost"] == pytest.approx(result.cost, rel=1e-4)
    analysis = skerry.analyze(tmp_path, profiles=True, bootstrap=3, workers=0)
    prose, tables = reported(tmp_path)
    for found in (skerry.Result.load(tmp_path).uncertainty, analysis):
        assert set(verdicts(found).values()) == {"ambiguous"}
        assert not any(each.identifiable for each in found.parameters.values())
    for shown in (str(result), str(analysis), prose, result._repr_html_()):
        assert f"ka = {other['parameters']['ka']:.4g}" in shown
        assert "0 of 3 parameters are determined" in shown
    column = list(tables["Other optima"].values())[-1]
    assert column == pytest.approx(list(other["parameters"].values()), rel=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_names_as_many_optima_as_the_model_has(kind):
    expected, make = KINDS[kind]
    assert len(make(np.random.default_rng(7))(**QUICK).other_optima) == expected


def test_the_optima_of_a_chain_are_the_orders_of_its_rates():
    result = KINDS["three steps"][1](np.random.default_rng(1))(**QUICK)
    found = sorted(each.x.round(1).tolist() for each in (result, *result.other_optima))
    assert found == sorted(map(list, permutations(result.x.round(1).tolist())))


def test_what_both_optima_agree_on_stays_determined():
    result = KINDS["peak"][1](np.random.default_rng(1))(**QUICK)
    assert result.other_optima[0].x == pytest.approx(result.x * [1, 1, -1], rel=1e-4)
    assert list(verdicts(result.uncertainty).values()) == ["determined", "determined", "ambiguous"]


@pytest.mark.parametrize("kind", ["flip-flop", "two pools", "squared rate", "three steps"])
def test_symmetries_are_found_though_the_search_saw_one_optimum(kind):
    expected, make = KINDS[kind]
    result = make(np.random.default_rng(2))(**QUICK)
    found = appraise_unasked(Subject(result.origin[0], result.x), True, [])
    assert len(found.other_optima) == expected


def test_points_that_have_not_converged_are_no_optima():
    problem = oral(np.random.default_rng(0), V={"bounds": [10, 100]}).args[0]
    result = fitted(problem)
    scatter = np.exp(
        np.random.default_rng(0).normal(size=(40, 3)) * np.geomspace(0.01, 1, 40)[:, None]
    )
    found = appraise_unasked(Subject(problem, result.x), True, list(result.x * scatter))
    assert found == result.uncertainty
    assert set(verdicts(found).values()) == {"determined"}


@pytest.mark.parametrize(("rise", "named"), [(2.5, 1), (5.5, 0)])
def test_an_optimum_counts_if_a_likelihood_ratio_test_would_keep_it(rise, named):
    # The first point fixes g up to its sign, and the second costs `rise` if that is negative.
    result = skerry.curve_fit(
        lambda x, g: np.array([g * g, g]),
        None,
        [1, 1],
        sigma=[0.001, 2 / np.sqrt(rise)],
        bounds=(-3, 3),
        **QUICK,
    )
    assert [each.cost for each in result.other_optima] == pytest.approx([rise] * named, rel=1e-3)


def test_a_valley_that_touches_a_bound_opens_an_end_and_is_no_optimum():
    # On a^2 + b = 1/2 at a = 0, the derivatives alone would call b determined.
    problem = decay("(a^2 + b) * X", {"a": {"bounds": [0, 0.6]}, "b": {"bounds": [0.01, 2]}})
    rate = fitted(decay("k * X", {"k": WIDE})).x[0]
    along = [np.array([a, rate - a * a]) for a in (0.3, 0.5)]
    found = appraise_unasked(Subject(problem, np.array([0.0, rate])), True, along)
    assert not found.other_optima
    assert found.parameters["b"].lower is None


def test_a_resumed_run_names_the_same_optima_to_the_bit(tmp_path):
    fit = KINDS["three steps"][1](np.random.default_rng(1))
    fit(out=tmp_path, **QUICK | {"max_epochs": 1})
    resumed = skerry.resume(tmp_path, max_epochs=2, workers=0)
    assert resumed.other_optima == fit(**QUICK).other_optima != ()


def test_an_analysis_finds_what_an_earlier_fit_did_not_store():
    result = KINDS["alias"][1](np.random.default_rng(1))(**QUICK)
    found = skerry.analyze(result.model_copy(update={"other_optima": ()}), seeds=2, workers=0)
    w = sorted([result.x[1], *(each.x[1] for each in found.other_optima)])
    assert w[1:] == pytest.approx([2 * np.pi - w[0], 2 * np.pi + w[0]], rel=1e-4)


def test_a_band_holds_the_curve_of_every_optimum():
    times = np.arange(1.0, 5.0)  # at which w looks like 2 pi - w
    problem = skerry.Problem(
        states={"X": 0},
        fluxes={"clock": {"reaction": "-> X", "rate": "1"}},
        parameters={"w": {"bounds": [0.5, 6]}},
        observables={"y": "2 + cos(w * X)"},
        data={"time": times, "y": 2 + np.cos(times), "y_sd": [0.01] * 4},
    )
    (band,) = skerry.analyze(fitted(problem), workers=0).bands
    for w in (1, 2 * np.pi - 1):
        truth = 2 + np.cos(w * np.array(band.time))
        assert np.all(
            (np.array(band.lower) - 1e-3 <= truth) & (truth <= np.array(band.upper) + 1e-3)
        )


def test_a_flat_valley_leaves_room_for_a_higher_minimum():
    valley = [[5.0, a, 1 / a] for a in np.geomspace(0.1, 10, 100).tolist()]
    kept = lowest_distinct([*valley, [6.0, 3.0, 3.0], [6.5, 3.001, 3.0], [np.inf, 1.0, 1.0]])
    assert [each for each in kept if each[0] > 5] == [[6.0, 3.0, 3.0]]
