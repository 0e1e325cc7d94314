"""Random small models beside SciPy at tight tolerances.

A model joins one to three motifs: populations that pass through deep troughs, chains of reactions,
and pulses of input. Each motif has a unit of its own, from 1e-12 to 1e12. Every state is measured,
directly, by its logarithm or in a ratio, with an sd of 1% of its value, and must be right to 1e-4.
"""

import argparse
import itertools
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.integrate import ODEintWarning, odeint

import skerry
from skerry.models.core.arrays import Floats
from skerry.models.gma.system import is_gma

ALLOWED = 1e-4
_FUNCTIONS = {"exp": np.exp, "log10": np.log10, "sin": np.sin, "abs": abs, "min": min, "max": max}
_PULSES = (
    "exp(-(({x} - {at}) / {width})^2)",
    "max(0, 1 - abs({x} - {at}) / {width})",
    "max(0, min({x} - {at} + {width}, {at} + {width} - {x})) / {width}",
    "max(0, ({x} - {at} + {width}) * ({at} + {width} - {x})) / {width}^2",
    "1 / (1 + (({x} - {at}) / {width})^4)",
    "1 / (1 + exp(-9 * ({x} - {at} + {width}) / {width}))"
    " - 1 / (1 + exp(-9 * ({x} - {at} - {width}) / {width}))",
    "exp(-abs({x} - {at}) / {width})",
)


