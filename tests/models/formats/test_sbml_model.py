"""A problem file that names an SBML model."""

import numpy as np
import pytest

import skerry
from skerry import InputError, Problem
from skerry.models.formats.problem_file import study_files, study_from_files
from skerry.models.gma.system import is_gma
from skerry.models.study.fingerprint import fingerprint
from tests.models.formats.petab.problems import courses, sbml


def local(model):
    parameter = model.getReaction("loss").getKineticLaw().createLocalParameter()
    parameter.setId("k"), parameter.setValue(0.5)


MODEL = sbml(
    compartments={"cell": 2},
    species={"A": 3, "B": 0, "food": ("cell", 1, "boundary")},
    parameters={"k": 0.25, "total": None, "share": None},
    initial={"total": "2 * A"},
    rules={"share": "A / total"},
    reactions={"loss": ("A -> B", "cell * k * A"), "feed": ("food -> B", "cell * k * food")},
    edit=local,
)
BOUNDS = {"bounds": [0.01, 10]}


def close(expected):
    return pytest.approx(expected, rel=2e-5)


@pytest.fixture
def problem(tmp_path):
    def build(model=MODEL, **tables):
        (tmp_path / "m.xml").write_text(model)
        return Problem(model=tmp_path / "m.xml", **tables)

    return build


def test_a_bare_model_is_simulated_and_cannot_be_scored(tmp_path):
    (tmp_path / "m.xml").write_text(MODEL)
    found = courses(tmp_path / "m.xml", [2.0])
    assert found["A"] == close([3 / np.e])
    assert found["B"] == close([3 - 3 / np.e + 0.5])
    assert (found["share"], found["loss"]) == (close([0.5 / np.e]), close([3 / np.e]))
    assert max(skerry.simulate(tmp_path / "m.xml")["time"].to_pylist()) == 100
    for function in (skerry.evaluate, skerry.check, skerry.fit):
        with pytest.raises(InputError, match="a model without data"):
            function(tmp_path / "m.xml")


@pytest.mark.parametrize("key", ['"loss.k"', "loss.k"])
def test_local_parameters_and_initial_values_are_fitted_and_the_run_reopens(tmp_path, key):
    (tmp_path / "m.xml").write_text(MODEL)
    rows = "".join(f"{t},{2 * 5 * np.exp(-0.8 * t)}\n" for t in range(6))
    (tmp_path / "data.csv").write_text(f"time,blot\n{rows}")
    (tmp_path / "p.toml").write_text(
        'model = "m.xml"\ndata = "data.csv"\n[observables]\nblot = "gain * A"\n[parameters]\n'
        f"gain = 2\n{key} = {{ bounds = [0.01, 10] }}\nA = {{ bounds = [4, 10] }}\n"
    )
    box = skerry.load(tmp_path / "p.toml").box
    assert (box.start[0], list(box.stated)) == (0.5, [0.5, 3])
    result = skerry.fit(tmp_path / "p.toml", out=tmp_path / "run", seed=1, workers=0, max_epochs=2)
    assert result.parameters == pytest.approx({"loss.k": 0.8, "A": 5}, rel=1e-5)
    (tmp_path / "m.xml").unlink()
    assert courses(tmp_path / "run", [0.0])["share"] == close([0.5])


def test_experiments_change_ids_and_initial_assignments_follow(problem):
    experiments = {
        "more": {"A": "2 * A", "loss.k": "4 * loss.k"},
        "fed": {"k": {"times": [0, 1], "values": [0, 1], "interpolation": "linear"}, "A": 0.5},
        "dosed": {"doses": [{"time": 1, "add": {"food": 1, "A": 1}}], "cell": 5},
    }
    data = {"experiment": "more", "time": [1], "A": 1}
    found = problem(experiments=experiments, data=data)
    assert courses(found, [1.0], "more")["share"] == close([0.5 * np.exp(-2)])
    assert courses(found, [2.0], "fed")["B"] == close([1.5 + 0.5 - 0.5 / np.e])
    left = 3 / np.e + np.exp(-0.5)
    assert courses(found, [2.0], "dosed")["B"] == close([4 - left + 0.75])
    stored = study_from_files(study_files(found.study), "stored")
    assert fingerprint(stored) == fingerprint(found.study)


def test_what_the_model_works_out_at_its_start_is_kept_after_a_steady_state(problem):
    experiments = {"rest": {"A": 4, "food": 0}, "then": {"steady_state": "rest", "A": 1}}
    found = courses(problem(experiments=experiments), [0.0], "then")
    assert (found["share"], found["B"]) == (close([1 / 8]), close([4]))


