"""How much more estimates scatter with no sd than with the true one, on the same data sets.

SciPy simulates the data. Scatter is the root mean square error of a parameter's logarithm, and
each line gives the worst parameter's ratio. With `--aic`, a simpler and a richer false model
compete with the true one instead.
"""

import argparse
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

import skerry
from skerry.models.core.arrays import Floats


@dataclass(frozen=True)
class Case:
    """`slopes` repeats the model for SciPy, given the states and then the true parameters."""

    fluxes: Mapping[str, str]
    true: Mapping[str, float]
    slopes: Callable[..., list[float]]
    starts: Mapping[str, list[float]]  # of each state, by experiment
    measured: tuple[str, ...]
    times: list[float]
    false: Mapping[str, tuple[Mapping[str, str], Mapping[str, float]]] = field(default_factory=dict)

    @cached_property
    def exact(self) -> Floats:
        """Of shape (experiments, observables, times)."""
        tight = {"method": "DOP853", "t_eval": self.times, "rtol": 1e-11, "atol": 1e-16}
        courses = [
            solve_ivp(
                lambda _, x: self.slopes(*x, *self.true.values()), (0, self.times[-1]), x, **tight
            ).y
            for x in zip(*self.starts.values(), strict=True)
        ]
        return np.array(courses)[:, [list(self.starts).index(name) for name in self.measured]]

    def problem(self, values: Floats, sd: Floats | None) -> skerry.Problem:
        experiment, observable, moment = np.indices(values.shape).reshape(3, -1)
        data = {
            "experiment": [f"e{each}" for each in experiment],
            "observable": [self.measured[each] for each in observable],
            "time": np.array(self.times)[moment],
            "value": values.ravel(),
        }
        starts = zip(*self.starts.values(), strict=True)
        return skerry.Problem(
            states=dict.fromkeys(self.starts, 0),
            fluxes={
                f"v{i}": {"reaction": r, "rate": v} for i, (r, v) in enumerate(self.fluxes.items())
            },
            parameters={
                name: {"bounds": [value / 30, value * 50], "scale": "log"}
                for name, value in self.true.items()
            },
            experiments={
                f"e{i}": dict(zip(self.starts, x, strict=True)) for i, x in enumerate(starts)
            },
            data=data if sd is None else data | {"sd": sd.ravel()},
        )


_ENZYME = Case(
    {"S -> P": "V * S / (K + S)"},
    {"V": 1.0, "K": 2.0},
    lambda s, p, v, k: [-v * s / (k + s), v * s / (k + s)],
    {"S": [0.3, 1, 3, 10, 30, 100], "P": [0] * 6},
    ("P",),
    [0.5, 1, 2, 3, 4, 6, 8, 10],
    {
        "first-order": ({"S -> P": "k * S"}, {"k": 0.1}),
        "Hill": ({"S -> P": "V * S^n / (K^n + S^n)"}, {"V": 1.0, "K": 2.0, "n": 0.3}),
    },
)
_DRUG = Case(
    {"G -> C": "a * G", "C ->": "c * C"},
    {"a": 1.2, "c": 0.35},
    lambda g, x, a, c: [-a * g, a * g - c * x],
    {"G": [10], "C": [0]},
    ("G", "C"),
    [0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8],
    {"power law": ({"G -> C": "a * G", "C ->": "c * C^g"}, {"a": 1.2, "c": 0.35, "g": 0.2})},
)
CASES = {
    "dose-series-product": _ENZYME,
    "dose-series-substrate": replace(_ENZYME, measured=("S",)),
    "dose-series-both": replace(_ENZYME, measured=("S", "P")),
    "dose-series-short": replace(
        _ENZYME, starts={"S": [0.5, 5, 50], "P": [0] * 3}, times=[1, 2, 4, 7, 10]
    ),
    "absorption": _DRUG,
    "two-compartments": Case(
        {"A -> B": "k12 * A", "B -> A": "k21 * B", "A ->": "k * A"},
        {"k12": 1.0, "k21": 0.4, "k": 0.5},
        lambda a, b, k12, k21, k: [k21 * b - (k12 + k) * a, k12 * a - k21 * b],
        {"A": [10], "B": [0]},
        ("A",),
        [0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24],
    ),
    "growth": Case(
        {"-> N": "r * N", "N ->": "r * N^2 / K"},
        {"r": 0.8, "K": 10.0},
        lambda n, r, k: [r * n * (1 - n / k)],
        {"N": [0.01, 0.1, 1]},
        ("N",),
        [1, 2, 3, 4, 6, 8, 10, 12],
    ),
    "cascade": Case(
        {"A -> B": "k1 * A", "B -> C": "k2 * B", "C -> D": "k3 * C", "D ->": "k4 * D"},
        {"k1": 0.5, "k2": 5.0, "k3": 0.3, "k4": 2.0},
        lambda a, b, c, d, k1, k2, k3, k4: [
            *(-k1 * a, k1 * a - k2 * b, k2 * b - k3 * c, k3 * c - k4 * d)
        ],
        {"A": [10], "B": [0], "C": [0], "D": [0]},
        ("A", "B", "C", "D"),
        [0.25, 0.5, 1, 2, 3, 5, 8, 12],
    ),
}


