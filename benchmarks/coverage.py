"""How often 95% intervals cover the truth, over data sets that SciPy simulates.

The model is the MGA paper's branched pathway, in three experiments. Each data set is fitted in
this process on one island, with no start. An open end counts as covering, so the share of closed
intervals is shown too, and how often those alone cover.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

import skerry
from skerry.models.core.arrays import Floats

# Name, true value and bounds.
PARAMETERS = [
    *[("k1", 12.0, 0, 51), ("g1", -0.8, -4.7, 0), ("k2", 8.0, 0, 24), ("g2", 0.5, 0, 2.9)],
    *[("k3", 3.0, 0, 11), ("g3", 0.75, 0, 3), ("k4", 5.0, 0, 27), ("g4", 0.5, 0, 2)],
    *[("g5", 0.2, 0, 0.9), ("k5", 2.0, 0, 5), ("g6", 0.5, 0, 2.6), ("k6", 6.0, 0, 26)],
    ("g7", 0.8, 0, 2.9),
]
TRUE = np.array([each[1] for each in PARAMETERS])
FLUXES = {
    "-> X1": "k1 * X3^g1",
    "X1 -> X2": "k2 * X1^g2",
    "X2 -> X3": "k3 * X2^g3",
    "X3 ->": "k4 * X3^g4 * X4^g5",
    "X1 -> X4": "k5 * X1^g6",
    "X4 ->": "k6 * X4^g7",
}
STATES = ["X1", "X2", "X3", "X4"]
STARTS = {"e1": [1.4, 2.7, 1.2, 0.4], "e2": [0.4, 0.5, 3, 1.5], "e3": [3, 1, 0.5, 0.1]}
LEVEL = 0.02

# The sd of exact values of shape (experiments, states, times).
NOISES: dict[str, Callable[[Floats], Floats]] = {
    "proportional": lambda y: LEVEL * y,
    "constant": lambda y: np.full(y.shape, LEVEL),
    "by-observable": lambda y: LEVEL * y * np.array([0.25, 3, 1, 0.5])[:, None],
    "by-experiment": lambda y: LEVEL * y * np.array([0.25, 1, 3])[:, None, None],
    "counting": lambda y: LEVEL * np.sqrt(y),
    "heavy-tailed": lambda y: LEVEL * y,  # Student's t on 3 degrees of freedom
}


def slopes(_: float, x: Floats) -> list[float]:
    k1, g1, k2, g2, k3, g3, k4, g4, g5, k5, g6, k6, g7 = TRUE
    v2, v3, v5 = k2 * x[0] ** g2, k3 * x[1] ** g3, k5 * x[0] ** g6
    return [
        k1 * x[2] ** g1 - v2 - v5,
        v2 - v3,
        v3 - k4 * x[2] ** g4 * x[3] ** g5,
        v5 - k6 * x[3] ** g7,
    ]


def solution(times: Floats) -> Floats:
    tight = {"method": "DOP853", "t_eval": times, "rtol": 1e-11, "atol": 1e-13}
    return np.array([solve_ivp(slopes, (0, times[-1]), x, **tight).y for x in STARTS.values()])


def problem(times: Floats, values: Floats, sd: Floats | None) -> skerry.Problem:
    experiment, state, moment = np.indices(values.shape).reshape(3, -1)
    data = {
        "experiment": np.array(list(STARTS))[experiment].tolist(),
        "observable": np.array(STATES)[state].tolist(),
        "time": times[moment],
        "value": values.ravel(),
    }
    return skerry.Problem(
        states=dict(zip(STATES, STARTS["e1"], strict=True)),
        fluxes={f"v{i}": {"reaction": r, "rate": v} for i, (r, v) in enumerate(FLUXES.items(), 1)},
        parameters={name: {"bounds": bounds} for name, _, *bounds in PARAMETERS},
        experiments={name: dict(zip(STATES, x, strict=True)) for name, x in STARTS.items()},
        data=data if sd is None else data | {"sd": sd.ravel()},
    )


def measure(noise: str, with_sd: bool, sets: int, points: int, method: str) -> str:
    times = np.linspace(0, 4, points + 1)[1:]
    exact = solution(times)
    sd, began, ends, unsolved, poor = NOISES[noise](exact), time.process_time(), [], 0, 0
    for seed in range(sets):
        rng = np.random.default_rng([seed, with_sd, *noise.encode()])
        heavy = noise == "heavy-tailed"
        draws = rng.standard_t(3, sd.shape) / np.sqrt(3) if heavy else rng.normal(size=sd.shape)
        task = problem(times, exact + sd * draws, sd if with_sd else None)
        result = skerry.fit(task, seed=seed, islands=1, max_epochs=1, workers=0)
        unsolved += result.cost > task.costs(TRUE)[0]
        assert result.uncertainty
        poor += result.uncertainty.goodness.poor
        found: Any = result.uncertainty
        if method != "fisher":
            asked: dict[str, Any] = {method: True if method == "profiles" else 100}
            found = skerry.analyze(result, workers=0, **asked)
        intervals = (found.bootstrap if method == "bootstrap" else found).parameters.values()
        ends.append([[each.lower, each.upper] for each in intervals])
    lower, upper = np.array(ends, dtype=np.float64).transpose(2, 0, 1)
    covers, closed = ~((lower > TRUE) | (upper < TRUE)), np.isfinite(lower + upper)
    each = covers.mean(axis=0)
    return (
        f"{noise}, {'with' if with_sd else 'no'} sd: {covers.mean():.1%} cover "
        f"({each.min():.1%} to {each.max():.1%} by parameter); {closed.mean():.1%} are closed, of "
        f"which {covers[closed].mean():.1%} cover; {unsolved} unsolved, {poor} called poor; "
        f"{time.process_time() - began:.0f} CPU s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", nargs="+", choices=list(NOISES), default=["proportional"])
    parser.add_argument("--sd", nargs="+", choices=["with", "without"], default=["with", "without"])
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--points", type=int, default=40, help="of each curve")
    parser.add_argument("--method", choices=["fisher", "profiles", "bootstrap"], default="fisher")
    asked = parser.parse_args()
    for noise in asked.noise:
        for sd in asked.sd:
            print(measure(noise, sd == "with", asked.sets, asked.points, asked.method), flush=True)


if __name__ == "__main__":
    main()
