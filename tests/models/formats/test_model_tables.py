import numpy as np
import pytest

from skerry.models.formulas.expression import Apply
from skerry.models.study.description import Dose, Schedule
from tests.models.decay import decay, refusal

STEP = {"times": [0, 5], "values": [1, 0]}
EACH = {"bounds": [0.5, 2.5], "per_experiment": True}


def measuring(**observed):
    return {"experiment": list(observed), "time": 1, "observable": [*observed.values()], "value": 1}


def flux(rate):
    return {"extra": {"reaction": "-> A", "rate": rate}}


def test_the_box_follows_the_file():
    box = decay(parameters={"d": {"bounds": [1e-3, 1], "scale": "log", "start": 0.1}}).box
    assert box.names == ("k", "d")
    assert (box.lower.tolist(), box.upper.tolist()) == ([0.1, 1e-3], [10, 1])
    assert box.log.tolist() == [False, True]
    np.testing.assert_equal(box.start, [np.nan, 0.1])


def test_an_experiments_formulas_see_the_unchanged_parameters():
    changes = {"d": "2 * d", "g": "d", "A": "d", "doses": {"time": 1, "add": {"B": "d"}}}
    (experiment,) = decay(experiments={"e": changes}).experiments
    assert experiment.values == {"k": "k", "g": 0.5, "d": Apply("*", (2.0, 0.5)), "u": 1.0}
    assert experiment.initial == {"A": 0.5, "B": 0.0}
    assert experiment.doses == (Dose(1.0, {"B": 0.5}),)


def test_the_defaults_see_an_experiments_changes():
    inputs = {"u": {"times": [0, 5], "values": ["d", 0], "interpolation": "linear"}}
    (experiment,) = decay(states={"A": "d"}, inputs=inputs, experiments={"e": {"d": 3}}).experiments
    assert experiment.initial["A"] == 3
    assert experiment.schedules == {"u": Schedule((0.0, 5.0), (3.0, 0.0), "linear")}
    assert "u" not in experiment.values


def test_doses_are_sorted_and_those_at_one_time_add_up():
    doses = [{"time": t, "add": {"A": amount}} for t, amount in [(5, 1), (2, 2), (5, 3)]]
    assert decay(experiments={"e": {"doses": doses}}).experiments[0].doses == (
        Dose(2.0, {"A": 2.0}),
        Dose(5.0, {"A": Apply("+", (1.0, 3.0))}),
    )


def test_after_a_steady_state_its_changes_last_until_changed_again():
    experiments = {
        "after": {"steady_state": "rest", "B": 4, "g": 3},
        "rest": {"u": 0.1, "d": 7, "g": 2, "A": 9},
    }
    after, rest = decay(measuring(after="A"), experiments=experiments).experiments
    assert after.values == {"k": "k", "g": 3, "d": 7, "u": 0.1}
    assert (after.initial, after.steady_state) == ({"B": 4}, "rest")
    assert rest.initial == {"A": 9, "B": 0}


def test_per_experiment_copies_stand_in_file_order():
    study = decay(
        measuring(z="A", a="A"),
        parameters={"k": EACH, "g": {"bounds": [0, 1]}},
        experiments={"z": {}, "a": {}},
    )
    assert study.box.names == ("k[z]", "k[a]", "g")
    assert [each.values["k"] for each in study.experiments] == ["k[z]", "k[a]"]


def test_a_copy_exists_only_where_a_measurement_can_feel_it():
    study = decay(
        measuring(upstream="A", downstream="B", off="blot", fixed="B"),
        parameters={"k": EACH, "d": EACH, "gain": EACH},
        observables={"blot": "gain * B"},
        experiments={
            "upstream": {},
            "downstream": {},
            "off": {"u": 0, "B": 1},
            "fixed": {"k": 1, "d": 1},
            "unmeasured": {},
        },
    )
    assert study.box.names == (
        "k[upstream]",
        "k[downstream]",
        "d[downstream]",
        "d[off]",
        "gain[off]",
    )
    assert study.experiments[0].values["gain"] == 1.5


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("k[rest]", "k[after]", "a0[rest]", "a0[after]")),
        ({"A": "a0"}, ("k[after]", "a0[after]")),
    ],
)
def test_copies_are_felt_through_a_steady_state(changes, expected):
    study = decay(
        measuring(after="A"),
        states={"A": "a0"},
        parameters={"k": EACH, "a0": EACH},
        experiments={"rest": {}, "after": {"steady_state": "rest", **changes}},
    )
    assert study.box.names == expected


