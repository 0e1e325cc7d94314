"""How often the intervals of `predict` hold the truth in new strains, over fresh simulated data.

Each data set is the reference problem's truth plus new noise of the stated sd. It is fitted from no
start, unless told otherwise. A new strain changes four inputs by factors of up to 3, as the fitted
ones do, and every state, flux and observable is predicted at its steady state. Experiments and
strains that the truth itself cannot simulate are left out.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

import skerry
from benchmarks.reference import reference
from skerry.analysis.subject import displaced
from skerry.models.core.arrays import Floats
from skerry.models.ode.readout import Points


def fresh(problem: skerry.Problem, true: Floats, rng: np.random.Generator) -> skerry.Problem:
    data, study = problem.data, problem.study
    formulas = tuple(each.formula for each in study.observables)
    points = Points(formulas, data.experiment, data.observable, data.time)
    exact = problem.values_of_each(true[None], points, lambda: None)[0]
    noisy = displaced(exact, data.sd * rng.standard_normal(len(exact)), problem.log_bases)
    study = replace(study, measurements=replace(data, value=noisy)).only(~np.isnan(exact))
    return skerry.Problem.from_study(study).changed()


def strains(
    problem: skerry.Problem, count: int, rng: np.random.Generator
) -> list[dict[str, float]]:
    inputs = problem.study.inputs
    return [
        {str(name): 3 ** rng.uniform(-1, 1) for name in rng.choice(inputs, 4, replace=False)}
        for _ in range(count)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default="ecoli-core")
    parser.add_argument("--sets", type=int, default=5)
    parser.add_argument("--first", type=int, default=1, help="the seed of the first data set")
    parser.add_argument("--strains", type=int, default=20)
    parser.add_argument("--members", type=int, default=100)
    parser.add_argument("--from-truth", action="store_true", help="start each fit there")
    options = parser.parse_args()
    known = reference(options.problem)
    assert known.true is not None
    truth = dict(zip(known.problem.parameter_names, known.true, strict=True))
    held: list[Floats] = []
    print("Set | cost | at the truth | fit, CPU s | predict, CPU s | values | empty | covered")
    for seed in range(options.first, options.first + options.sets):
        rng = np.random.default_rng(seed)
        problem, began = fresh(known.problem, known.true, rng), time.process_time()
        start, target = truth if options.from_truth else None, skerry.evaluate(problem, truth).cost
        result = skerry.fit(problem, seed=seed, workers=0, start_from=start)
        fitted, rows = time.process_time(), []
        for strain in strains(problem, options.strains, rng):
            asked = {"experiment": "wild", "set": strain, "times": [np.inf]}
            try:
                exact = _settled(problem, truth, strain)
            except skerry.SimulationError:
                continue
            try:
                found = skerry.predict(result, members=options.members, workers=0, **asked)
                ends = np.array([found["lower"].to_pylist(), found["upper"].to_pylist()], float)
            except skerry.SimulationError:
                ends = np.full((2, len(exact)), np.nan)
            rows.append(np.vstack([exact, ends]))
        exact, lower, upper = np.hstack(rows)
        held.append((lower <= exact) & (exact <= upper))
        seconds = f"{fitted - began:.0f} | {time.process_time() - fitted:.0f}"
        print(
            f"{seed} | {result.cost:.1f} | {target:.1f} | {seconds} | {len(exact)} | "
            f"{np.isnan(lower).sum()} | {held[-1].mean():.1%}",
            flush=True,
        )
    print(f"Covered, with empty intervals as misses: {np.concatenate(held).mean():.1%}")


def _settled(problem: skerry.Problem, truth: dict[str, float], strain: dict[str, float]) -> Floats:
    others = dict.fromkeys(problem.experiment_names)
    alone = problem.changed(experiments=others | {"wild": strain}, data=None)
    return np.asarray(skerry.simulate(alone, truth, times=[np.inf])["value"])


if __name__ == "__main__":
    main()
