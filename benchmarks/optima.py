"""How often a fit names just the optima that a model is known to have, on simulated data."""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import skerry
from skerry.models.core.arrays import Floats

TIMES = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24])
WIDE = {"bounds": [0.01, 100], "scale": "log"}
Fit = Callable[..., skerry.Result]


def _data(rng: np.random.Generator, truth: Floats, noise: str) -> dict[str, Floats]:
    sd = 0.03 * truth
    values = truth + (noise != "exact") * sd * rng.standard_normal(len(truth))
    return {"time": TIMES, "y": values} | ({"y_sd": sd} if noise == "stated" else {})


def _fit(rates: dict[str, str], **tables: Any) -> Fit:
    fluxes = {f"v{n}": {"reaction": r, "rate": rate} for n, (r, rate) in enumerate(rates.items())}
    return partial(skerry.fit, skerry.Problem(fluxes=fluxes, **tables))


def oral(
    rng: np.random.Generator,
    noise: str = "stated",
    y: str = "body / V",
    ka: float = 1.2,
    **more: Any,
) -> Fit:
    """Absorption and elimination can trade places, if the volume changes too."""
    truth = 5 * ka / (ka - 0.15) * (np.exp(-0.15 * TIMES) - np.exp(-ka * TIMES))
    return _fit(
        {"gut -> body": "ka * gut", "body ->": "ke * body"},
        states={"gut": 100, "body": 0},
        observables={"y": {"formula": y, "sd": "s * body"} if noise == "fitted" else y},
        parameters={"ka": WIDE, "ke": WIDE, "V": {"bounds": [0.1, 1000], "scale": "log"}} | more,
        data=_data(rng, truth, noise),
    )


def pools(rng: np.random.Generator) -> Fit:
    """Two pools decay side by side, and only their sum is measured."""
    return _fit(
        {"A ->": "k1 * A", "B ->": "k2 * B"},
        states={"A": "a", "B": "b"},
        observables={"y": "A + B"},
        parameters=dict.fromkeys(("a", "k1", "b", "k2"), WIDE),
        data=_data(rng, 8 * np.exp(-1.5 * TIMES) + 2 * np.exp(-0.1 * TIMES), "stated"),
    )


def decay(rng: np.random.Generator, rate: str, **parameters: Any) -> Fit:
    return _fit(
        {"y ->": rate},
        states={"y": "y0"},
        parameters={"y0": WIDE} | parameters,
        data=_data(rng, 5 * np.exp(-0.2 * TIMES), "stated"),
    )


def cascade(rng: np.random.Generator) -> Fit:
    """The end of a chain of three steps does not show their order."""
    k = np.array([2.0, 0.6, 0.12])
    weights = [np.prod([b / (b - a) for b in k if b != a]) for a in k]
    truth = 1 - np.exp(-np.outer(TIMES, k)) @ weights
    sd = 0.002 * truth
    return _fit(
        {"A -> B": "k1 * A", "B -> C": "k2 * B", "C -> y": "k3 * C"},
        states={"A": 1, "B": 0, "C": 0, "y": 0},
        parameters=dict.fromkeys(("k1", "k2", "k3"), WIDE),
        data={"time": TIMES, "y": truth + sd * rng.standard_normal(len(sd)), "y_sd": sd},
    )


def crowded(rng: np.random.Generator, noise: str = "stated") -> Fit:
    """The oral dose, among ten unrelated decays."""
    truth, others = 5.7 * (np.exp(-0.15 * TIMES) - np.exp(-1.2 * TIMES)), range(10)
    data = _data(rng, truth, noise)
    for n in others:
        own = _data(rng, np.exp(-0.02 * (n + 1) * TIMES), noise)
        data |= {key.replace("y", f"X{n}"): values for key, values in own.items()}
    return _fit(
        {"gut -> body": "ka * gut", "body ->": "ke * body"}
        | {f"X{n} ->": f"k{n} * X{n}" for n in others},
        states={"gut": 100, "body": 0} | {f"X{n}": 1 for n in others},
        observables={"y": "body / V"},
        parameters=dict.fromkeys(("ka", "ke", "V", *(f"k{n}" for n in others)), WIDE),
        data=data,
    )


def peak(rng: np.random.Generator) -> Fit:
    """A Gaussian's width may have either sign."""

    def f(x: Floats, height: float, centre: float, width: float) -> Floats:
        return np.asarray(height * np.exp(-(((x - centre) / width) ** 2) / 2))

    x = np.linspace(0, 10, 25)
    y = f(x, 3, 4, 1.2) + 0.1 * rng.standard_normal(len(x))
    return partial(skerry.curve_fit, f, x, y, bounds=([0, 0, -5], [10, 10, 5]))


def alias(rng: np.random.Generator) -> Fit:
    """At whole times, a frequency w looks like 2 pi - w and 2 pi + w."""

    def f(t: Floats, amplitude: float, w: float) -> Floats:
        return np.asarray(amplitude * np.cos(w * t))

    t = np.arange(8.0)
    y = f(t, 2, 1.1) + 0.1 * rng.standard_normal(len(t))
    return partial(skerry.curve_fit, f, t, y, sigma=0.1, bounds=([0, 0], [5, 9]))


_LINEAR, _SIGNED = {"bounds": [0, 3]}, {"bounds": [-3, 3]}
KINDS: dict[str, tuple[int, Callable[[np.random.Generator], Fit]]] = {
    "flip-flop": (1, oral),
    "flip-flop, close rates": (1, partial(oral, ka=0.4)),
    "flip-flop, no sd": (1, partial(oral, noise="unstated")),
    "flip-flop, exact data": (1, partial(oral, noise="exact")),
    "flip-flop, fitted noise": (1, partial(oral, noise="fitted", s={"bounds": [1e-5, 1]})),
    "flip-flop beside a valley": (1, partial(oral, y="F * body / V", F={"bounds": [0.1, 1]})),
    "flip-flop among 13 parameters": (1, crowded),
    "flip-flop among 13 parameters, no sd": (1, partial(crowded, noise="unstated")),
    "two pools": (1, pools),
    "three steps": (5, cascade),
    "squared rate": (1, partial(decay, rate="g^2 * y", g=_SIGNED)),
    "peak": (1, peak),
    "alias": (2, alias),
    "flip-flop ruled out by a bound": (0, partial(oral, V={"bounds": [10, 100]})),
    "flip-flop ruled out by the data": (0, partial(oral, y="body / 20 + 1e-9 * V")),
    "one rate": (0, partial(decay, rate="k * y", k=WIDE)),
    "valley of a product": (0, partial(decay, rate="a * b * y", a=WIDE, b=WIDE)),
    "valley of a sum": (0, partial(decay, rate="(a + b) * y", a=_LINEAR, b=_LINEAR)),
    "valley of a circle": (0, partial(decay, rate="(a^2 + b^2) * y", a=_SIGNED, b=_SIGNED)),
    "never saturated": (0, partial(decay, rate="V * y / (K + y)", V=WIDE, K=WIDE)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--sets", type=int, default=10)
    parser.add_argument("--max-epochs", type=int)
    arguments = parser.parse_args()
    for name in arguments.kinds:
        expected, make = KINDS[name]
        fits = (
            make(np.random.default_rng(seed))(seed=seed, workers=0, max_epochs=arguments.max_epochs)
            for seed in range(arguments.sets)
        )
        named = Counter(len(each.other_optima) for each in fits)
        print(
            f"{name}: {expected} other optima; fits that named so many: {dict(named)}", flush=True
        )


if __name__ == "__main__":
    main()