def test_observables_are_written_out_and_come_before_measured_states_and_fluxes():
    study = decay(
        {"time": [1], "lose": [1], "B": [1]},
        observables={"share": "A / total", "total": "A + B", "A": {"transform": "log10"}},
    )
    assert [each.name for each in study.observables] == ["share", "total", "A", "B", "lose"]
    assert study.observables[0].formula == Apply("/", ("A", Apply("+", ("A", "B"))))
    assert (study.observables[2].formula, study.observables[2].transform) == ("A", "log10")


@pytest.mark.parametrize(
    "tables",
    [
        {"states": {"B": "b0"}, "parameters": {"b0": {"bounds": [0, 1]}}, "fluxes": flux("B^-1")},
        {"fluxes": flux("B^(1 - h)"), "parameters": {"h": {"bounds": [0, 1]}}},
        {"fluxes": flux("1 / B"), "experiments": {"e": {"B": 1}}},
        {"fluxes": flux("1 / B"), "experiments": {"e": {"doses": {"time": 0, "add": {"B": 1}}}}},
        {"parameters": {"k": {"bounds": [-1, 1]}}},
    ],
)
def test_what_stays_finite_inside_the_bounds_is_accepted(tables):
    assert "k" in decay(**tables).box.names


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"parameter": {}}, "unknown key 'parameter'. Did you mean 'parameters'?"),
        ({"parameters": {"k": {"bound": [0, 1]}}}, "parameters.k: unknown key 'bound'. Did you"),
        ({"parameters": {"k": {"start": 1}}}, "parameters.k: 'bounds' is missing"),
        ({"parameters": {"k": {"bounds": [2, 1]}}}, "parameters.k: the bounds [2, 1] are reversed"),
        ({"parameters": {"k": {"bounds": [1, 1]}}}, "are equal"),
        ({"parameters": {"k": {"bounds": [0, 5, 1]}}}, "bounds takes two numbers"),
        ({"parameters": {"k": {"bounds": [0, np.inf]}}}, "k.bounds[1]: it should be a finite"),
        ({"parameters": {"k": {"bounds": [0, 1], "scale": "log"}}}, "a log scale needs positive"),
        ({"parameters": {"k": {"bounds": [0, 1], "scale": "ln"}}}, "'linear' or 'log', not"),
        ({"parameters": {"k": {"bounds": [0, 1], "start": 2}}}, "start = 2 is outside"),
        ({"parameters": {"k": [0, 1]}}, "{ bounds = [lower, upper] }"),
        ({"parameters": {"d": True}}, "parameters.d: true is neither"),
        ({"parameters": {"d": np.nan}}, "parameters.d: nan is not a finite number"),
        ({"parameters": {"d": len}}, "parameters.d: a builtin_function_or_method cannot"),
        ({"parameters": {"spare": {"bounds": [0, 1]}}}, "parameters.spare: nothing uses it"),
        ({"parameters": {"d": EACH}}, "parameters.d: no measurement depends on it"),
        ({"experiments": {"e": {"k": 1}}}, "parameters.k: every experiment replaces it"),
        ({"parameters": {"A": 1}}, "parameters.A: 'A' is already a state"),
        ({"states": {"NF-kB": 1}}, "states.NF-kB: a formula could not use this name"),
        ({"states": {"doses": 1}}, "states.doses: experiments use this word"),
        ({"states": {"A": "B"}}, "states.A: 'B' is a state, which cannot be used here"),
        ({"fluxes": flux("kk * A")}, "fluxes.extra.rate: unknown name 'kk'. Did you mean 'k'?"),
        ({"fluxes": flux("2 * lose")}, "'lose' is a flux, which cannot be used here"),
        ({"fluxes": {"v": "A -> B"}}, "fluxes.v: it should be a table"),
        ({"fluxes": flux("-k * A")}, "The reaction gives the direction"),
        ({"fluxes": flux("(k - 1)^0.5")}, "fluxes.extra.rate: a factor can be negative (-0.9)"),
        ({"fluxes": flux("A / 0")}, "fluxes.extra.rate: a factor is 0"),
        ({"fluxes": flux("B^(k - 1)")}, "fluxes.extra.rate: the initial value of 'B' is 0, and"),
        ({"fluxes": flux("1 / u"), "inputs": {"u": 0}}, "fluxes.extra.rate: the input 'u' is 0"),
        ({"fluxes": flux("1 / u"), "inputs": {"u": STEP}}, "a scheduled value of 'u' is 0"),
        ({"states": {"A": -1}}, "the initial value of 'A' is negative (-1)"),
        ({"inputs": {"u": "1 - k"}}, "the input 'u' can be negative (-9)"),
        ({"inputs": {"u": {"times": [0, 0], "values": [1, 2]}}}, "inputs.u: time 0 follows 0"),
        ({"inputs": {"u": {"times": [0], "values": [1, 2]}}}, "one value for each time"),
        ({"observables": {"a": "b", "b": "2 * a"}}, "defined through itself"),
        ({"observables": {"A": "2 * A"}}, "observables.A: 'A' is already a state"),
        ({"observables": {"a": {"sd": 1}}}, "observables.a: 'formula' is missing"),
        ({"observables": {"A": {"sd": 0}}}, "observables.A.sd: it should be greater than 0"),
        ({"experiments": {"e": {"steadystate": "e"}}}, "Did you mean 'steady_state'?"),
        ({"experiments": {"e": {"steady_state": "f"}}}, "unknown experiment 'f'"),
        ({"experiments": {"e": {"steady_state": "e"}}}, "starts from a steady state itself"),
        ({"experiments": {"e": {"A": STEP}}}, "experiments.e.A: only an input can follow"),
        ({"experiments": {"e": {"doses": {"time": 1, "add": {"u": 1}}}}}, "'u' is an input"),
        ({"experiments": {"e": {"doses": {"time": 1, "add": {"A": -1}}}}}, "at time 1 of 'A' is"),
        ({"experiments": {"e": {"doses": {"time": -1, "add": {"A": 1}}}}}, "e.doses[0].time"),
    ],
)
def test_a_fault_is_refused_with_its_key_and_cause(tables, message):
    found = refusal(**tables)
    assert found.startswith("problem: ")
    assert message in found


