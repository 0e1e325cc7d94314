"""Small problems that run on either engine."""

import numpy as np
import pytest

import skerry
from skerry.models.gma.system import is_gma

both_engines = pytest.mark.parametrize("engine", ["power laws", "compiled"])


def problem(engine, states, fluxes, times, observed, sd=1.0, **tables):
    """`fluxes` lists pairs of a reaction and a rate. A flux of zero has a model compiled."""
    if engine == "compiled":
        fluxes = [*fluxes, (f"-> {next(iter(states))}", "min(time, 0)^2")]
    if engine == "autonomous":
        fluxes = [*fluxes, (f"-> {observed}", f"exp(-1000 - {observed})")]
    count = len(times)
    made = skerry.Problem(
        states=states,
        fluxes={f"v{n}": {"reaction": r, "rate": rate} for n, (r, rate) in enumerate(fluxes)},
        observables={"y": observed},
        data={
            "time": times,
            "observable": ["y"] * count,
            "value": np.ones(count),
            "sd": sd * np.ones(count),
        },
        **{"parameters": {}} | tables,
    )
    assert is_gma(made.study) == (engine == "power laws")
    return made
