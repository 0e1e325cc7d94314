"""Small problems whose uncertainty is known in closed form."""

from pathlib import Path

import numpy as np

import skerry

TIMES = np.linspace(0.25, 5, 20)
NOISE = np.random.default_rng(5).normal(size=len(TIMES))
WIDE = {"bounds": [0.01, 100], "scale": "log"}


def fitted(problem, **options):
    return skerry.fit(problem, **{"seed": 1, "islands": 2, "max_epochs": 2, "workers": 0} | options)


def decay(rate, parameters, sd=0.02, noise=0.02, **tables):
    """X = 2 exp(-t / 2), fitted by a loss at this rate."""
    data = {"time": TIMES, "observable": ["X"] * len(TIMES)}
    data["value"] = 2 * np.exp(-TIMES / 2) + noise * NOISE
    return skerry.Problem(
        **{
            "states": {"X": 2},
            "fluxes": {"loss": {"reaction": "X ->", "rate": rate}},
            "parameters": parameters,
            "data": data | ({"sd": [sd] * len(TIMES)} if sd else {}),
        }
        | tables
    )


def line(values=None, sd=0.1, observable=None, **parameters):
    """X = a + b t, for which the linear theory is exact."""
    values = 3 + 2 * TIMES + 0.1 * NOISE if values is None else values
    data = {"time": TIMES, "observable": ["X"] * len(TIMES), "value": values}
    return skerry.Problem(
        states={"X": "a"},
        fluxes={"gain": {"reaction": "-> X", "rate": "b"}},
        observables={"X": observable} if observable else {},
        parameters={"a": {"bounds": [0, 10]}, "b": {"bounds": [0, 10]}} | parameters,
        data=data | ({"sd": np.broadcast_to(sd, TIMES.shape)} if sd is not None else {}),
    )


def stored(name):
    return skerry.load(Path(__file__).with_name("inputs") / name / "problem.toml")