@pytest.mark.parametrize(
    ("rest", "after", "message"),
    [
        ({"u": {"times": [0], "values": [1]}}, {}, "'rest' has a schedule for 'u'"),
        ({"doses": [{"time": 1, "add": {"A": 1}}]}, {}, "'rest' has doses"),
        ({}, {"a0": 3}, "experiments.after.a0: this change has no effect"),
        (
            {},
            {"A": 0, "g": -1},
            "convert.rate: the initial value of 'A' is 0 in experiment 'after'",
        ),
    ],
)
def test_a_start_from_steady_state_is_checked(rest, after, message):
    assert message in refusal(
        measuring(after="A"),
        states={"A": "a0"},
        parameters={"a0": 1},
        experiments={"rest": rest, "after": {"steady_state": "rest", **after}},
    )


def test_formulas_that_blow_up_when_written_out_are_refused():
    doubling = {f"o{n + 1}": f"o{n} * o{n}" for n in range(40)}
    assert "more than 1,000,000 terms" in refusal(observables={"o0": "A"} | doubling)
    chain = {f"o{n + 1}": f"exp(o{n})" for n in range(2000)}
    assert "more than 60 deep" in refusal(observables={"o0": "A"} | chain)
    long = "+".join(["d"] * 4000)
    assert "10,000,000 terms" in refusal(states={"A": long}, experiments={"e": {"d": long}})
    assert "exponent has more than 1,000" in refusal(fluxes=flux(f"A^({long})"))
