"""One decay as an ODE, a formula and a function: each must answer as the closed form does."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from skerry.models.objectives.function_fit import FunctionFit
from skerry.models.problem import Problem

TIME, X, SD = np.linspace(0, 3, 7), np.array([2.0, 0.7]), 0.1
VALUE = 2 * np.exp(-0.6 * TIME)
TABLES = {
    "parameters": {"a": {"bounds": [0.1, 10]}, "k": {"bounds": [0.1, 10]}},
    "data": {"time": TIME, "y": VALUE, "sd": np.full(7, SD)},
}


def decay(time, a, k):
    return a * np.exp(-k * time)


def slopes(time):
    return np.column_stack([decay(time, 1, X[1]), -time * decay(time, *X)])


@pytest.fixture(params=["ode", "formula", "function"])
def calibration(request):
    ode = Problem(states={"y": "a"}, fluxes={"v": {"reaction": "y ->", "rate": "k * y"}}, **TABLES)
    return {
        "ode": ode,
        "formula": Problem(variable="time", observables={"y": "a * exp(-k * time)"}, **TABLES),
        "function": FunctionFit(decay, TIME, VALUE, np.full(7, SD), ode.box, np.ones(2)),
    }[request.param]


def test_values_noise_and_derivatives(calibration):
    assert calibration.variable[1] == pytest.approx(TIME)
    assert calibration.predict(X) == pytest.approx(decay(TIME, *X), rel=1e-6)
    assert calibration.noise(X) == pytest.approx(SD)
    expected = norm.logpdf(VALUE, decay(TIME, *X), SD).sum()
    assert calibration.evaluate(X).log_likelihood == pytest.approx(expected, rel=1e-5)
    assert calibration.whole_jacobian(X, lambda: None) == pytest.approx(slopes(TIME) / SD, rel=1e-5)


def test_sampled_curves_have_their_gradients(calibration):
    drawn = calibration.sampled([np.arange(7)], X, lambda: None)
    time = drawn.times[0] if calibration.written else TIME
    assert drawn.predict(X) == pytest.approx(decay(time, *X), rel=1e-6)
    assert drawn.gradients == pytest.approx(slopes(time), rel=1e-5)


def test_other_data_and_bounds_leave_the_original_alone(calibration):
    cost = calibration.evaluate(X).cost
    exact = calibration.with_data(replace(calibration.data, value=decay(TIME, *X)), None)
    wider = calibration.within(replace(calibration.box, upper=np.full(2, 99.0)))
    assert exact.evaluate(X).cost < 1e-8 < cost == calibration.evaluate(X).cost
    assert (wider.box.upper[0], calibration.box.upper[0]) == (99, 10)
