import json

import numpy as np
import pytest
from scipy.stats import chi2

import skerry
from tests.skerry.reporting.cases import SHORT, reported

TIMES = np.linspace(0.25, 5, 20)
SIGNS = np.resize([1, -1, -1, 1], len(TIMES))


def two_lines(misses):
    """A = B = k t. Each misses by so many sd at every time, in a way that no k makes up for."""
    data = {"time": TIMES}
    for name, size in zip("AB", misses, strict=True):
        data |= {name: 2 * TIMES + 0.1 * size * SIGNS, f"{name}_sd": 0.1 + 0 * TIMES}
    return skerry.Problem(
        states={"A": 0, "B": 0},
        fluxes={"gain": {"reaction": "-> A + B", "rate": "k"}},
        parameters={"k": {"bounds": [0, 10]}},
        data=data,
    )


def claims(summary):
    return [line.strip() for line in summary.split("\nVerdict")[1].splitlines()]


@pytest.mark.parametrize(
    ("misses", "claim"),
    [
        ((1, 1), "The fit is within the stated noise"),
        ((np.sqrt(chi2.isf(0.01, 39) / 40),) * 2, "The residuals are larger than the stated noise"),
        ((0.3, 1.8), "Part of the data is fitted poorly"),
        ((3, 3), "The fit is poor"),
    ],
)
def test_the_terminal_and_the_report_give_one_verdict(misses, claim, tmp_path):
    result = skerry.fit(two_lines(misses), out=tmp_path, **SHORT)
    before = reported(tmp_path)[0]
    analysis = skerry.analyze(tmp_path, workers=0)
    assert claims(str(result))[1].startswith(claim)
    assert claims(str(analysis)) == claims(str(result))[1:]
    for prose in (before, reported(tmp_path)[0], result._repr_html_()):
        assert all(each in prose for each in claims(str(result)))
        assert ("within the stated noise" in prose) == (misses == (1, 1))


def test_a_poorly_fitted_observable_is_named_also_for_a_result_that_did_not_store_it(tmp_path):
    result = skerry.fit(two_lines((0.3, 1.8)), out=tmp_path, **SHORT)
    assert result.uncertainty.goodness.p_value > 0.001
    assert "Fitted poorly B\n" in str(result)
    saved = json.loads((tmp_path / "result.json").read_text())
    del saved["uncertainty"]["poorly_fitted"]
    (tmp_path / "result.json").write_text(json.dumps(saved))
    assert "fitted poorly: B" in reported(tmp_path)[0]


def test_nothing_is_praised_if_no_epoch_finished(decay, tmp_path):
    problem = decay(k={"bounds": [0.01, 10], "start": 0.5})
    result = skerry.fit(problem, out=tmp_path, seed=1, workers=0, max_seconds=1e-9)
    assert (result.epochs, result.uncertainty.parameters) == (0, {})
    assert "No epoch finished" in claims(str(result))
    assert "No epoch finished" in reported(tmp_path)[0]
    assert 'class="good"' not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("limit", "is_poor"), [("<10.05", False), ("<9.4", True), (">10.6", True)])
def test_a_fit_that_passes_a_limit_is_poor(limit, is_poor):
    values = [*map(str, 2 * TIMES[:-1] + 0.07 * SIGNS[:-1]), limit]
    problem = skerry.Problem(
        states={"A": 0},
        fluxes={"gain": {"reaction": "-> A", "rate": "k"}},
        parameters={"k": {"bounds": [0, 10]}},
        data={"time": TIMES, "observable": "A", "value": values, "sd": 0.1},
    )
    goodness = skerry.fit(problem, **SHORT).uncertainty.goodness
    assert (goodness.poor, goodness.p_value > 0.05) == (is_poor, True)


def test_estimated_noise_does_not_excuse_a_model_of_the_wrong_shape():
    problem = skerry.Problem(
        states={"A": 0},
        fluxes={"gain": {"reaction": "-> A", "rate": "k"}},
        observables={"A": {"sd": "s"}},
        parameters={"k": {"bounds": [0, 10]}, "s": {"bounds": [0.01, 100]}},
        data={"time": [1, 2, 3, 4, 5, 6], "A": [8, 4, 2, 1, 0.5, 0.25]},
    )
    assert "The fit is poor" in claims(str(skerry.fit(problem, **SHORT)))


@pytest.mark.parametrize(
    ("sd", "background", "poor"), [(0.1, 0, ()), (1, 0, ()), (0.1, 0.3, ("blank",))]
)
def test_a_blank_control_is_fitted_poorly_only_if_it_is_not_blank(sd, background, poor):
    noise = np.random.default_rng(0).normal([[background], [0]], sd, (2, len(TIMES)))
    problem = skerry.Problem(
        states={"A": 0},
        inputs={"u": 1},
        fluxes={"gain": {"reaction": "-> A", "rate": "k * u"}},
        parameters={"k": {"bounds": [0, 10]}},
        experiments={"blank": {"u": 0}, "fed": {}},
        data={
            "experiment": np.repeat(["blank", "fed"], len(TIMES)),
            "time": np.tile(TIMES, 2),
            "A": (np.outer([0, 2], TIMES) + noise).ravel(),
        },
    )
    assert skerry.fit(problem, **SHORT).uncertainty.poorly_fitted == poor
