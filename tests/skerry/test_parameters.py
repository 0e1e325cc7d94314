import math

import numpy as np
import pandas as pd
import pytest

import skerry
from skerry.models.core.box import Box
from skerry.parameters import parameter_vector, starting_point
from skerry.results.full_record import bounds_reached


def box(*names, lower=0.0, upper=10.0, start=np.nan):
    lower, upper, start = (np.broadcast_to(a, len(names)) for a in (lower, upper, start))
    return Box(names, lower, upper, np.zeros(len(names), bool), start)


@pytest.mark.parametrize(
    "given", [{"b": 2, "a": 1}, [1, 2], np.array([1.0, 2.0]), pd.Series({"b": 2.0, "a": 1.0})]
)
def test_values_arrive_in_the_problems_order(given):
    assert parameter_vector(box("a", "b"), given).tolist() == [1, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_name_a_parameter_parameters(tmp_path, encoding):
    (tmp_path / "p.json").write_text('{"parameters": 3}', encoding)
    assert parameter_vector(box("parameters"), tmp_path / "p.json").tolist() == [3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"rate": 1, "ordr": 1}', "does not estimate 'ordr'. Did you mean 'order'"),
        ('{"rate": 1, "order": 1, "z": 1}', "does not estimate 'z'. Remove it"),
        ('{"rate": 1}', "no value for 'order'"),
        ('{"rate": 1, "order": "2"}', "'order' is '2'"),
        ('{"rate": 1, "order": true}', "'order' is True"),
        ('{"rate": 1, "order": NaN}', "'order' is nan"),
        ('{"rate": 1, "order": 1' + "0" * 400 + "}", "'order' is inf"),
        ('{"rate": 1, "order": 1, "rate": 2}', "'rate' is given twice"),
        ("[1, 2]", "give names and values"),
        ("rate = 1", "line 1"),
    ],
)
def test_a_bad_parameters_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(skerry.InputError, match=f"p.json: .*{message}"):
        parameter_vector(box("rate", "order"), tmp_path / "p.json")


def test_an_array_of_the_wrong_length_is_refused():
    with pytest.raises(skerry.InputError, match="Give 2 values"):
        parameter_vector(box("a", "b"), [1.0])


def test_evaluate_defaults_to_the_start_and_matches_the_closed_form(decay):
    score = skerry.evaluate(decay(k={"bounds": [0.1, 9], "start": 1}))
    chi2 = sum(((2 * math.exp(-t / 2) - 2 * math.exp(-t)) / 0.1) ** 2 for t in (1, 2, 4))
    assert score.cost == score.chi2 == pytest.approx(chi2, rel=1e-5)


def test_a_start_matches_names_clips_and_says_so():
    earlier = {"a": 20, "x[low]": 1, "x[high]": 3, "y": 4, "z[p]": 5, "z[q]": 7, "gone": 1}
    names = ("x[high]", "a", "x[new]", "y[low]", "z", "b", "c")
    start, report = starting_point(box(*names, start=[*[np.nan] * 6, 9]), earlier)
    assert start == (3, 10, 2, 4, 6, None, 9)
    assert "matched 2 of 7" in report
    assert "other experiments: 'x[new]', 'y[low]', 'z'; moved inside the new bounds: 'a'" in report
    assert "new: 'b', 'c'" in report


def test_a_start_with_nothing_in_common_is_refused():
    with pytest.raises(skerry.InputError, match="none of its parameters"):
        starting_point(box("a"), {"b": 1})


@pytest.mark.parametrize("unit", [1e-9, 1, 1e6])
def test_being_on_a_bound_does_not_depend_on_units(unit):
    lower, upper = np.array([0, 0, 1e-9, 1e-9, -2]) * unit, np.array([1, 1, 1e3, 1e3, 0]) * unit
    x = np.array([0, 1e-9, 2e-9, 1e3, -2 + 1e-9]) * unit
    reached = bounds_reached(box(*"abcde", lower=lower, upper=upper), x)
    assert reached == {"a": "lower", "d": "upper", "e": "lower"}
