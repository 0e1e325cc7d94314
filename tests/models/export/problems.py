"""Problems that between them use all that can be exported."""

import numpy as np

import skerry

LOG = {"bounds": [0.01, 100], "scale": "log"}


def _data(experiments, observables, times):
    rows = [(e, o, t) for e in experiments for o in observables for t in times]
    rng = np.random.default_rng(1)
    columns = dict(zip(("experiment", "observable", "time"), zip(*rows, strict=True), strict=True))
    return columns | {"value": rng.uniform(0.5, 2, len(rows))}


def conditions():
    """Steady states, copies, transforms and noise, but nothing that needs PEtab 2."""
    data = _data(["low", "high", "wash"], ["S", "blot", "convert"], [0, 0.7, 3, np.inf])
    data["sd"] = [0.1 + 0.01 * i if i % 3 == 0 and i % 12 < 8 else None for i in range(36)]
    return skerry.Problem(
        states={"S": "2 * s0", "P": 0.2, "Q": 0.1},
        inputs={"u": 1},
        fluxes={
            "make": {"reaction": "u -> S", "rate": "k * u * P^g"},
            "convert": {"reaction": "2 S -> 0.5 P", "rate": "V * S^2 / (K^2 + S^2) + 0.3 * S"},
            "bind": {"reaction": "P <-> Q", "rate": "0.4 * P - Q"},
            "lose": {"reaction": "P ->", "rate": "d * sqrt(P)"},
        },
        observables={
            "S": {"sd": "sigma + 0.1 * S", "noise": "laplace"},
            "blot": {"formula": "gain * (P + lose)", "transform": "log10", "sd": 0.2},
        },
        parameters={
            "k": LOG | {"start": 1.3},
            "g": {"bounds": [-2, 0], "start": -0.4},
            "V": LOG,
            "K": 1 / 3,
            "d": LOG | {"start": 0.6},
            "s0": {"bounds": [0, 2]},
            "gain": LOG | {"per_experiment": True},
            "sigma": {"bounds": [0.01, 1]},
        },
        experiments={
            "rest": {"u": 0.2},
            "low": {"Q": "s0"},
            "high": {"steady_state": "rest", "u": 3, "d": 0.9},
            "wash": {"steady_state": "rest", "P": 2},
        },
        data=data,
    )


def courses():
    """Doses, steps, ramps, the time, conserved totals of their own, and priors."""
    ramp = {"times": [1, 2.5, 4], "values": [0.5, "top", 0.2], "interpolation": "linear"}
    doses = [{"time": 0, "add": {"A": 0.5}}, {"time": 2, "add": {"A": "top", "B": 1}}]
    return skerry.Problem(
        states={"A": "total", "B": 0.3, "C": 1},
        inputs={"u": 1, "light": 0.5},
        fluxes={
            "on": {"reaction": "A -> B", "rate": "k * u * A"},
            "off": {"reaction": "B -> A", "rate": "B * min(1, 0.5 + C) * abs(-2^-light)"},
            "make": {"reaction": "-> C", "rate": "light * B * (1 + cos(3 * time) * exp(-time))"},
            "lose": {"reaction": "C ->", "rate": "log2(2 + u) * log10(5) * log(3) * max(C, 0)"},
        },
        observables={
            "y": {"formula": "C / (1 + u) + on + time", "transform": "log10", "sd": "sigma"},
            "A": {"transform": "log", "noise": "laplace", "sd": 0.3},
        },
        parameters={
            "k": LOG | {"prior": "log-normal(0.2, 1)"},
            "top": {"bounds": [0, 3], "prior": "gamma(2, 0.7)"},
            "total": {"bounds": [1, 4], "per_experiment": True},
            "sigma": {"bounds": [0.01, 1]},
        },
        experiments={
            "rest": {"u": 0.3},
            "ramp": {"u": ramp, "light": {"times": [0, 2], "values": [0, 2]}},
            "dosed": {"doses": doses, "k": "k / (1 + top)"},
            "both": {"steady_state": "rest", "doses": doses, "u": ramp | {"times": [0, 1, 3]}},
            "step": {"steady_state": "rest", "u": {"times": [0, 1], "values": [2, 0.1]}},
        },
        data=_data(["ramp", "dosed", "both", "step"], ["A", "B", "y"], [0, 0.5, 2, 3, 6]),
    )


def names():
    """Names that other tools would refuse, confuse or misread."""
    alpha, odd = "\N{GREEK SMALL LETTER ALPHA}", '<&> "x", 1'
    return skerry.Problem(
        states={alpha: 2, "alpha": "NA", "time": 1},
        fluxes={
            "1st step": {"reaction": f"{alpha} -> alpha", "rate": f"lambda * {alpha} * time"},
            "model": {"reaction": "time ->", "rate": "inf * time * pi * noiseParameter1_x"},
        },
        observables={odd: f"compartment * {alpha}", "alpha": {"sd": 0.5}},
        parameters={
            "lambda": LOG | {"per_experiment": True},
            **dict.fromkeys(("NA", "inf", "noiseParameter1_x"), LOG),
            **{"pi": 0.3, "compartment": 2},
        },
        experiments={"+Epo": {}, "007": {"pi": 1}, "alpha": {}, "\u7ec6\u80de": {}},
        data=_data(["+Epo", "007", "alpha", "\u7ec6\u80de"], [odd, "alpha", "model"], [1, 2]),
    )


def point(problem):
    """Return parameters that all differ, near the start values."""
    box = problem.box
    shift = np.random.default_rng(2).uniform(-0.05, 0.05, len(box))
    return box.from_unit(box.to_unit(box.nominal()) + shift)
