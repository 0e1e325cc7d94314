"""Steady states near the true parameters, and control coefficients, beside libRoadRunner.

Both solve each strain from the initial values, for a candidate that differs from the truth by
`--spread`. libRoadRunner is timed only while it solves, and its states must be within 1e-4 of
SciPy's. skerry also tests stability and works out the cost, which must be as near to SciPy's.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import roadrunner
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.confirmation import confirm, started
from benchmarks.reference import reference
from skerry.models.core.arrays import Floats

METHODS = ("nleq2", "nleq1", "newton", "newton_linesearch", "presimulation", "cvode")


def runner_of(problem: skerry.Problem, x: Floats, experiment: str, reduced: bool) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = skerry.export(problem, Path(folder, "model.xml"), x, experiment=experiment)
        runner = roadrunner.RoadRunner(str(path))
    runner.conservedMoietyAnalysis = reduced
    return runner


def solver_of(runner: Any, method: str) -> Callable[[], object]:
    if method == "cvode":
        integrator = runner.integrator
        integrator.relative_tolerance, integrator.absolute_tolerance = 1e-6, 1e-12
        return lambda: runner.simulate(0, 1e6, 2)
    runner.setSteadyStateSolver("nleq2" if method == "presimulation" else method)
    solver = runner.getSteadyStateSolver()
    solver.allow_presimulation, solver.allow_approx = method == "presimulation", False
    return lambda: runner.steadyState()


def peer(problem: skerry.Problem, x: Floats, cases: list[tuple[dict[str, float], Floats]]) -> None:
    """Each case is the values of the parameters and inputs, and the steady state."""
    first = problem.experiment_names[0]
    runners = {reduced: runner_of(problem, x, first, reduced) for reduced in (True, False)}
    for method in METHODS:
        runner, solved, spent = runners[method != "cvode"], [], 0.0
        solve = solver_of(runner, method)
        for values, states in cases:
            runner.resetAll()
            for name, value in values.items():
                runner[name] = value
            began = time.process_time()
            with suppress(RuntimeError):
                solve()
            spent += (taken := time.process_time() - began)
            if np.allclose([runner[name] for name in problem.study.states], states, 1e-4, 0):
                solved.append(taken)
        mean = f"{1e3 * np.mean(solved):.3g} ms each" if solved else "none"
        print(
            f"libRoadRunner {method}: {len(solved)} of {len(cases)} solved ({mean}); "
            f"{1e3 * spent / len(cases):.3g} ms an attempt",
            flush=True,
        )


def control(problem: skerry.Problem, x: Floats) -> None:
    found = skerry.steady(problem, x)
    runner = runner_of(problem, x, found.experiment, True)
    began = time.process_time()
    for kind, table in (
        ("concentration", runner.getScaledConcentrationControlCoefficientMatrix()),
        ("flux", runner.getScaledFluxControlCoefficientMatrix()),
    ):
        own = np.array([[found.control[y][v] for v in table.colnames] for y in table.rownames])
        error = np.max(abs(own - table) / np.maximum(1, abs(own)))
        print(f"{own.size:,} {kind} control coefficients agree to {error:.1g}")
    middle = time.process_time()
    skerry.steady(problem, x)
    end = time.process_time()
    print(f"libRoadRunner {middle - began:.2g} s; skerry, with gains, {end - middle:.2g} s")


def fastest(work: Callable[[], object]) -> float:
    """Return the least CPU time of a few calls; the first compiles."""
    times = []
    for _ in range(5):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default="ecoli-genome")
    parser.add_argument("--strains", type=int, default=16)
    parser.add_argument("--spread", type=float, default=0.001, help="relative")
    parser.add_argument("--control", action="store_true", help="compare only those")
    arguments = parser.parse_args()
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    case = reference(arguments.problem)
    assert case.true is not None, "the problem must have true parameters"
    if arguments.control:
        return control(case.problem, case.true)
    x = case.true * np.random.default_rng(1).lognormal(0, arguments.spread, len(case.true))
    study, data = case.problem.study, case.problem.data
    strains = np.unique(data.experiment[np.isinf(data.time)])[1 : 1 + arguments.strains]
    cases = []
    for place in strains:
        model, values, initial = started(study, x, study.experiments[place])
        cases.append((values, model.settle(initial, 1e-8)))

    def only(places: Any) -> skerry.Problem:
        return skerry.Problem.from_study(study.only(np.isin(data.experiment, places)))

    together = only(strains)
    singles, expected = [only([place]) for place in strains], confirm(together, x).cost
    for label, solve in (
        ("any stable state, as a search asks", lambda each: each.survey(x[None], np.inf)),
        ("the state that is reached", lambda each: each.assess(x[None])),
    ):
        assert np.isclose(solve(together).costs[0], expected, rtol=1e-4)
        alone = np.mean([fastest(partial(solve, each)) for each in singles])
        each = fastest(partial(solve, together)) / len(strains)
        print(
            f"skerry, {label}: {1e3 * alone:.3g} ms for one strain in a call, "
            f"{1e3 * each:.3g} ms each for {len(strains)}",
            flush=True,
        )
    return peer(case.problem, x, cases)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
