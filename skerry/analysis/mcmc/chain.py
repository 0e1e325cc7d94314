"""One Markov chain, which advances by blocks of draws. A block is a function of its stream alone.

Two kinds of move alternate, and each leaves the posterior exactly as it is:

- *Jumps* are proposed from a mixture, whatever the chain's place. They cross between optima, and
  a block's worth is simulated in one batch, at a small share of the price of one at a time.
- *Hamiltonian* moves follow the gradient, and are reflected at the bounds. They do the work where
  there are too many parameters for jumps. The metric is that of a component of the mixture, which
  is drawn by its responsibility for the chain's place and is then part of the state.

The first blocks are the warm-up. They fit the mixture and the step sizes, and are not kept.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skerry.analysis.mcmc.density import Density, regular_inverse
from skerry.analysis.mcmc.mixture import Mixture
from skerry.analysis.mcmc.modes import around
from skerry.models.core.arrays import Floats

BLOCK, WARM_BLOCKS = 50, 10
_ACCEPTANCE = 0.75  # that the step sizes aim at
_MOST_STEPS, _MOST_BOUNCES = 32, 200
_MOST_JUMPS = 64  # for each draw
_SPARING = 10  # draws for each Hamiltonian move, where jumps alone nearly always move the chain
_LOOKS, _LOOKING_WORK = 4_000, 0.1  # the importance sample of a block of the warm-up
_FEW, _GROWTH = 25, 3  # parameters, up to which each such block may add so many components
_PROBES = 5  # with more parameters, the draws of each such block whose information is averaged
_UNCOVERED = 8.0  # times the mean importance weight


@dataclass(frozen=True, eq=False)
class Chain:
    unit: Floats
    mixture: Mixture
    steps: Floats  # of the leapfrog, for each component
    trials: Floats  # on which each of those rests
    jumps: int = 8  # that are proposed for each draw
    period: int = _SPARING  # draws for each Hamiltonian move
    blocks: int = 0  # that are done

    @classmethod
    def begun(cls, density: Density, modes: Mixture, number: int, rng: np.random.Generator) -> Self:
        """Chains are dealt out to the modes that matter, and start apart within them."""
        order = np.argsort(-modes.weights, kind="stable")
        k = order[number % int(np.sum(modes.weights > 0.01 * modes.weights.max()))]
        size = len(density.box)
        reach = np.append(1.5 * 0.5 ** np.arange(15), 0.0)[:, None]
        starts = modes.means[k] + reach * (modes.roots[k] @ rng.standard_normal(size))
        starts = np.clip(np.abs(1 - np.abs(1 - starts)), 1e-12, 1 - 1e-12)
        energies = density.energies(starts)
        start = starts[np.argmax(energies <= energies[-1] + 2 * size + 10)]
        return cls(start, modes, np.full(len(modes), size**-0.25), np.zeros(len(modes)))

    def advanced(self, density: Density, rng: np.random.Generator) -> tuple["Chain", Floats]:
        """Return the chain after one more block, and the draws to keep."""
        walk = _Walk(density, self, rng)
        draws = walk.block()
        chain = replace(self, unit=draws[-1], blocks=self.blocks + 1)
        return (
            (chain, draws) if self.blocks >= WARM_BLOCKS else (walk.tuned(chain, draws), draws[:0])
        )


class _Walk:
    def __init__(self, density: Density, chain: Chain, rng: np.random.Generator) -> None:
        self._density, self._chain, self._mixture, self._rng = density, chain, chain.mixture, rng
        self._unit, self._energy = chain.unit, float(density.energies(chain.unit[None])[0])
        self._gradient: Floats | None = None  # at `_unit`, if it is known
        self._steps, self._trials = chain.steps.copy(), chain.trials.copy()
        self._jumped = np.zeros(BLOCK)
        self._energies = np.empty(BLOCK)

    def block(self) -> Floats:
        chain, rng, draws = self._chain, self._rng, np.empty((BLOCK, len(self._unit)))
        offers = self._mixture.draw(BLOCK * chain.jumps, rng)
        energies = self._density.energies(offers)
        weights = self._log_weights(offers, energies).tolist()
        margins = rng.exponential(size=len(offers)).tolist()
        weight = 0.0
        for draw in range(BLOCK):
            # Only in the warm-up may the choice of a move depend on how the last one went.
            is_stuck = chain.blocks < WARM_BLOCKS and not self._jumped[draw - 1]
            if draw % chain.period == 0 or is_stuck:
                self._follow_gradient()
                weight = self._log_weights(self._unit[None], np.array([self._energy])).item()
            for i in range(draw * chain.jumps, (draw + 1) * chain.jumps):
                if weights[i] + margins[i] > weight:
                    self._unit, self._energy, self._gradient = offers[i], energies.item(i), None
                    weight = weights[i]
                    self._jumped[draw] += 1
            draws[draw], self._energies[draw] = self._unit, self._energy
        return draws

    def _log_weights(self, points: Floats, energies: Floats) -> Floats:
        """Return the logarithm of the posterior over the mixture."""
        return -energies - self._mixture.log_density(points)

    def _log_choices(self, points: Floats) -> Floats:
        """Return the odds of each metric. In many dimensions, plain ones would be walls."""
        return self._mixture.log_responsibilities(points, max(1.0, len(self._unit) / 12))

    def _follow_gradient(self) -> None:
        mixture, rng = self._mixture, self._rng
        before = self._log_choices(self._unit[None])[:, 0]
        k = int(np.argmax(before + rng.gumbel(size=len(before))))
        # Now and then a far shorter step, for places that are tighter than the component.
        step = self._steps[k] * (rng.uniform(0.7, 1.2) if rng.random() < 0.9 else 0.2)
        count = min(int(np.ceil(rng.uniform(1.0, 2.0) / self._steps[k])), _MOST_STEPS)
        momentum, gain = rng.standard_normal(len(self._unit)), -np.inf
        if self._gradient is None:
            self._gradient = self._density.gradient(self._unit)
        if end := self._leapfrog(mixture.roots[k], momentum, step, count):
            unit, last, gradient = end
            energy = float(self._density.energies(unit[None])[0])
            gain = self._energy - energy + float(momentum @ momentum - last @ last) / 2
            after = self._log_choices(unit[None])[k, 0]
            if gain + after - before[k] + rng.exponential() > 0:
                self._unit, self._energy, self._gradient = unit, energy, gradient
        self._trials[k] += 1
        change = (np.exp(min(gain, 0.0)) - _ACCEPTANCE) * 2 / (self._trials[k] + 3) ** 0.6
        if self._chain.blocks < WARM_BLOCKS:
            self._steps[k] = np.clip(self._steps[k] * np.exp(change), 1e-6, 1.5)

    def _leapfrog(
        self, root: Floats, momentum: Floats, step: float, count: int
    ) -> tuple[Floats, Floats, Floats] | None:
        """Return the end's place, momentum and gradient. `root` turns momentum into velocity."""
        unit, gradient = self._unit, self._gradient
        if gradient is None:
            return None
        for _ in range(count):
            moved = _drift(unit, momentum - step / 2 * (gradient @ root), root, step)
            if moved is None or (gradient := self._density.gradient(moved[0])) is None:
                return None
            unit, momentum = moved[0], moved[1] - step / 2 * (gradient @ root)
        return (unit, momentum, gradient) if np.abs(momentum).max() < 1e100 else None

    def tuned(self, chain: Chain, draws: Floats) -> Chain:
        """Learn from this block, and from an importance sample of the mixture."""
        density, subject = self._density, self._density.subject
        work = subject.objective.assess(density.parameters(draws[:16])).work / 16  # of each
        size = int(np.clip(_LOOKING_WORK / work, 16, _LOOKS))
        points = np.vstack([looks := self._mixture.draw(size, self._rng), draws])
        logs = self._log_weights(points, np.append(density.energies(looks), self._energies))
        weights = np.exp(logs - logs.max())
        weights /= max(weights[:size].mean(), 1e-100)
        # Ionides' truncation, and then the sample's effective size.
        own = np.minimum(weights[:size], np.sqrt(size))
        counts = own * own.sum() / max(own @ own, 1.0)
        chain = replace(chain, steps=self._steps, trials=np.minimum(self._trials, 2.0 * BLOCK))
        if len(self._unit) <= _FEW and chain.blocks <= WARM_BLOCKS - 2:
            chain = self._grown(chain, points, weights)
        mixture = chain.mixture.refitted(points, np.append(counts, np.full(BLOCK, 0.25)))
        if len(self._unit) > _FEW:
            mixture = replace(mixture, covariances=self._averaged(draws[:: -BLOCK // _PROBES]))
        jumps, stuck = self._jumping(weights[:size], int(np.clip(1e-3 / work, 1, _MOST_JUMPS)))
        is_last = chain.blocks == WARM_BLOCKS
        period = int(np.clip(0.3 / (stuck + 1e-9), 1, _SPARING)) if is_last else _SPARING
        return replace(chain, mixture=mixture, jumps=jumps, period=period)

    def _grown(self, chain: Chain, points: Floats, weights: Floats) -> Chain:
        """Add components where the mixture falls shortest of the posterior."""
        for _ in range(_GROWTH):
            worst, mixture = int(weights.argmax()), chain.mixture
            if weights[worst] < _UNCOVERED or not (new := around(self._density, points[worst])):
                break
            chain = replace(
                chain,
                mixture=mixture.joined(new.means[0], new.covariances[0], 0.5 / (len(mixture) + 4)),
                steps=np.append(chain.steps, chain.steps[mixture.log_terms(new.means).argmax()]),
                trials=np.append(chain.trials, 0.0),
            )
            thinning = mixture.log_density(points) - chain.mixture.log_density(points)
            weights = weights * np.exp(thinning)
        return chain

    def _averaged(self, points: Floats) -> Floats:
        """Return covariances from the mean Fisher information, for want of enough draws.

        Where valleys bend, that of one point has the wrong directions for most others, and then
        allows only tiny steps.
        """
        whiteners = self._mixture.whiteners
        precisions, totals = whiteners.mT @ whiteners, np.ones(len(whiteners))
        shares = np.exp(self._log_choices(points)) * 2 / (2 + self._chain.blocks)
        for point, own in zip(points, shares.T, strict=True):
            if found := around(self._density, point):
                precisions += own[:, None, None] * (found.whiteners.mT @ found.whiteners)
                totals += own
        return np.array([regular_inverse(each) for each in precisions / totals[:, None, None]])

    def _jumping(self, weights: Floats, cheap: int) -> tuple[int, float]:
        """Return the jumps for each draw, and the share of draws that they will leave stuck.

        A chain waits for about as many jumps as the importance weight of its place.
        """
        if not self._jumped.any():
            return cheap, 1.0
        wait = max(self._chain.jumps / self._jumped.mean(), float(np.mean(weights**2)))
        jumps = int(np.clip(4 * wait, 4, max(cheap, 8)))
        expected = np.mean(weights * np.exp(-jumps / (weights + 1e-9)))
        return jumps, float(max(expected, np.mean(self._jumped == 0) * self._chain.jumps / jumps))


def _drift(
    unit: Floats, momentum: Floats, root: Floats, time: float
) -> tuple[Floats, Floats] | None:
    """Move in a straight line for a time, and bounce off the faces of the cube."""
    for _ in range(_MOST_BOUNCES + len(unit)):
        with np.errstate(all="ignore"):
            velocity = root @ momentum
            times = np.where(velocity != 0, ((velocity > 0) - unit) / velocity, np.inf)
        if not np.isfinite(velocity).all():
            break
        if times[face := int(times.argmin())] >= time:
            return np.clip(unit + time * velocity, 0.0, 1.0), momentum
        unit, time = np.clip(unit + times[face] * velocity, 0.0, 1.0), time - times[face]
        momentum = momentum - 2 * velocity[face] / (root[face] @ root[face]) * root[face]
    return None
