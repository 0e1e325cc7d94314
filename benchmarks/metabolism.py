"""Draws a metabolic calibration problem: steady states of many strains, and a few time courses.

The initial values are the wild type's steady state. A strain changes a few enzymes, and is kept
only if SciPy integrates it from there to a stable steady state.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.linalg import eig, orth
from threadpoolctl import threadpool_limits

from benchmarks.power_laws import PowerLaws, Unsettled, matrix
from benchmarks.simulated_problem import SimulatedProblem
from benchmarks.stoichiometries import (
    Reaction,
    balanced_fluxes,
    metabolites_of,
    random_network,
    read_network,
)
from skerry.models.core.arrays import Floats

TIMES = np.array([0.5, 1, 2, 5, 10, 20, 40, 80, 160])
FURTHEST = np.log(1000)  # that a strain's metabolite may be from the wild type's
LONGEST_TURNOVER = 30  # of one metabolite
SLOWEST = 3000  # time scale of the wild type
DRAWS = 2000


@dataclass(frozen=True)
class Step:
    """One direction of a reaction."""

    name: str
    enzyme: str
    changes: dict[str, float]
    orders: dict[str, float]
    flux: float


@dataclass(frozen=True)
class Organism:
    steps: list[Step]
    wild: dict[str, float]
    model: PowerLaws

    @property
    def initial(self) -> Floats:
        return np.array(list(self.wild.values()))

    @property
    def enzymes(self) -> list[str]:
        return list(dict.fromkeys(each.enzyme for each in self.steps))


def steps_of(
    reaction: Reaction, net: float, regulator: str | None, rng: np.random.Generator
) -> Iterator[Step]:
    """Substrates speed a step. A regulator slows it, as may an irreversible step's products."""

    def inhibition() -> float:
        return -round(rng.uniform(0.1, 0.6), 2)

    shared = {regulator: inhibition()} if regulator else {}
    ratio = rng.uniform(0.2, 0.9) if reaction.reversible else 0.0
    exchange = max(abs(net), 1e-3 * reaction.size) * ratio / (1 - ratio)
    for suffix, sign in [("", 1), ("_back", -1)][: 1 + reaction.reversible]:
        changes = {name: sign * change for name, change in reaction.changes.items()}
        orders = dict(shared)
        for name, change in changes.items():
            if change < 0:
                orders[name] = round(rng.uniform(0.3, 1), 2)
            elif not reaction.reversible and rng.random() < 0.6:
                orders[name] = inhibition()
        flux = max(sign * net, 0) + exchange
        yield Step(reaction.name + suffix, f"E_{reaction.name}", changes, orders, flux)


def gains(organism: Organism, moving: Floats) -> Floats:
    """Return the wild type's d ln metabolite / d ln enzyme."""
    model, initial = organism.model, organism.initial
    levels = matrix([{each.enzyme: each.flux} for each in organism.steps], organism.enzymes)
    pushes = moving.T @ (model.stoichiometry @ levels)
    reduced = moving.T @ (model.jacobian(initial) @ moving)
    return np.asarray(moving @ np.linalg.solve(reduced, -pushes) / initial[:, None])


def stable_organism(
    reactions: list[Reaction], regulated: float, rng: np.random.Generator
) -> Organism:
    """Draw kinetics, and redraw those behind the slowest mode until it decays fast enough."""
    names, net = metabolites_of(reactions), balanced_fluxes(reactions)

    def draw(index: int) -> list[Step]:
        regulator = str(rng.choice(names)) if rng.random() < regulated else None
        return list(steps_of(reactions[index], net[index], regulator, rng))

    drawn = [draw(index) for index in range(len(reactions))]
    changes = matrix([step.changes for each in drawn for step in each], names).T.tocsr()
    involved = abs(matrix([each.changes for each in reactions], names)).sign()
    largest = LONGEST_TURNOVER * (involved.T @ abs(net) + 1e-6) / 2
    levels = 1 / (1 / rng.lognormal(-1, 1.4, len(names)) + 1 / largest)
    wild = {name: float(f"{level:.4g}") for name, level in zip(names, levels, strict=True)}
    initial, moving = np.array(list(wild.values())), orth(changes.toarray())
    best, kept, shares = np.inf, drawn, np.ones(len(reactions))
    for _ in range(DRAWS):
        steps = [step for each in drawn for step in each]
        fluxes = np.array([each.flux for each in steps])
        orders = matrix([each.orders for each in steps], names)
        model = PowerLaws(changes, orders, fluxes).through(initial, fluxes)
        values, left, right = eig(moving.T @ (model.jacobian(initial) @ moving), left=True)
        excess = np.sqrt(np.maximum(values.real + 1 / SLOWEST, 0))
        if not excess.any():
            return Organism(steps, wild, model)
        if excess.sum() < best:
            mode = np.argmax(excess)
            shares = involved @ abs((moving @ left[:, mode]) * (moving @ right[:, mode]))
            best, kept = excess.sum(), drawn
        again = rng.choice(len(reactions), 4, p=shares / shares.sum())
        drawn = [draw(index) if index in again else each for index, each in enumerate(kept)]
    raise SystemExit(f"None of {DRAWS} draws of the kinetics was stable; try another seed.")


