"""One table of the time that every command takes, in each of its forms and at two sizes.

The *small* problem is a random pathway with feedback, of 5 states, 11 parameters and 10 experiments
with 40 measurements each. The *large* one has 100 experiments. Screens have 5,000 and 50,000
curves. A *cold* command has no compiled kernels. The Python form is called in a process that has
already made the same call. The service's form runs from submitting to holding the result.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.integrate import solve_ivp

import skerry
from benchmarks import screen_scale
from benchmarks.service_process import Service
from benchmarks.simulated_problem import SimulatedProblem
from benchmarks.watch import watch

EXAMPLE = Path(__file__).parents[1] / "examples/chain/problem.toml"
TIMES = np.array([0.5, 1, 2, 3, 5, 8, 12, 16])
FRESH = count()


def pathway(experiments, rng):
    """Each experiment has its own supply. The last state inhibits the first reaction."""
    names = [f"X{n}" for n in range(5)]
    rates, orders = rng.uniform(0.5, 2, 5), rng.uniform(0.5, 1, 5)
    problem = SimulatedProblem("A pathway", dict.fromkeys(names, 1.0), ["supply"])
    problem.flux("make", {"X0": 1}, ["supply", "X4^" + problem.parameter("f", -0.3, -2, 0)])
    for n, name in enumerate(names):
        rate = problem.parameter(f"k{n}", rates[n], 0.01, 100, log=True)
        power = f"{name}^{problem.parameter(f'g{n}', orders[n], 0, 2)}"
        problem.flux(f"v{n}", {name: -1} | dict.fromkeys(names[n + 1 : n + 2], 1), [rate, power])

    def slopes(time, x, supply):
        return -np.diff([supply * x[4] ** -0.3, *(rates * x**orders)])

    for number, supply in enumerate(rng.uniform(0.3, 3, experiments)):
        problem.conditions[f"e{number}"] = {"supply": supply}
        path = solve_ivp(slopes, (0, 16), np.ones(5), t_eval=TIMES, args=(supply,), rtol=1e-8)
        for at, x in zip(TIMES, path.y.T, strict=True):
            problem.measure((f"e{number}", at), dict(zip(names, x, strict=True)), 0.05 * x, rng)
    return problem


@dataclass(frozen=True)
class Inputs:
    """A problem, a fit of it and a screen. Every use of `run` or `out` gives a new path."""

    folder: Path

    @classmethod
    def made(cls, folder, scale, seed):
        pathway(10 * scale, np.random.default_rng(seed)).write(folder)
        screen_scale.simulate(folder / "screen.csv", 5000 * scale, False, False)
        skerry.fit(folder / "problem.toml", out=folder / "fitted", seed=1)
        return cls(folder)

    @property
    def problem(self):
        return self.folder / "problem.toml"

    @property
    def screen(self):
        return self.folder / "screen.csv"

    @property
    def run(self):
        return shutil.copytree(self.folder / "fitted", self.out())

    def out(self, suffix=""):
        return self.folder / f"out{next(FRESH)}{suffix}"


@dataclass(frozen=True)
class Use:
    """`call` gives the argument and the keywords, which are also the command's options."""

    command: str
    call: Callable
    served: str | None = None  # the client's method

    def words(self, given):
        first, keywords = self.call(given)
        options = [f"--{key.replace('_', '-')}={value}" for key, value in keywords.items()]
        return [self.command, *map(str, first), *options]

    def as_command(self, given):
        return watch([sys.executable, "-m", "skerry", *self.words(given)], period=0.1)

    def cold(self, given):
        with patch.dict(os.environ, XDG_CACHE_HOME=str(given.out())):
            return self.as_command(given)[0]

    def in_python(self, given):
        if not (function := getattr(skerry, self.command, None)):
            return None
        return [seconds_of(function, *self.arguments(given)) for _ in range(2)][-1]

    def on_service(self, given, client):
        if not self.served:
            return None
        first, keywords = self.arguments(given)
        keywords.pop("out", None)
        submit = getattr(client, self.served)
        return seconds_of(lambda *a, **k: submit(*a, **k).result(), first, keywords)

    def arguments(self, given):
        first, keywords = self.call(given)
        if "profile" in keywords:
            keywords["profiles"] = [keywords.pop("profile")]
        return first, keywords


