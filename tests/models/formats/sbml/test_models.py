"""SBML models against closed forms and SciPy."""

import libsbml
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import skerry
from skerry.models.gma.system import is_gma
from skerry.models.study.fingerprint import fingerprint
from tests.models.formats.petab.problems import DECAY, courses, load_model, sbml, write

T = np.array([0.0, 0.7, 1.5, 3.0])


@pytest.fixture
def run(tmp_path):
    return lambda times=T, **parts: courses(load_model(tmp_path, sbml(**parts)), times)


def close(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-7)


def test_transport_conserves_amounts_between_compartments_of_different_size(run):
    found = run(
        compartments={"out": 4, "cell": 0.5},
        species={"A": ("out", 8, "amount"), "B": ("cell", 0), "C": ("cell", 6, "only")},
        reactions={"uptake": ("A -> 2 B + C", "out * A")},
    )
    moved = 8 * (1 - np.exp(-T))
    assert found["A"] == close(2 * np.exp(-T))
    assert found["B"] == close(2 * moved / 0.5)
    assert found["C"] == close(3 + moved)
    assert found["uptake"] == close(8 * np.exp(-T))


@pytest.mark.parametrize("growth", [{"rates": {"cell": 1}}, {"rules": {"cell": "2 + time"}}])
def test_a_growing_compartment_dilutes_what_is_in_it(run, growth):
    found = run(
        compartments={"cell": 2},
        species={"A": 3, "idle": 1, "edge": ("cell", 5, "boundary"), "n": ("cell", 4, "only")},
        reactions={"loss": ("A + edge ->", "cell * A")},
        **growth,
    )
    assert found["cell"] == close(2 + T)
    assert found["A"] == close(6 * np.exp(-T) / (2 + T))
    assert found["idle"] == close(2 / (2 + T))
    assert found["edge"] == close(10 / (2 + T))
    assert found["n"] == close(8 + 0 * T)


def test_an_event_that_resizes_a_compartment_keeps_amounts(run):
    found = run(
        species={"A": 3, "B": 1, "C": 1},
        rates={"B": 1},
        events={"swell": ("time >= 1", {"cell": 2, "C": 10})},
    )
    assert found["A"] == close([3, 3, 1.5, 1.5])
    assert found["B"] == close([1, 1.7, 1.5, 3])
    assert found["C"] == close([1, 1, 5, 5])


def test_functions_rules_and_initial_assignments_are_written_out_in_any_order(run):
    found = run(
        species={"S": 0, "P": 0},
        parameters={"v": None, "K": None, "total": None, "x": 3},
        functions={"sat": "lambda(x, K, ratio(x, x + K))", "ratio": "lambda(K, x, K / x)"},
        rules={"v": "total * sat(S, K)", "total": "S + P"},
        initial={"S": "4 * K", "K": "x / 6"},
        reactions={"turn": ("S -> P", "v")},
    )
    slope = lambda t, s: -2 * s / (s + 0.5)  # noqa: E731
    expected = solve_ivp(slope, (0, 3), [2.0], t_eval=T, rtol=1e-11, atol=1e-13).y[0]
    assert found["S"] == close(expected)
    assert found["v"] == close(-slope(0, expected))


def test_local_parameters_conversion_factors_and_named_stoichiometries_apply(run):
    def edit(model):
        local = model.getReaction(0).getKineticLaw().createLocalParameter()
        local.setId("k"), local.setValue(2)
        model.getReaction(0).getProduct(0).setId("n")
        model.getSpecies("C").setConversionFactor("k")

    found = run(
        species={"A": 0, "B": 0, "C": 0},
        parameters={"k": 7},
        reactions={"make": ("-> A + B + C", "k")},
        rules={"n": "time"},
        edit=edit,
    )
    assert [found[name] for name in "ABC"] == [close(T**2), close(2 * T), close(14 * T)]
    assert found["make"] == close(2 + 0 * T)