def strains(
    organism: Organism, rng: np.random.Generator
) -> Iterator[tuple[dict[str, float], PowerLaws, Floats]]:
    """Yield enzyme levels, with their model and its stable steady state."""
    enzymes, moving, initial = organism.enzymes, organism.model.directions(), organism.initial
    response, misses = gains(organism, moving), 0
    while (misses := misses + 1) < 100_000:
        chosen = rng.choice(len(enzymes), max(4, round(0.03 * len(enzymes))), replace=False)
        logs = rng.uniform(-1, 1, len(chosen))
        if abs(response[:, chosen] @ logs).max() > FURTHEST / 2:
            continue  # unlikely to settle, which is slow to find out
        levels = {enzymes[e]: float(f"{x:.2g}") for e, x in zip(chosen, np.exp(logs), strict=True)}
        factors = [levels.get(each.enzyme, 1.0) for each in organism.steps]
        model = replace(organism.model, constants=organism.model.constants * factors)
        with suppress(Unsettled):
            states = model.settle(initial, steps=1500, furthest=FURTHEST)
            if model.eigenvalues(states, moving).max() < -1e-7:
                misses = 0
                yield levels, model, states
    raise SystemExit("Hardly any strain has a steady state; try another seed.")


def described(organism: Organism, title: str, rng: np.random.Generator) -> SimulatedProblem:
    """Bound each rate constant by four decades, placed at random around the truth."""
    problem = SimulatedProblem(title, organism.wild)
    problem.inputs += organism.enzymes
    for step, constant in zip(organism.steps, organism.model.constants, strict=True):
        low = 10 ** np.round(np.log10(constant) - rng.uniform(0.6, 3.4))
        factors = [problem.parameter(f"k_{step.name}", constant, low, 1e4 * low, log=True)]
        factors.append(step.enzyme)
        for name, order in step.orders.items():
            bounds = (0, 3) if order > 0 else (-3, 0)
            factors.append(f"{name}^{problem.parameter(f'g_{step.name}_{name}', order, *bounds)}")
        problem.flux(f"v_{step.name}", step.changes, factors)
    return problem


def generate(options: argparse.Namespace) -> SimulatedProblem:
    rng = np.random.default_rng(options.seed)
    if options.stoichiometry:
        reactions = read_network(options.stoichiometry, rng)
    else:
        reactions = random_network(options.metabolites, rng)
    organism = stable_organism(reactions, options.regulated, rng)
    problem = described(organism, "A metabolic network; simulated kinetics and data.", rng)

    def some(count: int, share: float) -> list[int]:
        return sorted(rng.choice(count, round(share * count), replace=False))

    names = list(organism.wild)
    seen = {names[each]: each for each in some(len(names), options.concentrations)}
    problem.observables |= dict.fromkeys(seen, '{ transform = "log" }')
    sums = {}
    for reaction in (reactions[each] for each in some(len(reactions), options.fluxes)):
        terms = [f"v_{reaction.name}", f"v_{reaction.name}_back"][: 1 + reaction.reversible]
        sums[f"J_{reaction.name}"] = dict(zip(terms, (1.0, -1.0), strict=False))
        problem.observables[f"J_{reaction.name}"] = f'"{" - ".join(terms)}"'
    net = matrix(list(sums.values()), [f"v_{each.name}" for each in organism.steps])
    wild = organism.model.fluxes(organism.initial)
    flux_sd = options.noise / 2 * np.maximum(abs(net @ wild), 0.02 * (abs(net) @ wild))

    def measure(name: str, time: float, model: PowerLaws, states: Floats) -> None:
        levels = {state: states[index] for state, index in seen.items()}
        problem.measure((name, time), levels, np.full(len(seen), options.noise), rng, log=True)
        if np.isinf(time) or not seen:
            fluxes = dict(zip(sums, net @ model.fluxes(states), strict=True))
            problem.measure((name, time), fluxes, flux_sd, rng)

    problem.conditions["wild"] = {}
    measure("wild", np.inf, organism.model, organism.initial)
    viable = strains(organism, rng)
    for number in range(1, options.strains + 1):
        problem.conditions[f"strain{number}"], model, states = next(viable)
        measure(f"strain{number}", np.inf, model, states)
    for number in range(1, options.shifts + 1):
        levels, model, _ = next(viable)
        problem.conditions[f"shift{number}"] = {"steady_state": "wild", **levels}
        for time, states in zip(TIMES, model.course(organism.initial, TIMES), strict=True):
            measure(f"shift{number}", time, model, states)
    rates = -organism.model.eigenvalues(organism.initial)
    print(
        f"{len(names) - len(rates)} conserved pools; "
        f"time scales from {1 / rates.max():.2g} to {1 / rates.min():.2g}"
    )
    return problem


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--metabolites", type=int, default=60, help="about; at least 10")
    parser.add_argument("--stoichiometry", type=Path, help="a problem file, for its network")
    parser.add_argument("--strains", type=int, default=30, help="besides the wild type")
    parser.add_argument("--shifts", type=int, default=2, help="time courses from the wild type")
    parser.add_argument("--concentrations", type=float, default=0.6, help="share measured, or 0")
    parser.add_argument("--fluxes", type=float, default=0.3, help="share measured, or 0")
    parser.add_argument("--regulated", type=float, default=0.08, help="share of reactions")
    parser.add_argument("--noise", type=float, default=0.1, help="fluxes get half of it")
    parser.add_argument("--seed", type=int, default=1, help="of the whole problem")
    options = parser.parse_args(arguments)
    with threadpool_limits(1):
        generate(options).write(options.out)


if __name__ == "__main__":
    main()