def _typical(y: Floats) -> Floats:
    """The size of each observable's middle curve."""
    return np.asarray(np.median(np.sqrt(np.mean(y**2, axis=2)), axis=0)[:, None] + 0 * y)


# The sd of exact values.
NOISES: dict[str, Callable[[Floats], Floats]] = {
    "constant": lambda y: 0.02 * _typical(y).min() + 0 * y,
    "proportional": lambda y: 0.05 * y,
    "both": lambda y: np.hypot(0.01 * _typical(y), 0.05 * y),
    "counting": lambda y: 0.03 * np.sqrt(y * _typical(y)),
    "alternating": lambda y: np.where(  # constant in one observable, proportional in the next
        np.arange(y.shape[1])[:, None] % 2, 0.02 * _typical(y), 0.05 * y
    ),
}


def fits(case: Case, values: Floats, sd: Floats, seed: int, **search: Any) -> list[skerry.Result]:
    """Fit with the true sd, and with none."""
    options: dict[str, Any] = {"seed": seed, "islands": 1, "max_epochs": 1, "workers": 0}
    return [
        skerry.fit(case.problem(values, each), settings=search, **options) for each in (sd, None)
    ]


def data_set(case: Case, noise: str, seed: int) -> tuple[Floats, Floats]:
    sd, rng = NOISES[noise](case.exact), np.random.default_rng([seed, *noise.encode()])
    return case.exact + sd * rng.normal(size=sd.shape), sd


def scatter(case: Case, noise: str, sets: int, **search: Any) -> tuple[Floats, float]:
    """Return each parameter's ratio, and the share of intervals without sd that cover the truth."""
    true, errors, covered = np.array(list(case.true.values())), [], []
    for seed in range(sets):
        known, unknown = fits(case, *data_set(case, noise, seed), seed, **search)
        errors.append(np.log([known.x / true, unknown.x / true]))
        assert unknown.uncertainty
        for each, value in zip(unknown.uncertainty.parameters.values(), true, strict=True):
            covered.append((each.lower or 0) <= value <= (each.upper or np.inf))
    with_sd, without = np.sqrt(np.mean(np.square(errors), axis=0))
    return without / with_sd, float(np.mean(covered))


def false_choices(case: Case, noise: str, sets: int, **search: Any) -> str:
    """Count the sets in which AIC prefers a false model, and by more than 4."""
    models = [case, *(replace(case, fluxes=f, true=p) for f, p in case.false.values())]
    aic = np.zeros((sets, len(models), 2))
    for seed, place in np.ndindex(sets, len(models)):
        for column, fit in enumerate(
            fits(models[place], *data_set(case, noise, seed), seed, **search)
        ):
            criteria = skerry.analyze(fit, workers=0).criteria
            assert criteria
            aic[seed, place, column] = criteria.aic
    leads = (aic[:, :1] - aic[:, 1:]).transpose(1, 2, 0)
    return "; ".join(
        f"{name} wins {np.sum(none > 0)} ({np.sum(none > 4)} by 4), and with sd "
        f"{np.sum(known > 0)} ({np.sum(known > 4)})"
        for name, (known, none) in zip(case.false, leads, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--noise", nargs="+", choices=list(NOISES), default=list(NOISES)[:2])
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--aic", action="store_true")
    parser.add_argument("--scaled", action="store_true", help="set fit_noise = false")
    asked = parser.parse_args()
    for name in asked.cases:
        for noise in asked.noise if CASES[name].false or not asked.aic else ():
            arguments, began = (CASES[name], noise, asked.sets), time.process_time()
            if asked.aic:
                found = false_choices(*arguments, fit_noise=not asked.scaled)
            else:
                ratios, covered = scatter(*arguments, fit_noise=not asked.scaled)
                found = f"{ratios.max():.2f} times the scatter; {covered:.1%} cover"
            print(f"{name}, {noise}: {found}; {time.process_time() - began:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
