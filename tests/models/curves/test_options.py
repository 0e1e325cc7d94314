import pytest

from skerry.models.core.errors import InputError
from skerry.models.curves.options import CurveOptions, parse_options


def test_options_survive_json():
    options = parse_options(
        {"models": "Hill, flat", "bounds": {"emin": (0, None)}, "fixed": {"emax": 100}, "fdr": None}
    )
    assert options.candidates == ("flat", "hill")
    assert CurveOptions.model_validate_json(options.model_dump_json()) == options


def test_by_default_a_model_that_would_break_a_constraint_is_left_out():
    assert "exponential" not in parse_options({"fixed": {"emin": 10}}).candidates
    assert "hill3" not in parse_options({"fixed": {"steepness": 2}}).candidates


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": "hill"}, "Did you mean 'models'"),
        ({"models": "hil"}, "Did you mean 'hill'"),
        ({"fixed": {"ec5": 1}}, "Did you mean 'ec50'"),
        ({"fixed": {"ec50": -6}}, "not a logarithm"),
        ({"fixed": {"emin": 100, "emax": 0}}, "emin is the lower plateau"),
        ({"fixed": {"emin": 0}, "bounds": {"emin": (0, 1)}}, "both fixed and bounded"),
        ({"fixed": {"slope": 0}}, "flat model"),
        ({"fixed": {"emin": float("nan")}}, "fixed.emin: it should be a finite number"),
        ({"bounds": {"emax": (2, 1)}}, "reversed"),
        ({"models": "hill", "fixed": {"beta": 1}}, "none of the models"),
        ({"preset": "paper", "models": "bell"}, "only the hill and exponential"),
        ({"ecx": [100]}, "ecx: it should be less than 100"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(InputError, match=message):
        parse_options(given)
