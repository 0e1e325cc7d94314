import html
import json
import re
from pathlib import Path

import numpy as np

import skerry

SHORT = {"seed": 1, "islands": 2, "workers": 0, "max_epochs": 1}
MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--{data}"
NAMES = (MARKUP, r"$\frac{$", "_hidden", "対照")


def reported(run, **options):
    """Return a report's prose, and its tables by title."""
    text = Path(skerry.report(run, **options)).read_text()
    prose = html.unescape(re.sub("<[^>]+>", "", re.search("<main>(.*)</main>", text, re.S)[1]))
    _, blocks = json.loads(re.search('application/json">(.*?)</script', text, re.S)[1])
    return prose, {b["title"]: dict(b["columns"]) for b in blocks if "columns" in b}


def turnover(data, **experiments):
    """X' = u - k X from X = 0, whose steady state is u / k."""
    return skerry.Problem(
        states={"X": 0},
        inputs={"u": 1, "v": 1},
        fluxes={
            "in": {"reaction": "-> X", "rate": "u * v"},
            "out": {"reaction": "X ->", "rate": "k * X"},
        },
        parameters={"k": {"bounds": [0.1, 10]}},
        experiments=experiments,
        data={"experiment": list(experiments), **data},
    )


def strains(count=40):
    """The steady states of a chain in many strains. The model misses Y in the seventh."""
    rng, names = np.random.default_rng(1), [f"strain {n}" for n in range(count)]
    u, v = rng.lognormal(0, 0.4, (2, count))
    exact = {"X": u / (2 * v), "Y": u / 0.05 * np.where(np.arange(count) == 7, 2, 1), "J": u}
    return skerry.Problem(
        states={"X": 1, "Y": 1},
        inputs={"u": 1, "v": 1},
        fluxes={
            "uptake": {"reaction": "-> X", "rate": "u"},
            "step": {"reaction": "X -> Y", "rate": "k * v * X"},
            "export": {"reaction": "Y ->", "rate": "m * Y"},
        },
        observables={"J": {"formula": "m * Y"}},
        parameters={name: {"bounds": [0.01, 10], "scale": "log"} for name in "km"},
        experiments={name: {"u": a, "v": b} for name, a, b in zip(names, u, v, strict=True)},
        data={
            "experiment": names * 3,
            "time": np.inf,
            "observable": np.repeat(list(exact), count),
            "value": np.concatenate([x * rng.normal(1, 0.05, count) for x in exact.values()]),
            "sd": np.concatenate([0.05 * x for x in exact.values()]),
        },
    )
