"""Trajectories per CPU second beside libRoadRunner and heyoka, at equal error, on one core.

Candidates lie near the true parameters. The error is the root mean square relative error of
the simulated measurements, against a tight SciPy solution. Each peer runs with the fastest of
its settings whose error is no more than 1.5 times skerry's.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers import Heyoka, RoadRunner, SciPy, Simulator
from benchmarks.reference import reference
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy
from skerry.models.kernel import machine
from skerry.models.objectives.ode import TOLERANCE
from skerry.models.problem import Problem

CANDIDATES, JUDGED = 512, 12
# A 30% change in an order changes purine's fluxes up to twentyfold, since its states are large.
SPREAD = {"branched-noisy": 0.3, "network-30": 0.3, "network-200": 0.3, "purine": 0.03}
SLACK, BATCHES = 1.5, [8, 16, 32]


def microseconds(costs: Callable[[Floats], Floats], x: Floats, experiments: int) -> float:
    """Return the best of three timings, per trajectory."""
    best = np.inf
    for _ in range(3):
        began, calls = time.process_time(), 0
        while time.process_time() - began < 0.2:
            costs(x)
            calls += 1
        best = min(best, (time.process_time() - began) / calls)
    return best * 1e6 / (len(x) * experiments)


def loosest(
    make: Callable[[float], Simulator], error: Callable[[Floats], float], x: Floats, goal: float
) -> Simulator | None:
    for tolerance in 10 ** np.arange(np.log10(goal).round() + 2.5, -12.1, -0.5):
        if error((peer := make(float(tolerance))).predict(x)) <= SLACK * goal:
            return peer
    return None


def peers(problem: Problem, stiff: bool) -> Iterator[tuple[str, str, Callable[[float], Simulator]]]:
    runner = RoadRunner(problem)
    for method in ("bdf",) if stiff else RoadRunner.METHODS:
        for floor in (1e-4, 1e-8) if stiff else (1e-3,):
            yield "libRoadRunner", method, partial(runner.configure, method, floor=floor)
    for compact in () if stiff else (True, False):
        # Unrolled code for hundreds of states is slow to compile, so only one width is tried.
        for batch in BATCHES[: None if compact or len(problem.study.states) < 100 else 1]:
            label = f"batch {batch}{', compact' * compact}"
            yield "heyoka", label, partial(Heyoka, problem, batch, compact=compact)


def compare(name: str, tolerance: float) -> None:
    case = reference(name)
    problem, data = case.problem, case.problem.study.measurements
    experiments, rng = len(problem.study.experiments), np.random.default_rng(0)
    x = case.true * (1 + SPREAD[name] * rng.uniform(-1, 1, (CANDIDATES, len(case.true))))
    # libRoadRunner fails where a state all but empties, so such candidates are left out.
    x = x[[problem.predict(row).min() > 1e-10 for row in x]]
    x = np.resize(x, (CANDIDATES, x.shape[1]))
    truth = SciPy(problem).predict(x[:JUDGED])

    def error(predicted: Floats) -> float:
        return float(
            np.sqrt(np.mean(((predicted[:JUDGED] - truth) / np.fmax(truth, data.value)) ** 2))
        )

    residuals = np.array([problem.residuals(row, Accuracy(tolerance)).values for row in x[:JUDGED]])
    goal = error(data.value + residuals * data.sd)
    exact = np.square((truth - data.value) / data.sd).sum(axis=1)
    off = np.abs(problem.costs(x[:JUDGED], tolerance) / exact - 1).max()
    own = microseconds(partial(problem.costs, tolerance=tolerance), x, experiments)
    print(f"{name}: skerry {own:.2f} us; error {goal:.1e}; costs within {off:.1e} of SciPy's")
    fastest: dict[str, tuple[float, str]] = {}
    for peer, label, make in peers(problem, name == "purine"):
        few = x[: JUDGED if peer == "libRoadRunner" else 32]
        if simulator := loosest(make, error, few, goal):
            taken = microseconds(simulator.costs, x[: 4 * len(few)], experiments)
            label += f"; error {error(simulator.predict(few)):.1e}"
            fastest[peer] = min(fastest.get(peer, (np.inf, "")), (taken, label))
    for peer, (taken, label) in fastest.items():
        print(f"  {peer} {taken:.1f} us ({label}): {taken / own:.1f} times skerry's", flush=True)


def scaling() -> None:
    """Time the sizes in turn, several times over, so that a busy spell favours none."""
    cases = {name: reference(name) for name in ("network-30", "network-200", "network-1000")}
    best = dict.fromkeys(cases, np.inf)
    for name, case in [*cases.items()] * 3:
        x = case.true * np.random.default_rng(0).uniform(0.7, 1.3, (64, len(case.true)))
        taken = microseconds(case.problem.costs, x, len(case.problem.study.experiments))
        best[name] = min(best[name], taken)
    for name, taken in best.items():
        study = cases[name].problem.study
        orders = sum(base in study.states for flux in study.fluxes for base, _ in flux.factors)
        print(f"{name}: {taken:.1f} us a trajectory, {1e3 * taken / orders:.0f} ns a kinetic order")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(SPREAD))
    parser.add_argument("--tolerance", type=float, default=TOLERANCE, help="skerry's")
    parser.add_argument("--avx2", action="store_true", help="use registers of four doubles")
    arguments = parser.parse_args()
    if arguments.avx2:  # heyoka cannot be told so, and is given batches of one register instead
        machine.processor = lambda: ("znver3", "+avx,+avx2,+fma")
        BATCHES[:] = [4]
    with threadpool_limits(1):
        for name in arguments.problems:
            compare(name, arguments.tolerance)
        scaling()


if __name__ == "__main__":
    main()
