"""How the time to load and evaluate a problem grows with its schedules and doses.

python -m benchmarks.schedules
"""

import time
from typing import Any

import numpy as np

import skerry

RATES = {"power law": "k * X", "compiled": "k * X / (1 + X)"}
SPAN = 100.0


def problem(rate: str, inputs: int, knots: int, interpolation: str, doses: int) -> dict[str, Any]:
    """Every input feeds the one state, and has knots at times of its own."""
    rng = np.random.default_rng(1)
    schedules = {
        f"u{number}": {
            "times": [0.0, *np.sort(rng.uniform(0, SPAN, knots - 1))],
            "values": rng.uniform(0, 1, knots),
            "interpolation": interpolation,
        }
        for number in range(inputs)
    }
    fluxes = {f"feed_{name}": {"reaction": "-> X", "rate": f"a * {name}"} for name in schedules}
    given = [{"time": each, "add": {"X": "a"}} for each in np.linspace(0, SPAN, doses)]
    return {
        "states": {"X": 1},
        "inputs": schedules,
        "fluxes": fluxes | {"loss": {"reaction": "X ->", "rate": rate}},
        "parameters": {"k": {"bounds": [0.1, 1]}, "a": {"bounds": [0.001, 0.01]}},
        "experiments": {"run": {"doses": given}},
        "data": {"time": np.linspace(0, SPAN, 21), "X": np.ones(21)},
    }


def seconds(tables: dict[str, Any]) -> tuple[float, float]:
    """Return the CPU time of loading and evaluating, and the cost."""
    start = time.process_time()
    cost = skerry.evaluate(skerry.Problem(**tables)).cost
    return time.process_time() - start, cost


def main() -> None:
    cases = [(0, 0, "step", doses) for doses in (1_000, 10_000, 100_000)]
    for interpolation in ("step", "linear"):
        cases += [(*size, interpolation, 0) for size in ((30, 100), (30, 1_000), (300, 100))]
    print("engine     inputs  knots  schedule    doses  CPU seconds  cost")
    for engine, rate in RATES.items():
        for inputs, knots, interpolation, doses in cases:
            seconds(problem(rate, inputs, 2, interpolation, min(doses, 2)))  # compiles the kernels
            spent, cost = seconds(problem(rate, inputs, knots, interpolation, doses))
            print(
                f"{engine:<10} {inputs:>6} {knots:>6}  {interpolation:<8} {doses:>8} {spent:>12.2f}"
                f"  {cost:.9g}",
                flush=True,
            )


if __name__ == "__main__":
    main()
