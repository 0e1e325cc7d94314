"""How often the bands of `analyze` hold the true curve, where it comes near zero."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

import skerry
from skerry.models.core.arrays import Floats

TIMES = np.array([0.5, 1, 2, 3, 5, 8, 12])
WIDE = {"bounds": [0.01, 100], "scale": "log"}


def _tables(rates: dict[str, str], **tables: Any) -> dict[str, Any]:
    fluxes = {f"v{n}": {"reaction": r, "rate": rate} for n, (r, rate) in enumerate(rates.items())}
    return {"fluxes": fluxes, **tables}


# The true curve, the sd and the model.
KINDS: dict[str, tuple[Callable[[Floats], Floats], float, dict[str, Any]]] = {
    "decay": (
        lambda t: 4 * np.exp(-0.5 * t),
        0.5,
        _tables({"X ->": "k * X"}, states={"X": "a"}, parameters={"k": WIDE, "a": WIDE}),
    ),
    "rise and fall": (
        lambda t: 10 * (np.exp(-0.5 * t) - np.exp(-t)),
        0.3,
        _tables(
            {"A -> X": "A", "X ->": "k * X"},
            states={"A": "a", "X": 0},
            parameters={"k": WIDE, "a": WIDE},
        ),
    ),
    "faint source": (
        lambda t: 0.3 * (1 - np.exp(-t)),
        0.5,
        _tables({"-> X": "s", "X ->": "X"}, states={"X": 0}, parameters={"s": {"bounds": [0, 9]}}),
    ),
}


def simulated(kind: str, seed: int) -> skerry.Problem:
    truth, sd, tables = KINDS[kind]
    values = truth(TIMES) + sd * np.random.default_rng(seed).standard_normal(len(TIMES))
    return skerry.Problem(**tables, data={"time": TIMES, "X": values, "X_sd": 0 * TIMES + sd})


def coverage(kind: str, sets: int) -> tuple[Floats, Floats, float]:
    """Return the shares of bands that hold the curve and a new value, by time; and their least."""
    (truth, sd, _), curve, new, least = KINDS[kind], [], [], np.inf
    for seed in range(sets):
        result = skerry.fit(simulated(kind, seed), seed=seed, islands=1, max_epochs=1, workers=0)
        (band,) = skerry.analyze(result, workers=0).bands
        ends = np.array([band.lower, band.upper, band.new_lower, band.new_upper], np.float64)
        true = truth(np.array(band.time))
        measured = true + sd * np.random.default_rng([seed, 1]).standard_normal(len(true))
        curve.append(~((true < ends[0]) | (true > ends[1])))
        new.append(~((measured < ends[2]) | (measured > ends[3])))
        least = np.fmin.reduce(ends[0], initial=least)
    return np.mean(curve, axis=0), np.mean(new, axis=0), float(least)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--sets", type=int, default=200)
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        curve, new, least = coverage(kind, arguments.sets)
        print(
            f"{kind}: the curve {curve.mean():.1%}, and {curve.min():.1%} at the worst time; "
            f"a new measurement {new.mean():.1%}; the lowest end is {least:.3g}",
            flush=True,
        )


if __name__ == "__main__":
    main()
