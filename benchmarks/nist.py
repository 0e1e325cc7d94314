"""`curve_fit` on NIST's 27 nonlinear regression sets, given only a wide box and no start.

The box of a certified value c runs from c 10^-a to c 10^(2 - a), with a drawn from 0.2 to 1.8.
"""

import argparse
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy import arctan, cos, exp, pi, sin

import skerry
from skerry.models.core.arrays import Floats


def ratio(degree: int) -> Callable[..., Any]:
    return lambda x, *b: np.polyval(b[degree::-1], x) / np.polyval((*b[:degree:-1], 1), x)


def decays(x: Floats, *b: float) -> Any:
    return sum(size * exp(-rate * x) for size, rate in zip(b[::2], b[1::2], strict=True))


def peaks(x: Floats, *b: float) -> Any:
    return decays(x, *b[:2]) + sum(b[i] * exp(-(((x - b[i + 1]) / b[i + 2]) ** 2)) for i in (2, 5))


def seasons(x: Floats, *b: float) -> Any:
    cycles = ((12, b[1], b[2]), b[3:6], b[6:9])
    return b[0] + sum(c * cos(2 * pi * x / p) + s * sin(2 * pi * x / p) for p, c, s in cycles)


MODELS: dict[str, Callable[..., Any]] = {
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    **dict.fromkeys(("BoxBOD", "Misra1a"), lambda x, a, b: a * (1 - exp(-b * x))),
    **dict.fromkeys(("Chwirut1", "Chwirut2"), lambda x, a, b, c: exp(-a * x) / (b + c * x)),
    "DanWood": lambda x, a, b: a * x**b,
    "ENSO": seasons,
    "Eckerle4": lambda x, a, b, c: a / b * exp(-0.5 * ((x - c) / b) ** 2),
    **dict.fromkeys(("Gauss1", "Gauss2", "Gauss3"), peaks),
    **dict.fromkeys(("Hahn1", "Thurber"), ratio(3)),
    "Kirby2": ratio(2),
    **dict.fromkeys(("Lanczos1", "Lanczos2", "Lanczos3"), decays),
    "MGH09": lambda x, a, b, c, d: a * (x**2 + x * b) / (x**2 + x * c + d),
    "MGH10": lambda x, a, b, c: a * exp(b / (x + c)),
    "MGH17": lambda x, a, b, c, d, e: a + decays(x, b, d, c, e),
    "Misra1b": lambda x, a, b: a * (1 - (1 + b * x / 2) ** -2),
    "Misra1c": lambda x, a, b: a * (1 - (1 + 2 * b * x) ** -0.5),
    "Misra1d": lambda x, a, b: a * b * x / (1 + b * x),
    "Nelson": lambda x, a, b, c: a - b * x[0] * exp(-c * x[1]),
    "Rat42": lambda x, a, b, c: a / (1 + exp(b - c * x)),
    "Rat43": lambda x, a, b, c, d: a / (1 + exp(b - c * x)) ** (1 / d),
    "Roszman1": lambda x, a, b, c, d: a - b * x - arctan(c / (x - d)) / pi,
}


def attempt(folder: Path, name: str, seed: int) -> tuple[bool, float, float]:
    """Tell whether the certified sum of squares is reached, and return the ratio to it.

    The third value is the largest relative error of a standard error. They are compared in order of
    size, since the terms of a sum can change places.
    """
    text = (folder / f"{name}.dat").read_text()
    rows = re.findall(r"^ +b\d+ = +\S+ +\S+ +(\S+) +(\S+)", text, re.MULTILINE)
    certified, errors = np.array(rows, float).T
    least = float(text.split("Residual Sum of Squares:")[1].split()[0])
    y, *x = np.loadtxt(text.splitlines()[60:], unpack=True)
    y = np.log(y) if name == "Nelson" else y
    shift = np.random.default_rng([seed, *name.encode()]).uniform(0.2, 1.8, len(certified))
    lower, upper = np.sort([certified * 10**-shift, certified * 10 ** (2 - shift)], axis=0)
    result = skerry.curve_fit(
        MODELS[name], np.squeeze(x), y, bounds=(lower, upper), seed=seed, workers=0
    )
    assert result.uncertainty
    found = np.array([each.se or np.inf for each in result.uncertainty.parameters.values()])
    cost, error = result.cost, float(np.abs(np.sort(found) / np.sort(errors) - 1).max())
    rounding = 2 * np.sqrt(least * (y @ y)) * np.finfo(float).eps
    return bool(cost <= least * (1 + 5e-7) + rounding), cost / least, error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=sorted(MODELS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    folder = Path(os.environ["SKERRY_REFERENCE_DATA"], "curves", "nist")
    for seed in range(1, arguments.seeds + 1):
        began, missed, errors = time.process_time(), [], {}
        for name in arguments.sets:
            reached, excess, error = attempt(folder, name, seed)
            missed += [f"{name} ({excess:.7g} times)"] * (not reached)
            if reached and name != "Lanczos1":  # whose residuals are rounding errors
                errors[name] = error
        worst = [f"{n} ({errors[n]:.1g})" for n in sorted(errors, key=lambda n: -errors[n])[:3]]
        print(
            f"seed {seed}: {len(arguments.sets) - len(missed)} of {len(arguments.sets)} in "
            f"{time.process_time() - began:.0f} CPU s; missed: {', '.join(missed) or 'none'}; "
            f"standard errors match to 3 digits in {sum(e < 5e-4 for e in errors.values())} of "
            f"{len(errors)}, and differ most in {', '.join(worst)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
