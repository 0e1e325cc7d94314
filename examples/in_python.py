"""Build a problem from arrays and fit it: a culture that grows until crowding stops it.

The data are the logistic curve, which is the model's exact solution when the order is 2.
"""

import numpy as np

import skerry

GROWTH, CROWDING = 0.9, 0.003
INOCULA = {"sparse": 5.0, "dense": 60.0}

rng = np.random.default_rng(1)
time = np.tile(np.linspace(0.5, 10, 20), len(INOCULA))
start = np.repeat(list(INOCULA.values()), 20)
capacity = GROWTH / CROWDING
cells = capacity / (1 + (capacity / start - 1) * np.exp(-GROWTH * time))

problem = skerry.Problem(
    states={"cells": "inoculum"},
    fluxes={
        "birth": {"reaction": "-> cells", "rate": "growth * cells"},
        "death": {"reaction": "cells ->", "rate": "crowding * cells^order"},
    },
    parameters={
        "growth": {"bounds": [0.01, 10], "scale": "log"},
        "crowding": {"bounds": [1e-6, 1], "scale": "log"},
        "order": {"bounds": [1, 3]},
        "inoculum": {"bounds": [1, 100], "scale": "log", "per_experiment": True},
    },
    experiments={name: {} for name in INOCULA},
    data={
        "experiment": np.repeat(list(INOCULA), 20),
        "time": time,
        "observable": ["cells"] * len(time),
        "value": rng.normal(cells, 0.01 * cells),
        "sd": 0.01 * cells,
    },
)
result = skerry.fit(problem, seed=1)

print(f"cost {result.cost:.4g} for {len(time)} measurements")
for name, value in result.parameters.items():
    print(f"{name:18}{value:.4g}")
