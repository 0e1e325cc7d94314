"""Events at one time take their turns as SBML Level 3 lays down."""

import libsbml
import pytest

import skerry
from tests.models.formats.petab.problems import courses, load_model, sbml, write


@pytest.fixture
def final(tmp_path):
    """Give x at the end. An event is a trigger, its assignments, and any of its attributes."""

    def run(*events, **others):
        def edit(model):
            for element, (_, _, rules) in zip(model.getListOfEvents(), events, strict=True):
                if "priority" in rules:
                    formula = libsbml.parseL3Formula(str(rules["priority"]))
                    element.createPriority().setMath(formula)
                if "delay" in rules:
                    element.createDelay().setMath(libsbml.parseL3Formula(str(rules["delay"])))
                element.getTrigger().setPersistent(rules.get("persistent", True))
                element.setUseValuesFromTriggerTime(not rules.get("late"))

        listed = {f"e{number}": event[:2] for number, event in enumerate(events)}
        model = sbml(parameters={"x": 0, "u": 0} | others, events=listed, edit=edit)
        return courses(load_model(tmp_path, model), [2.0])["x"][0]

    return run


NOW = "time >= 1"


def digit(value, priority, trigger=NOW, **rules):
    """An event that appends a digit to x."""
    return trigger, {"x": f"10 * x + {value}"}, {"priority": priority, "late": True} | rules


def test_an_event_that_another_triggers_takes_its_place_in_the_queue(final):
    setter = (NOW, {"u": 1}, {"priority": 3})
    assert final(setter, digit(1, 1), digit(2, 2, "u > 0.5")) == 21
    assert final(setter, digit(1, 1), digit(2, 0, "u > 0.5")) == 12


def test_priorities_are_worked_out_anew_at_each_turn(final):
    assert final((NOW, {"u": 5}, {"priority": 9}), digit(1, 3), digit(2, "u")) == 21


def test_an_event_that_is_not_persistent_is_dropped_when_its_trigger_falls(final):
    setter = (NOW, {"u": 1}, {"priority": 3})
    for persistent, expected in ((True, 7), (False, 0)):
        assert final(setter, digit(7, 1, f"{NOW} && u < 0.5", persistent=persistent)) == expected


def test_values_are_those_of_the_trigger_time_only_if_the_event_says_so(final):
    setter = (NOW, {"u": 4}, {"priority": 3})
    for late, expected in ((True, 5), (False, 1)):
        assert final(setter, (NOW, {"x": "u + 1"}, {"priority": 1, "late": late})) == expected


def test_a_trigger_that_is_true_only_between_two_events_fires(final):
    up, down = (NOW, {"u": 1}, {"priority": 3}), (NOW, {"u": 0}, {"priority": 2})
    assert final(up, down, digit(5, 1, "u > 0.5")) == 5


def test_equal_priorities_are_drawn_by_lot_in_the_same_way_each_time(final):
    due, rules = "time - u >= 0.002", {"priority": 1, "persistent": False}
    rivals = (due, {"u": "time", "x": "x + 1"}, rules), (due, {"u": "time"}, rules)
    assert 440 < final(*rivals) == final(*rivals) < 560


def test_a_delayed_event_takes_the_values_of_the_time_that_it_says(final):
    for late, expected in ((True, 1.25), (False, 1)):
        assert final((NOW, {"x": "time"}, {"delay": "time / 4", "late": late})) == expected
    assert final((NOW, {"x": 1}, {"delay": 1.5})) == 0


def test_a_delay_is_cut_short_only_if_the_event_is_not_persistent(final):
    for persistent, expected in ((True, 7), (False, 0)):
        rules = {"delay": 0.5, "persistent": persistent}
        assert final((f"{NOW} && time < 1.2", {"x": 7}, rules)) == expected


def test_delayed_executions_of_one_event_may_overtake_each_other(final):
    tick = ("time - u >= 0.25 && u < 0.7", {"u": "u + 0.25"}, {})
    rules = {"delay": "1.7 - 2 * time"}  # due at 1.45, 1.2 and 0.95
    assert final((tick[0], {"x": "time"}, rules), tick) == 0.25


def test_a_simulation_fails_rather_than_lose_a_delayed_event(final):
    with pytest.raises(skerry.SimulationError):
        final(("sin(200 * time) > 0.5", {"x": "x + 1"}, {"delay": 1}))


def test_each_simulation_starts_without_the_delayed_events_of_another(tmp_path):
    def edit(model):
        model.getEvent(0).createDelay().setMath(libsbml.parseL3Formula("1"))

    events = {"e": ("time > k", {"A": "A + 1"})}
    problem = skerry.load(
        write(tmp_path, model=sbml(species={"A": 1}, parameters={"k": 1}, events=events, edit=edit),
              measurement="observableId|time|measurement\ny|2|1")
    )  # fmt: skip
    costs = problem.costs([[1.5]] * 40 + [[0.5]] * 40 + [[1.5]] * 40)
    assert (costs - costs[0]).tolist() == pytest.approx([0] * 40 + [0.5] * 40 + [0] * 40)


def test_an_equilibration_runs_from_time_zero_whenever_its_experiment_starts(tmp_path):
    model = sbml(
        parameters={"k": 1, "began": None, "seen": 0},
        initial={"began": "time + 1"},
        events={"e": ("time > 5", {"seen": 7})},
    )
    tables = {
        "condition": "conditionId|targetId|targetValue\nc|seen|2",
        "experiment": "experimentId|time|conditionId\ne|-inf|c\ne|10|",
        "observable": "observableId|observableFormula|noiseFormula\ny|10 * seen + k * began|1",
        "measurement": "observableId|experimentId|time|measurement\ny|e|10|1",
    }
    assert skerry.load(write(tmp_path, 2, model, **tables)).predict([1.0]) == [71]
