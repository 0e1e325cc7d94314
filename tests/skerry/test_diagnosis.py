import numpy as np
import pytest

import skerry
from skerry.diagnosis import first_failure

SHORT = {"seed": 1, "islands": 2, "max_epochs": 1, "workers": 0}
K = {"bounds": [0.01, 10], "scale": "log"}
LOSS = {"loss": {"reaction": "X ->", "rate": "k * X"}}


def test_a_problem_with_nothing_to_estimate_is_scored_but_not_fitted(cli, here):
    text = (here / "problem.toml").read_text().partition("[parameters]")[0]
    (here / "problem.toml").write_text(f"{text}[parameters]\nk_absorb=1\nk_clear=1\ng_clear=1")
    refused = cli("fit problem.toml --out run")
    assert refused.code == 2
    assert "problem.toml: parameters: none is estimated" in refused.err
    assert not (here / "run").exists()
    assert "`fit` will refuse it" in cli("check problem.toml").out
    assert '"status": "ok"' in cli("evaluate problem.toml").out


@pytest.mark.parametrize(("k", "time"), [(0.2, 4), (0.3, 2), (0.6, 1)])
def test_a_blow_up_is_placed_at_the_first_measurement_after_it(k, time):
    # X' = k u X^2 from 2 blows up at 1 / (2 k u).
    problem = skerry.Problem(
        states={"X": 2},
        inputs={"u": 0.01},
        fluxes={"grow": {"reaction": "-> X", "rate": "k * u * X^2"}},
        parameters={"k": K},
        experiments={"calm": {}, "wild": {"u": 1}},
        data={"experiment": ["calm"] * 3 + ["wild"] * 3, "time": [1, 2, 4] * 2, "X": 1},
    )
    assert first_failure(problem, np.array([0.1])) is None
    with pytest.raises(skerry.SimulationError, match=f"'wild' blew up by time {time}"):
        skerry.simulate(problem, [k])


def test_a_hopeless_fit_names_the_measurement_that_has_no_logarithm(decay):
    problem = decay(
        states={"X": 0},
        fluxes={"make": {"reaction": "-> X", "rate": "k"}},
        observables={"X": {"transform": "log"}},
        data={"time": [0, 1], "X": [0.01, 1]},
    )
    cause = "by time 0, where 'X' is measured on a log scale"
    with pytest.raises(skerry.InputError, match=f"^problem: All .*{cause}"):
        skerry.fit(problem, **SHORT)
    assert cause in str(skerry.check(problem))


def changed(fluxes=LOSS, experiments=None, **tables):
    tables = {"states": {"X": 2, "Y": 1}, "parameters": {"k": K}, "inputs": {"u": 1}} | tables
    data = {"experiment": "e", "time": [1, 2], "X": [1.2, 0.7]}
    return skerry.Problem(fluxes=fluxes, experiments=experiments, data=data, **tables)


def test_an_experiment_whose_start_has_no_steady_state_names_both():
    problem = changed(
        {"make": {"reaction": "-> X", "rate": "k"}}, {"rest": {}, "e": {"steady_state": "rest"}}
    )
    assert "'e' cannot start, as 'rest' reached no steady state" in str(skerry.check(problem))


@pytest.mark.parametrize(
    ("tables", "note"),
    [
        (
            {
                "fluxes": LOSS | {"other": {"reaction": "Y ->", "rate": "q * X * Y"}},
                "parameters": {"k": K, "q": K},
            },
            "No measurement depends on 'q', so",
        ),
        ({"inputs": {"u": {"times": [1], "values": [4]}}}, "'u' has its first value from time 0"),
        ({"experiments": {"e": {"doses": [{"time": 60, "add": {"X": 1}}]}}}, "Every dose in 'e'"),
    ],
)
def test_a_likely_slip_is_noted_by_check_and_by_fit(tables, note):
    problem = changed(**tables)
    assert note in str(skerry.check(problem))
    (said,) = skerry.fit(problem, **SHORT).notes
    assert note in said


def test_a_parameter_that_acts_only_before_time_0_raises_no_doubt():
    problem = changed(
        LOSS | {"make": {"reaction": "-> X", "rate": "q * u"}},
        {"rest": {}, "e": {"steady_state": "rest", "u": 0}},
        parameters={"k": K, "q": K},
    )
    assert skerry.fit(problem, **SHORT).notes == ()


def test_a_sparse_fit_says_when_it_can_prune_nothing(decay):
    assert "nothing to prune" in skerry.fit(decay(), sparse=True, **SHORT).notes[0]


def test_the_wrong_kind_of_argument_is_named(cli, decay):
    assert "this is a data table" in cli("check data.csv").err
    assert "Did you mean problem.toml?" in cli("check .").err
    with pytest.raises(skerry.InputError, match="problem cannot be a dict"):
        skerry.fit({})
    with pytest.raises(skerry.InputError, match="config cannot be a dict"):
        skerry.fit(decay(), config={"islands": 2})
    with pytest.raises(skerry.InputError, match="times cannot be '0:1:3'"):
        skerry.simulate(decay(), times="0:1:3")


def at_rest(reactions, **tables):
    fluxes = {f"v{i}": {"reaction": r, "rate": v} for i, (r, v) in enumerate(reactions.items())}
    states = {name: 1 for text in reactions for name in text.split() if name.isalpha()}
    data = {"experiment": list(tables.get("experiments", "e")), "time": np.inf, "A": 1}
    return skerry.check(skerry.Problem(states=states, fluxes=fluxes, data=data, **tables))


def test_check_names_pools_without_minus_signs():
    found = at_rest(
        {
            "A + E -> C": "A * E",
            "C -> E + P": "C",
            "2 P -> D": "P",
            "D -> 2 A": "D",
        }
    )
    assert found.pools == ({"A": 1, "C": 1, "P": 1, "D": 2}, {"E": 1, "C": 1})
    assert "Conserved    A + C + P + 2 D\n             E + C\n" in str(found)
    assert found.blocked == ()


def test_check_names_a_blocked_flux_and_the_state_that_runs_away():
    found = at_rest({"-> A": "1", "A ->": "A", "A -> B": "A", "B -> C": "B", "A -> D": "A - D"})
    assert found.blocked == ("v2", "v3")
    assert "The stoichiometry blocks 'v2', 'v3'" in str(found)
    assert "'e' reached no steady state: 'C' ran away." in str(found)


def test_check_names_what_a_knockout_blocks():
    found = at_rest(
        {"-> A": "1", "A ->": "A", "A -> B": "on * A", "B ->": "B"},
        inputs={"on": 1},
        experiments={"wild": {}, "mutant": {"on": 0}},
    )
    assert "What is set to 0 in 'mutant' blocks 'v3'" in str(found)


def test_a_blow_up_on_the_way_to_a_steady_state_names_the_state_and_no_time():
    found = at_rest({"-> A": "2 * A^2", "A -> B": "A^0.01", "B ->": "B"})
    assert "experiment 'e' blew up: 'A' ran away." in str(found)


def test_a_simulation_without_data_names_the_state_that_blows_up():
    fluxes = {"grow": {"reaction": "-> X", "rate": "X^2"}}
    with pytest.raises(skerry.SimulationError, match=r"blew up: 'X' ran away\.$"):
        skerry.simulate(skerry.Problem(states={"X": 1, "Y": 1}, fluxes=fluxes))
