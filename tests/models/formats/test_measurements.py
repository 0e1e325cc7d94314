import math

import numpy as np
import pytest

from skerry.models.core.files import File
from tests.models.decay import decay, refusal, rows

TWO = {"e1": {}, "e2": {}}


def csv(*lines):
    return File("d.csv", "\n".join(lines).encode())


def scales(**curves):
    """Return the sd of each curve, whose keyword is its observable and then its experiment."""
    tables = [{"experiment": key[1:], "time": 1, key[0]: values} for key, values in curves.items()]
    return {row[1] + row[0]: row[4] for row in rows(decay(tables))}


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        (csv("time,observable,value,sd", "inf,B,4,.2", "1,A,3,.1", "1,A,1,.1", "2,A,,"), {}),
        (csv("Time,a,A_sd,B,sd(B)", "1,1,.1,,", "1,3,.1,NA,", "Inf,,,4,.2"), {}),
        (csv("time,A,A,A sd,B,B_SD,note,rep", "1,1,3,.1,,,ok,1", "inf,,,,4,.2,,2"), {}),
        ([csv("time,A,sd", "1,1,.1", "1,3,.1"), {"time": np.inf, "B": 4, "B_sd": 0.2}], {}),
        (
            csv("t (min),what,y,SEM,time", "1,A,1,.1,x", "1,A,3,.1,x", "inf,B,4,.2,x"),
            {"time": "t (min)", "observable": "what", "value": "y", "sd": "sem"},
        ),
        (
            csv("time,Glc,Glc_sd,B,B_sd,pH", "1,1,.1,,,7", "1,3,.1,,,7", "inf,,,4,.2,7"),
            {"A": "Glc", "ignore": ["pH"]},
        ),
    ],
)
def test_long_and_wide_tables_give_the_same_measurements(data, columns):
    study = decay(data, columns=columns)
    assert rows(study) == [
        ("default", "A", 1, 1, 0.1),
        ("default", "A", 1, 3, 0.1),
        ("default", "B", math.inf, 4, 0.2),
    ]
    assert study.measurements.sd_given


def test_an_observable_named_like_a_role_keeps_its_column():
    study = decay(csv("time,SD,Value", "1,2,3"), observables={"SD": "A", "Value": "B"})
    assert [row[1:4] for row in rows(study)] == [("SD", 1, 2), ("Value", 1, 3)]


def test_names_that_differ_only_in_case_stay_apart():
    study = decay(csv("time,a,A", "1,2,3"), observables={"a": "B"})
    assert [row[1:4] for row in rows(study)] == [("a", 1, 2), ("A", 1, 3)]


def test_without_declared_experiments_the_data_name_them_in_natural_order():
    study = decay(csv("experiment,time,A", "r10,1,1", "r2,1,1", "007,1,1", "NA,1,1", "gone,1,"))
    assert [each.name for each in study.experiments] == ["007", "NA", "r2", "r10"]


def test_the_sd_comes_from_the_column_then_the_observable_then_the_curve():
    study = decay(
        csv("time,observable,value,sd", "1,A,1,.1", "2,A,1,", "1,B,1,", "2,B,-7,", "1,blot,9,"),
        observables={"A": {"sd": 0.3}, "blot": {"formula": "B", "transform": "log"}},
    )
    assert [row[4] for row in rows(study)] == [0.1, 0.3, 1, 5, 5]
    assert not study.measurements.sd_given
    assert decay(observables={"A": {"sd": 0.3}}).measurements.sd_given


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1, 1e200])
def test_curves_are_scaled_in_any_unit_with_a_floor_for_those_at_zero(unit):
    curves = {"Aloud": [100, 700], "Aquiet": [0.01, 0.07], "Azero": [0, 0], "Adust": [1e-12, 0]}
    found = scales(**{key: np.multiply(values, unit) for key, values in curves.items()}, Bzero=[0])
    expected = {"Aloud": 500, "Aquiet": 0.05, "Azero": 5, "Adust": 5, "Bzero": 5}
    assert {key: sd / unit for key, sd in found.items()} == pytest.approx(expected)