@dataclass
class Model:
    """Time is in units of the span, until the rates are written out."""

    rng: np.random.Generator
    span: float
    power_laws: bool
    states: dict[str, float] = field(default_factory=dict)
    units: dict[str, float] = field(default_factory=dict)
    fluxes: list[tuple[dict[str, int], str]] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    breaks: list[float] = field(default_factory=list)
    motifs: list[str] = field(default_factory=list)

    def between(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def state(self, unit: float, start: float) -> tuple[str, str]:
        """Return a new state's name, and its formula in its unit."""
        name = f"X{len(self.states)}"
        self.states[name], self.units[name] = unit * start, unit
        return name, f"({name} / {unit!r})"

    def flux(self, changes: dict[str, int], rate: float, law: str = "1") -> None:
        constant = rate * self.units[next(iter(changes))] / self.span
        self.fluxes.append((changes, f"{constant!r} * {law}"))

    def treatment(self, until: float) -> str:
        name = f"drug{len(self.inputs)}"
        self.inputs[name] = {"times": [0.0, until * self.span], "values": [1.0, 0.0]}
        self.breaks.append(until * self.span)
        return name


def _culture(model: Model, unit: float) -> None:
    """It is killed by up to 130 orders of magnitude, and regrows."""
    (name, x), depth = model.state(unit, model.between(0.01, 1)), model.between(5, 300)
    growth = depth * model.rng.uniform(1.5, 3)
    model.flux({name: 1}, growth, x)
    model.flux({name: -1}, growth, f"{x}^2")
    model.flux({name: -1}, growth + depth / 0.3, f"{model.treatment(0.3)} * {x}")
    if model.rng.random() < 0.5:  # dormant cells, which may be what seeds the regrowth
        dormant, y = model.state(unit, model.between(1e-9, 1))
        model.flux({dormant: -1, name: 1}, depth * model.rng.uniform(1, 5), y)


def _infection(model: Model, unit: float) -> None:
    """Virus and infected cells multiply only through each other."""
    (cells, t), (infected, i) = model.state(unit, 1), model.state(unit, 0)
    virus, v = model.state(model.between(1e-12, 1e12), model.between(1e-9, 1e-2))
    death, clearance = model.between(30, 300), model.between(100, 1e5)
    model.flux({cells: 1}, renewal := model.between(0.5, 5))
    model.flux({cells: -1}, renewal, t)
    model.flux({cells: -1, infected: 1}, death * model.rng.uniform(2, 6), f"{t} * {v}")
    model.flux({infected: -1}, death, i)
    model.flux({virus: 1}, clearance, i)
    model.flux({virus: -1}, clearance, v)


def _predation(model: Model, unit: float) -> None:
    (prey, x), (hunter, y) = model.state(unit, model.between(1, 30)), model.state(unit, 1)
    birth, death = model.between(5, 40), model.between(5, 40)
    model.flux({prey: 1}, birth, x)
    model.flux({prey: -1}, birth, f"{x} * {y}")
    model.flux({hunter: 1}, death, f"{x} * {y}")
    model.flux({hunter: -1}, death, y)


def _chain(model: Model, unit: float) -> None:
    """Its last member, however small, drives a state in another unit."""
    starts = [1.0, *model.rng.choice([0.0, 0.0, 1e-6, 1.0], model.rng.integers(1, 4)).tolist()]
    chain = [model.state(unit, start) for start in starts]
    for (name, x), following in itertools.zip_longest(chain, chain[1:]):
        laws = [x, x, f"{x}^1.5"]
        laws += [] if model.power_laws else [f"{x} / ({model.between(0.3, 3)!r} + {x})"]
        made = {following[0]: 1} if following else {}
        model.flux({name: -1} | made, model.between(1, 70), model.rng.choice(laws))
    (target, y), x = model.state(model.between(1e-12, 1e12), 1), chain[-1][1]
    laws = [f"{x}^{model.rng.uniform(0.1, 1)!r}"]
    laws += [] if model.power_laws else [f"{x} / ({model.between(1e-12, 1)!r} + {x})"]
    model.flux({target: 1}, model.between(1, 100), model.rng.choice(laws))
    model.flux({target: -1}, model.between(1, 1e4 if model.rng.random() < 0.3 else 30), y)


def _pulse(model: Model, unit: float) -> None:
    """A state at rest gets a brief input, timed by the clock or by a state that stands for one."""
    (name, x), clock = model.state(unit, 1), f"(time / {model.span!r})"
    if model.rng.random() < 0.3:
        timer, clock = model.state(model.between(1e-12, 1e12), 0)
        model.flux({timer: 1}, 1)
    at, width = model.rng.uniform(0.1, 0.8), model.between(1e-5, 1e-2)
    shape = model.rng.choice(_PULSES).format(x=clock, at=at, width=width)
    model.flux({name: 1}, model.between(0.01, 10) / width, f"({shape})")
    model.flux({name: 1}, turnover := model.between(0.01, 10))
    model.flux({name: -1}, turnover, x)
    model.breaks += [model.span * (at + n * width) for n in (-9, -3, -1, 0, 1, 3, 9)]


def random_model(seed: int) -> Model:
    rng = np.random.default_rng(seed)
    model = Model(rng, float(10 ** rng.uniform(-3, 6)), power_laws=bool(seed % 2))
    motifs = [_culture, _infection, _predation, _chain] + [_pulse] * 2 * (not model.power_laws)
    for place in rng.integers(len(motifs), size=rng.integers(1, 4)):
        model.motifs.append(motifs[place].__name__[1:])
        motifs[place](model, model.between(1e-12, 1e12))
    return model


def by_scipy(model: Model, times: Floats, tolerance: float) -> Floats:
    """Return (times, states), by LSODA with relative error control, restarted around each pulse."""
    names, units = list(model.states), np.array(list(model.units.values()))
    rates = compile(
        f"[{', '.join(rate for _, rate in model.fluxes)}]".replace("^", "**"), "", "eval"
    )
    matrix = np.array([[changes.get(name, 0) for changes, _ in model.fluxes] for name in names])

    def slopes(x: Floats, time: float, known: dict[str, Any]) -> Floats:
        known.update(zip(names, np.maximum(x, 0.0), strict=True), time=np.float64(time))
        return np.asarray(matrix @ eval(rates, known))

    x, found = np.array(list(model.states.values())), []
    ends = np.unique([0.0, *times, *(each for each in model.breaks if 0 < each < times[-1])])
    for start, end in itertools.pairwise(ends):
        known = _FUNCTIONS | {n: float(start < s["times"][1]) for n, s in model.inputs.items()}
        floor = units * np.where(x > 0, 1e-230, 1e-40)
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", ODEintWarning)
            x = odeint(
                slopes, x, [start, end], (known,), rtol=tolerance, atol=floor, tcrit=[end],
                mxstep=200_000, h0=1e-12 * (end - start),
            )[1]  # fmt: skip
        found += [x] * (end in times)
    return np.array(found)


def difference(seed: int) -> tuple[float, str]:
    """Return the largest relative difference, which is inf if skerry fails, and where it is."""
    model = random_model(seed)
    names, times = list(model.states), model.span * np.array([0.07, 0.2, 0.45, 0.6, 0.83, 1.0])
    truth = by_scipy(model, times, 1e-11)
    observables, rows = {}, []
    for place, name in enumerate(names):
        other = names[place - 1]
        formula = model.rng.choice([name, f"300 - log10({name})", f"{name} / {other}"])
        observables[f"y{place}"] = str(formula)
        for time, states in zip(times, truth, strict=True):
            if (states / list(model.units.values()))[[place, place - 1]].min() > 1e-140:
                value = eval(formula, _FUNCTIONS | dict(zip(names, states, strict=True)))
                size = 1 / np.log(10) if "log" in formula else value
                rows.append((time, f"y{place}", value, 0.01 * size))
    problem = skerry.Problem(
        states=model.states,
        inputs=model.inputs,
        fluxes={
            f"v{number}": {"reaction": _reaction(changes), "rate": rate}
            for number, (changes, rate) in enumerate(model.fluxes)
        },
        observables=observables,
        parameters={},
        data=dict(zip(("time", "observable", "value", "sd"), zip(*rows, strict=True), strict=True)),
    )
    data, engine = problem.study.measurements, "GMA" if is_gma(problem.study) else "compiled"
    about = f"{engine}, {' + '.join(model.motifs)}"
    if status := problem.evaluate([]).status:
        return np.inf, f"{about}: {status.cause}"
    errors = 0.01 * np.abs(problem.predict([]) - data.value) / data.sd
    worst = int(errors.argmax())
    formula = observables[problem.study.observables[data.observable[worst]].name]
    return float(errors[worst]), f"{about}: {formula} at {data.time[worst] / model.span:.2f}"


def _reaction(changes: dict[str, int]) -> str:
    sides = ([name for name, change in changes.items() if change == sign] for sign in (-1, 1))
    return " -> ".join(map(" + ".join, sides))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--models", type=int, default=2000)
    arguments = parser.parse_args()
    counts, errors = Counter[str](), []
    for seed in range(arguments.first, arguments.first + arguments.models):
        try:
            error, where = difference(seed)
        except ODEintWarning:
            counts["SciPy failed"] += 1
            continue
        errors.append(error)
        counts["right" if error <= ALLOWED else "wrong" if error < np.inf else "failed"] += 1
        if error > ALLOWED:
            print(f"seed {seed}: {error:.1e}; {where}", flush=True)
    median, most = np.quantile(errors, [0.5, 0.99], method="lower")
    print(f"{dict(counts)}; median {median:.1e}, 99% within {most:.1e}, largest {max(errors):.1e}")


if __name__ == "__main__":
    main()