USES = {
    "`check`": Use("check", lambda i: ([i.problem], {})),
    "`evaluate`": Use("evaluate", lambda i: ([i.run], {})),
    "`simulate`": Use("simulate", lambda i: ([i.run], {"out": i.out(".csv")})),
    "`fit`": Use("fit", lambda i: ([i.problem], {"out": i.out(), "seed": 2}), "submit"),
    "`resume`, when finished": Use("resume", lambda i: ([i.run], {})),
    "`status`": Use("status", lambda i: ([i.run], {})),
    "`compare`": Use("compare", lambda i: ([i.run, i.run], {})),
    "`steady`": Use("steady", lambda i: ([i.run], {"experiment": "e0"})),
    "`analyze`, one profile": Use("analyze", lambda i: ([i.run], {"profile": "f"}), "analyze"),
    "`predict`": Use("predict", lambda i: ([i.run], {"out": i.out(".csv")}), "predict"),
    "`sample`": Use("sample", lambda i: ([i.run], {"seed": 1}), "sample"),
    "`report`": Use("report", lambda i: ([i.run], {})),
    "`export`": Use("export", lambda i: ([i.run], {"out": i.out()})),
    "`screen`": Use("screen", lambda i: ([i.screen], {"out": i.out()}), "screen"),
    "`fit` of `examples/chain`": Use(
        "fit", lambda i: ([EXAMPLE], {"out": i.out(), "seed": 1}), "submit"
    ),
}


def seconds_of(function, arguments, keywords):
    began = time.monotonic()
    function(*arguments, **keywords)
    return time.monotonic() - began


def peak_fit(centre, points):
    x = centre + np.linspace(-10, 10, points)
    noise = np.random.default_rng(1).normal(0, 0.05, points)

    def peak(x, height, middle, width):
        return height * np.exp(-(((x - middle) / width) ** 2))

    bounds = [0.1, centre - 10, 0.1], [10, centre + 10, 10]
    data = peak, x, peak(x, 3, centre + 2, 1.5) + noise
    return seconds_of(skerry.curve_fit, data, {"bounds": bounds, "seed": 1})


def row(label, *cells):
    texts = (
        ", ".join(f"{each:.2f}" if each < 1 else f"{each:.1f}" for each in cell if each)
        for cell in cells
    )
    print("|", " | ".join([label, *texts]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="by default all, and curve_fit")
    parser.add_argument("--seed", type=int, default=7, help="of the problems")
    asked = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed skerry has its bytecode
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        both = [Inputs.made(Path(folder, f"x{scale}"), scale, asked.seed) for scale in (1, 10)]
        print("| Small, large | Cold, s | Command, s | Memory, GB | Python, s | Service, s |")
        print("|---" * 6 + "|")
        for label, use in USES.items():
            if asked.commands and use.command not in asked.commands:
                continue
            sizes = both[:1] if "chain" in label else both
            python = [use.in_python(given) for given in sizes]  # which also compiles
            seconds, memory = np.array([use.as_command(given) for given in sizes]).T
            served = [use.on_service(given, service.client()) for given in sizes]
            row(label, [use.cold(sizes[0])], seconds, memory / 1e9, python, served)
    for centre in (1e3, 1e7) if "curve_fit" in (asked.commands or ["curve_fit"]) else ():
        python = [peak_fit(centre, points) for points in (200, 2000)]
        row(f"`curve_fit`, a peak at {centre:,.0f}", [], [], [], python, [])


if __name__ == "__main__":
    main()