def test_data_that_are_all_zero_still_have_a_scale():
    assert scales(Ae=[0, 0]) == {"Ae": 0.01}


@pytest.mark.parametrize(
    ("lines", "tables", "message"),
    [
        (["time,observable,value", "1,A,1", "1,loose,1"], {}, "line 3, column 'observable': unk"),
        (["time,A,loose", "1,1,1"], {}, "'loose' is no state, flux or observable. Did you mean"),
        (["time,A,sd", "1,1,0"], {}, "line 2, column 'sd': the sd must be above 0"),
        (["time,A,sd", "1,1,-1"], {}, "the sd must be above 0"),
        (["time,A,sd", "2,1,", "1,1,1"], {}, "line 2: this value of 'A' has no sd, and others"),
        (["time,A,B,sd", "1,1,1,1"], {}, "it is unclear which values column 'sd' belongs to"),
        (["time,A,B_sd", "1,1,1"], {}, "'B_sd' does not pair up"),
        (["time,observable,value,StDev", "1,A,1,1"], {}, "'StDev' may be the sd"),
        (["time,observable,value,Stabw", "1,A,1,1"], {}, "'Stabw' may be the sd"),
        (["time,observable,value,weight", "1,A,1,1"], {}, "'weight' may be the sd"),
        (["time,A,d", "1,1,5"], {}, "'d' would not set 'd'"),
        (["time,A", "steady state,1"], {}, "Write inf as the time"),
        (["time,A", "-1,1"], {}, "line 2, column 'time': the time is negative"),
        (["time,A", "1,1", ",1"], {}, "line 3, column 'time': the time is missing"),
        (["time,A", "1,inf"], {}, "the value is infinite"),
        (["time,A", "1,"], {}, "every value is missing"),
        (["time,A", "1,0"], {"observables": {"A": {"transform": "log"}}}, "has no logarithm"),
        (["Time after feed,A", "1,1"], {}, "as in time = 'Time after feed'"),
        (["Condition,time,A", "x,1,1"], {"experiments": TWO}, "'Condition' may be the experiment"),
        (["time,A,time,B", "1,1,2,2"], {}, "columns 1 and 3 are both 'time'"),
        (["time,value", "1,1"], {}, "there is no column 'observable'"),
        (["time,A", "1,1"], {"experiments": TWO}, "there is no column 'experiment'"),
        (["experiment,time,A", "e3,1,1"], {"experiments": TWO}, "unknown experiment 'e3'"),
        (["experiment,time,A", "e,1,1", ",2,1"], {}, "line 3, column 'experiment': the exp"),
        (["experiment,time,A", "wt,1,1", "WT,2,1"], {}, "differ only in letter case"),
        (["experiment,time,A", "wt,1,1", "Total,1,1"], {}, "looks like a summary"),
    ],
)
def test_bad_data_are_refused_with_their_place_and_cause(lines, tables, message):
    found = refusal(csv(*lines), **tables)
    assert found.startswith("d.csv")
    assert message in found


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"tme": "t"}, "columns: unknown key 'tme'. Did you mean 'time'?"),
        ({"sd": "sigma"}, "columns.sd: no table has a column 'sigma'"),
        ({"A": "y", "B": "y"}, "columns.B: 'y' is already the header for 'A'"),
    ],
)
def test_a_fault_in_columns_is_refused(columns, message):
    assert message in refusal(columns=columns)


@pytest.mark.parametrize("gap", ["#N/A", "#NV", "#N/D", "#N/B"])
def test_excels_missing_value_is_missing_in_other_languages_too(gap):
    assert [row[3] for row in rows(decay(csv("time;A", "1;0,5", f"2;{gap}")))] == [0.5]
