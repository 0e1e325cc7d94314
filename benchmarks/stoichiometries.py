"""Metabolic networks without kinetics, drawn at random or read, and fluxes that balance them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import skerry
from benchmarks.power_laws import matrix
from skerry.models.core.arrays import Floats


@dataclass(frozen=True)
class Reaction:
    name: str
    changes: dict[str, float]
    reversible: bool
    size: float  # a rough net flux, before the network is balanced


def metabolites_of(reactions: list[Reaction]) -> list[str]:
    return list(dict.fromkeys(name for each in reactions for name in each.changes))


def read_network(path: Path, rng: np.random.Generator) -> list[Reaction]:
    """Take a problem's stoichiometry. Fluxes `X` and `X_back` are one reversible reaction."""
    fluxes = {flux.name: dict(flux.stoichiometry) for flux in skerry.load(path).study.fluxes}
    return [
        Reaction(name.removeprefix("v_"), changes, f"{name}_back" in fluxes, rng.lognormal(-2, 1))
        for name, changes in fluxes.items()
        if changes and not (name.endswith("_back") and name.removesuffix("_back") in fluxes)
    ]


def random_network(metabolites: int, rng: np.random.Generator) -> list[Reaction]:
    """Grow pathways that branch, condense, cleave and rejoin, from one uptake to many drains.

    Cofactor pairs couple them, the first pairs most often. Carriers, as coenzyme A does, stay bound
    for some steps. Each pair and each carrier is a conserved pool.
    """
    pairs, carriers = max(1, round(metabolites**0.5 / 2)), max(1, metabolites // 80)
    count = metabolites - 2 * pairs - carriers
    popularity = 1 / np.arange(1, pairs + 1)
    size, carried, reactions = [1.0], [-1], []
    consumed, drained = set(), set()

    def add(name: str, used: list[int], made: list[int], flux: float) -> None:
        changes: dict[str, float] = defaultdict(float)
        for sign, side in ((-1, used), (1, made)):
            for each in side:
                changes[f"M{each}"] += sign
                if carried[each] >= 0:
                    changes[f"carrier{carried[each]}"] -= sign
        inner = bool(used and made)
        if inner and rng.random() < 0.45:
            pair, sign = rng.choice(pairs, p=popularity / popularity.sum()), rng.choice([-1, 1])
            changes[f"charged{pair}"], changes[f"spent{pair}"] = sign, -sign
        net = {key: float(change) for key, change in changes.items() if change}
        reactions.append(Reaction(name, net, inner and rng.random() < 0.45, flux))
        consumed.update(used)

    add("uptake", [], [0], 1.0)
    for new in range(1, count):
        branches = rng.random() < 0.25
        parent = int(new * rng.random() ** 2) if branches else new - 1
        size.append(max(1e-3, size[parent] * (10 ** rng.uniform(-1.5, 0) if branches else 1)))
        loaded = int(rng.integers(carriers)) if rng.random() < 0.08 else -1
        carried.append(carried[parent] if carried[parent] >= 0 and rng.random() < 0.6 else loaded)
        other, kind = int(new * rng.random() ** 2), rng.random()
        used = [parent, other] if kind < 0.12 else [parent]
        made = [new, other] if kind > 0.9 and other != parent else [new]
        drained.update(made[1:])
        add(f"R{new}", used, made, size[new])
    for link in range(count // 10):
        source, target = map(int, rng.choice(count, 2, replace=False))
        drained.add(target)
        add(f"link{link}", [source], [target], 0.3 * min(size[source], size[target]))
    for each in range(count):
        if each not in consumed or each in drained or rng.random() < 0.1:
            add(f"grow{each}", [each], [], 0.3 * size[each])
    for pair in range(pairs):
        for name, sign in (("charge", 1.0), ("use", -1.0)):
            changes = {f"charged{pair}": sign, f"spent{pair}": -sign}
            reactions.append(Reaction(f"{name}{pair}", changes, False, 3 * popularity[pair]))
    return reactions


def balanced_fluxes(reactions: list[Reaction]) -> Floats:
    """Return the steady net fluxes that are nearest in relative entropy to the reactions' sizes.

    Newton's method minimises the dual, a sum of exponentials of one potential for each metabolite.
    """
    changes = matrix([each.changes for each in reactions], metabolites_of(reactions)).toarray()
    size = np.array([each.size for each in reactions])
    back = size * [0.5 * each.reversible for each in reactions]
    forward = size + back
    for _ in range(200):
        imbalance = changes.T @ (forward - back)
        if np.all(abs(imbalance) <= 1e-12 * (abs(changes.T) @ (forward + back))):
            return np.asarray(forward - back)
        curvature = changes.T @ (changes * (forward + back)[:, None])
        step = changes @ np.linalg.lstsq(curvature, -imbalance)[0]
        factor = np.exp(step / max(1, abs(step).max()))
        forward, back = forward * factor, back / factor
    raise SystemExit("The stoichiometry has no steady state at which every flux is positive.")
