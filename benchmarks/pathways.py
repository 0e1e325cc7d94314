"""Draws a time-course problem like `network-200`: a regulated pathway, a quarter of it unmeasured.

With `--stiffness`, a fifth of the states are smaller by up to that many decades, and carry the same
fluxes. Their rate constants' bounds move with them, by whole decades.
"""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.power_laws import PowerLaws, matrix
from benchmarks.simulated_problem import SimulatedProblem
from benchmarks.stoichiometries import Reaction, balanced_fluxes, metabolites_of

TIMES = np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5])


def pathway(size: int, rng: np.random.Generator) -> list[Reaction]:
    """Let each state flow to one or two of the next few, or out."""
    changes: list[dict[str, float]] = []
    fed = set()
    for state in range(1, size + 1):
        if state not in fed or rng.random() < 0.15:
            changes.append({f"X{state}": 1.0})
        for target in state + 1 + rng.choice(7, 1 + (rng.random() < 0.55), replace=False):
            if target <= size:
                changes.append({f"X{state}": -1.0, f"X{target}": 1.0})
                fed.add(target)
        if state + 7 > size or rng.random() < 0.35:
            changes.append({f"X{state}": -1.0})
    return [
        Reaction(str(number), each, False, rng.lognormal(-0.2, 0.7))
        for number, each in enumerate(changes, 1)
    ]


def kinetic_orders(
    reaction: Reaction, names: list[str], rng: np.random.Generator
) -> dict[str, float]:
    orders = {s: round(rng.uniform(0.5, 1.2), 2) for s, n in reaction.changes.items() if n < 0}
    if not orders or rng.random() < 0.6:
        order = round(rng.uniform(0.1, 0.6), 2) * (-1 if rng.random() < 0.65 else 1)
        orders.setdefault(str(rng.choice(names)), order)
    return orders


def generate(options: argparse.Namespace) -> SimulatedProblem:
    rng = np.random.default_rng(options.seed)
    reactions = pathway(options.states, rng)
    names, fluxes = metabolites_of(reactions), balanced_fluxes(reactions)
    changes = matrix([each.changes for each in reactions], names).T.tocsr()
    fast = rng.random(len(names)) < 0.2
    unit = 10 ** (-options.stiffness * rng.random(len(names)) * fast)
    for _ in range(300):
        steady = unit * rng.lognormal(0, 0.9, len(names))
        orders = [kinetic_orders(each, names, rng) for each in reactions]
        model = PowerLaws(changes, matrix(orders, names), fluxes).through(steady, fluxes)
        if (growth := model.eigenvalues(steady)).max() < 0:
            break
    else:
        raise SystemExit("No draw of the kinetics was stable; try another seed.")
    print(f"Time scales from {-1 / growth.min():.2g} to {-1 / growth.max():.2g}")
    title = "A synthetic pathway, a quarter unmeasured; simulated data with 5% noise."
    problem = SimulatedProblem(title, dict(zip(names, steady, strict=True)))
    middles = 10 ** np.round(-(model.orders @ np.log10(unit)))
    for reaction, own, k, middle in zip(reactions, orders, model.constants, middles, strict=True):
        low, high = min(middle / 100, k / 2), max(middle * 100, k * 2)
        factors = [problem.parameter(f"k{reaction.name}", k, low, high, log=True)]
        for state, order in own.items():
            bounds = (0, 2) if reaction.changes.get(state, 0) < 0 else (-1.5, 1.5)
            name = problem.parameter(f"g{reaction.name}_{state[1:]}", order, *bounds)
            factors.append(f"{state}^{name}")
        problem.flux(f"v{reaction.name}", reaction.changes, factors)
    seen = np.sort(rng.choice(len(names), round(0.75 * len(names)), replace=False))
    for number in range(1, options.experiments + 1):
        initial = [float(f"{each:.4g}") for each in steady * np.exp(rng.uniform(-1, 1, len(names)))]
        problem.conditions[f"e{number}"] = dict(zip(names, initial, strict=True))
        for time, states in zip(TIMES, model.course(np.array(initial), TIMES), strict=True):
            true = {names[each]: states[each] for each in seen}
            problem.measure((f"e{number}", time), true, 0.05 * states[seen], rng)
    return problem


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--states", type=int, default=200)
    parser.add_argument("--experiments", type=int, default=10)
    parser.add_argument("--stiffness", type=float, default=0, help="decades, such as 4")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    with threadpool_limits(1):
        generate(options).write(options.out)


if __name__ == "__main__":
    main()