def test_a_parameter_may_be_a_formula_of_others(problem):
    found = problem(parameters={"loss.k": "2 * shared", "k": "shared", "shared": BOUNDS})
    table = skerry.simulate(found, {"shared": 1}, times=[1]).to_pylist()
    assert [row["value"] for row in table if row["observable"] == "A"] == close([3 * np.exp(-2)])


def test_the_problem_file_adds_derivatives_and_events_to_the_model(problem):
    found = problem(
        derivatives={"cell": "1"},
        events={"halt": {"when": "time > 2", "set": {"loss.k": 0}}},
        experiments={"e": {"doses": [{"time": 3, "add": {"A": 1}}]}},
    )
    assert courses(found, [4.0])["A"] == close([(6 / np.e + 5) / 6])


@pytest.mark.parametrize("law", ["k * A^g * I^h", "k * (A / 2)^g - back * B^0.5", "k * A"])
def test_a_power_law_model_takes_the_fast_path(problem, law):
    model = sbml(
        compartments={"cell": 2},
        species={"A": 3, "B": 1, "I": ("cell", 2, "boundary")},
        parameters={"k": 1, "g": 0.5, "h": -1, "back": 0.3},
        reactions={"r": ("A -> B", f"cell * ({law})")},
    )
    parameters = {"k": BOUNDS} | ({"g": {"bounds": [-1, 2]}} if "g" in law else {})
    found = problem(model, parameters=parameters)
    assert is_gma(found.study)
    rate = {"k * A^": 3**0.5 / 2, "k * (A": 1.5**0.5 - 0.3, "k * A": 3}[law[:6]]
    assert courses(found, [0.0])["r"] == close([2 * rate])


def test_data_may_use_the_names_of_ids_and_another_unit_of_time_is_noted(problem):
    def edit(model):
        local(model)
        model.getSpecies("A").setName("Glucose 6-P")
        model.getParameter("k").setName("feed rate")
        model.setTimeUnits("second")

    species, parameters = {"A": 3}, {"k": 0.25}
    reactions = {"loss": ("A ->", "k * A"), "feed": ("-> A", "k")}
    model = sbml(species=species, parameters=parameters, reactions=reactions, edit=edit)
    data = {"Time (min)": 2, "feed rate": [0, 1], "glucose 6-P (mM)": 1}
    found = problem(model, data=data)
    assert found.experiment_names == ["k=0", "k=1"]
    assert found.predict([]) == close([3 / np.e, 2 + 1 / np.e])
    assert "a time unit of 1 s" in found.study.notes[0]
    with pytest.raises(InputError, match="Give its id, 'k'"):
        problem(model, parameters={"feed rate": BOUNDS})


def test_a_concentration_is_not_taken_for_a_species_that_is_an_amount(problem):
    model = sbml(species={"A": ("cell", 1, "only")}, reactions={"r": ("A ->", "A")})
    with pytest.raises(InputError, match=r"column '\[A\]' is no state"):
        problem(model, data={"time": [1], "[A]": 1})


def test_a_model_whose_species_turn_negative_is_followed_there(problem):
    model = sbml(species={"A": 1}, parameters={"k": 1}, reactions={"r": ("A ->", "k")})
    assert courses(problem(model), [3.0])["A"] == close([-2])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"parameters": {"kk": 1}}, "the model has no such id.*Did you mean 'k'"),
        ({"parameters": {"los.k": BOUNDS}}, "local parameter. Did you mean 'loss.k'"),
        ({"parameters": {"share": BOUNDS}}, "'share' is already defined by a rule"),
        ({"states": {"A": 1}}, "states: the model has its own"),
        ({"experiments": {"e": {"loss": 0}}}, "'loss' is a flux"),
        ({"experiments": {"e": {"A": -1}}}, "the initial value of 'A' is negative"),
        ({"experiments": {"e": {"A": {"times": [0], "values": [1]}}}}, "only an input"),
        ({"experiments": {"e": {"k": "sin(time)"}}}, "cannot use the time"),
        ({"derivatives": {"A": 1}}, "'loss' changes 'A' too"),
        ({"model": sbml(parameters={"x": 1, "z": None}, rates={"x": "z"})}, "'z' has no value"),
    ],
)
def test_a_fault_is_named(problem, tables, message):
    with pytest.raises(InputError, match=message):
        problem(**tables)