def test_a_brief_pulse_is_not_stepped_over(run):
    pulse = "piecewise(1000, time >= 1 && time < 1.001, 0)"
    found = run(species={"A": 0}, reactions={"feed": ("-> A", pulse)})
    assert found["A"] == close([0, 0, 1, 1])


def test_a_rate_rule_may_take_its_variable_below_zero(run):
    found = run(parameters={"x": 1, "v": 0}, rates={"x": "v", "v": "-x"})
    assert found["x"] == close(np.cos(T))


def test_an_event_fires_each_time_that_its_state_reaches_the_threshold(run):
    found = run(
        parameters={"x": 2, "count": 0},
        rates={"x": "-x"},
        events={"refill": ("x < 1", {"x": 2, "count": "count + 1"})},
    )
    assert found["count"] == close(T // np.log(2))
    assert found["x"] == close(2 * np.exp(-(T % np.log(2))))


def test_of_events_that_fire_together_the_lowest_priority_has_the_last_word(run):
    def edit(model):
        for event, priority in zip(model.getListOfEvents(), "12", strict=True):
            event.createPriority().setMath(libsbml.parseL3Formula(priority))

    events = {"low": ("time >= 1", {"x": 1}), "high": ("time >= 1", {"x": 2})}
    assert run(parameters={"x": 0}, events=events, edit=edit)["x"] == close([0, 0, 1, 1])


@pytest.mark.parametrize(("before", "expected"), [(True, 0), (False, 1)])
def test_a_trigger_that_holds_at_the_start_fires_only_if_it_was_false_before(run, before, expected):
    found = run(
        parameters={"x": 0},
        events={"first": ("time >= 0", {"x": 1})},
        edit=lambda model: model.getEvent(0).getTrigger().setInitialValue(before),
    )
    assert found["x"] == close(expected + 0 * T)


def test_a_level_2_model_is_read(run):
    found = run(species={"A": 2}, reactions={"pair": ("2 A ->", "A^2")}, level=(2, 4))
    assert found["A"] == close(2 / (1 + 4 * T))


def test_a_model_in_which_nothing_moves_still_has_its_rules(run):
    assert run(parameters={"x": None}, rules={"x": "2 * time"})["x"] == close(2 * T)


def test_a_power_law_keeps_its_factors_and_a_state_may_empty(tmp_path):
    model = sbml(species={"A": 1, "B": 4}, reactions={"loss": ("A ->", "cell * A^0.5 * B / 4")})
    problem = load_model(tmp_path, model)
    assert problem.study.fluxes[0].factors == (("A", 0.5),)
    assert not problem.study.signed
    assert courses(problem, T)["A"] == close(np.maximum(1 - T / 2, 0) ** 2)


def test_a_power_of_a_scaled_state_is_a_power_law_with_its_released_fingerprint(tmp_path):
    model = sbml(
        species={"A": 2, "B": 1},
        parameters={"k": 0.5, "K": 2, "g": 0.5},
        reactions={"r": ("A -> B", "k*(A/K)^g")},
    )
    rows = "".join(f"\n{name}|0.1|10|0.5|true" for name in "kKg")
    table = f"parameterId|lowerBound|upperBound|nominalValue|estimate{rows}"
    problem = skerry.load(write(tmp_path, 2, model, parameter=table))
    assert is_gma(problem.study)
    assert problem.predict([0.5, 2, 0.5]) == close([(2**0.5 - 0.25 / 2**0.5) ** 2])
    assert fingerprint(problem.study).startswith("8c6e21b266b3d542")


def test_the_root_of_a_square_keeps_a_negative_state_positive(run):
    assert run(parameters={"x": -1}, rates={"x": "(x^2)^0.5"})["x"] == close(-np.exp(-T))


@pytest.mark.parametrize(
    ("drain", "start", "signed"),
    [("A^1.5 / (1 + A)", 1, False), ("A^1.5 + 1", 1, True), ("A^1.5", -1, True), ("A^2", 1, True)],
)
def test_states_are_held_at_zero_or_above_only_where_the_model_proves_it(
    tmp_path, drain, start, signed
):
    model = sbml(species={"A": start}, reactions={"loss": ("A ->", drain)})
    assert load_model(tmp_path, model).study.signed == signed


def test_rate_of_follows_reactions_rules_and_a_growing_compartment(tmp_path):
    model = sbml(
        species={"A": 2},
        parameters={"slope": 0, "growth": 0, "none": 0, "k": 0.5},
        reactions={"loss": ("A ->", "k * A * cell")},
        rates={"cell": "0.25 * cell"},
        functions={"twice": "lambda(x, 2 * rateOf(x))"},
        rules={"slope": "rateOf(A)", "growth": "twice(cell)", "none": "rateOf(k)"},
    )
    found = courses(load_model(tmp_path, model), [2.0])
    assert found["slope"] == pytest.approx(-0.75 * 2 * np.exp(-1.5), rel=1e-5)
    assert found["growth"] == pytest.approx(0.5 * np.exp(0.5), rel=1e-5)
    assert found["none"] == 0


def test_the_factorial_of_a_variable_is_the_gamma_function(tmp_path):
    model = sbml(parameters={"x": 0}, rules={"x": "factorial(time)"})
    found = courses(load_model(tmp_path, model), [0, 0.5, 4, 20])["x"]
    assert found == pytest.approx([1, np.sqrt(np.pi) / 2, 24, 2432902008176640000], rel=1e-11)


def _math(create, text):
    return lambda model: create(model).setMath(libsbml.parseL3Formula(text))


X = {"parameters": {"x": 1, "z": 1}}
QUAL = 'xmlns:qual="http://www.sbml.org/sbml/level3/version1/qual/version1" qual:required="true"'
REFUSED = {
    "algebraic rules": sbml(**X, edit=_math(lambda m: m.createAlgebraicRule(), "x - z")),
    "'delay' is not supported": sbml(**X, rates={"x": "delay(x, 1)"}),
    "no rateOf 'z'": sbml(**X, rates={"x": "rateOf(z)"}, rules={"z": "time"}),
    "fast reactions": sbml(
        species={"A": 1},
        reactions={"r": ("A ->", "A")},
        level=(3, 1),
        edit=lambda model: model.getReaction(0).setFast(True),
    ),
    "package 'qual'": DECAY.replace("<sbml ", f"<sbml {QUAL} ").replace(
        "</model>", "<qual:listOfTransitions/></model>"
    ),
    "in terms of itself": sbml(**X, rules={"x": "z", "z": "x + 1"}),
    "'f' calls itself": sbml(**X, functions={"f": "lambda(a, f(a))"}, rates={"x": "f(x)"}),
    "'q' is not defined": sbml(**X, rates={"x": "q"}),
    "'z' has no value": sbml(parameters={"x": 1, "z": None}, rates={"x": "z"}),
    "both by a rule and by reaction": sbml(
        species={"A": 1}, reactions={"r": ("A ->", "A")}, rates={"A": 1}
    ),
    "DOCTYPE": DECAY.replace("<sbml ", '<!DOCTYPE sbml [<!ENTITY a "b">]><sbml '),
    "nested more than 300": DECAY.replace(
        "<ci> k </ci>", "<apply><abs/>" * 400 + "<ci>k</ci>" + "</apply>" * 400
    ),
    "'1,5' is not a number": DECAY.replace("<ci> k </ci>", "<cn>1,5</cn>"),
    "'1.5' is not a number": DECAY.replace("<ci> k </ci>", '<cn type="integer">1.5</cn>'),
    "valid integer": DECAY.replace("<ci> k </ci>", '<cn type="integer">10000000000</cn>'),
    "not XML": "A -> ; k * A",
    "Invalid syntax for an 'id'": DECAY.replace('"k"', '"k; import os"'),
    "not valid SBML": DECAY.replace("<kineticLaw>", "<kineticLaw><rate/>"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_simulated_is_refused_by_name(tmp_path, message):
    with pytest.raises(skerry.InputError, match=message) as caught:
        load_model(tmp_path, REFUSED[message])
    assert str(caught.value).startswith(str(tmp_path))
