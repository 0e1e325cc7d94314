"""Solutions that are held on a threshold, against closed forms."""

import numpy as np
import pytest

from tests.models.studies import central, equations, event, linearised

T = np.linspace(0, 8, 17)


@pytest.mark.parametrize(
    "slope",
    [
        "where(X < top, k, 0) - 0.1 * X",
        "k - k * (X >= top) - 0.1 * X",
        "k * (X < top) - 0.1 * X * (X < top) - 0.1 * X * (top < X)",
        "where(X * X < top * top, k, 0) - 0.1 * X",
        "k * (1 - floor(X / top)) - 0.1 * X",
    ],
)
def test_a_level_is_held_at_its_set_point_with_derivatives(slope):
    problem = equations({"X": slope}, T, start={"X": 1}, estimated={"k": (0, 5), "top": (1, 3)})

    def exact(x):
        return np.minimum(x[1], 10 * x[0] + (1 - 10 * x[0]) * np.exp(-0.1 * T))

    assert problem.predict([1, 2]) == pytest.approx(exact([1, 2]), rel=1e-6)
    assert linearised(problem, [1, 2])[1] == pytest.approx(central(exact, [1, 2]), abs=1e-4)
    assert problem.predict([0.15, 2]) == pytest.approx(exact([0.15, 2]), rel=1e-6)


@pytest.mark.parametrize("stiff", [0, 1e8])
def test_a_tank_is_empty_for_as_long_as_its_pump_keeps_up(stiff):
    """The inflow t / 4 passes the pump's 1 at time 4, and all that is pumped is collected."""
    slopes = {"X": "t / 4 - (X > 0)", "Y": "X > 0", "Z": f"{stiff} * (Y - Z)"}
    level = np.where(T < 2, 1.5 - T + T**2 / 8, np.maximum(T - 4, 0) ** 2 / 8)
    for observed, expected in (("X", level), ("Y", 1.5 + T**2 / 8 - level)):
        problem = equations(slopes, T, start={"X": 1.5}, observed=observed)
        assert problem.predict([]) == pytest.approx(expected, abs=1e-6)


def test_two_thresholds_that_act_on_each_other_are_held_at_once():
    slopes = {"X": "2 * (X < 1) - 4 * (Y < 1) * 0.25", "Y": "4 * (Y < 1) - Y", "P": "X < 1"}
    problem = equations(slopes, [4, 8], start={"X": 1, "Y": 0.9}, observed="P")
    assert np.diff(problem.predict([])) == pytest.approx([4 * 0.25 / 2], rel=1e-6)


def test_a_jump_or_a_weaker_push_ends_the_sliding():
    slope = "where(X < 1, where(t < 6, 2, 0), 0) - X"
    problem = equations({"X": slope}, [1, 2.5, 5, 7], start={"X": 1}, events=[event("t > 2", X=3)])
    assert problem.predict([]) == pytest.approx([1, 3 * np.exp(-0.5), 1, np.exp(-1)], rel=1e-6)


def test_a_steady_state_may_lie_on_a_threshold():
    slopes = {"X": "where(X < 2, 5, 0) - X", "Y": "(X < 2) - Y"}
    assert equations(slopes, [np.inf], observed="X + Y").predict([]) == pytest.approx([2.4])


def test_a_state_slides_along_another_that_moves():
    slopes = {"X": "where(X < Y, 2, -2)", "Y": "cos(t)"}
    assert equations(slopes, T).predict([]) == pytest.approx(np.sin(T), abs=1e-6)


def test_resting_on_a_threshold_is_not_sliding_and_no_lane_affects_another():
    ranges = {"up": (-1, 1)}
    problem = equations({"X": "where(X > 0, -1, up)"}, [3], start={"X": 1}, estimated=ranges)
    x = np.array([[0.0], [1.0], [-0.5]] * 9)
    assert problem.costs(x) == pytest.approx([0, 0, 1] * 9, abs=1e-12)
    assert np.array_equal(problem.costs(x), [problem.costs(row)[0] for row in x])
