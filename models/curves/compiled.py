"""Runs the kernels on some of a batch's curves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.curves.bounds import SPAN_MARGIN
from skerry.models.curves.kernels.geometry import measure_curves, quadrature
from skerry.models.curves.kernels.lanes import LINEAR, MOST_ANCHORS, SCRATCH_FIXED, SCRATCH_PER_DOSE
from skerry.models.curves.kernels.search import evolve_curves, profile_curves
from skerry.models.curves.points import Means
from skerry.models.kernel.machine import aligned, kernel, register_width

_RULE = quadrature(10)


@dataclass(frozen=True)
class SearchSize:
    """The size of a search. The first three are per niche."""

    founders: int
    generations: int
    brood: int
    finalists: int  # per band
    band_edges: tuple[float, ...] = (0.0, 1.0)
    """Shares of the range of log steepness."""


@dataclass(frozen=True)
class ShapeTask:
    """A shape and its box, for some curves. Rows are start, end and genes; columns are curves."""

    shape: str
    means: Means
    curves: Ints
    lower: Floats
    upper: Floats
    direction: int = 0
    """The sign of the slope or rate. With 0, a logistic curve may run either way."""

    def narrowed(self, columns: Ints) -> Self:
        """Return the task for some of its curves."""
        lower, upper = self.lower[:, columns], self.upper[:, columns]
        return type(self)(
            self.shape, self.means, self.curves[columns], lower, upper, self.direction
        )

    def search(self, effort: SearchSize, seed: int) -> tuple[Floats, Floats, Floats]:
        """Return each curve's lack of fit, its best point, and the inverse of J'J there."""
        size = len(self.lower)
        draws = _draws(effort, size - LINEAR, seed)
        outputs = {"cost": 1, "point": size, "covariance": size * size}
        given = {"draws": draws, "draws_per_niche": draws[0].size, **vars(effort)}
        given |= {"band_edges": np.array(effort.band_edges), "bands": len(effort.band_edges) - 1}
        cost, point, covariance = self._run(evolve_curves, (), {}, outputs, given)
        return cost[0], point, covariance.reshape(size, size, len(self.curves))

    def profile(
        self, index: int, cost: Floats, point: Floats, allowance: Floats, guess: Floats
    ) -> Floats:
        """Return the values on either side at which the cost is higher by the allowance.

        `index` is that of the start, the end or the midpoint.
        """
        rows = {"cost": cost, "point": point, "allowance": allowance, "guess": guess}
        remote = np.inf if self.shape == "exponential" else SPAN_MARGIN
        return self._run(profile_curves, (index,), rows, {"ends": 2}, {"remote": remote})[0]

    def measure(self, second: int) -> Floats:
        """Return the area and perimeter that the midpoint and one other gene sweep out."""
        given = {"rule": _RULE, "nodes": len(_RULE)}
        return self._run(measure_curves, (second,), {}, {"measures": 2}, given)[0]

    def _run(
        self,
        write: Callable[..., None],
        variant: tuple[int, ...],
        rows: dict[str, Floats],
        outputs: dict[str, int],
        given: dict[str, Any],
    ) -> list[Floats]:
        means, lanes, total = self.means, register_width(), len(self.curves)
        if not total:
            return [np.empty((height, 0)) for height in outputs.values()]
        # Curves of like length share a vector, and copies of the last fill its spare lanes.
        order = np.argsort(means.doses.count[self.curves], kind="stable")
        queue = np.concatenate([order, order[-1:].repeat(-total % lanes)])
        curves = self.curves[queue]
        count = means.doses.count[curves]
        positive = count - means.has_zero[curves]
        stride = -(-positive // MOST_ANCHORS)
        rows = rows | {"lower": self.lower, "upper": self.upper}
        results = {name: np.empty((height, len(queue))) for name, height in outputs.items()}
        kernel(write, lanes, self.shape, *variant).bind()(
            **{name: np.take(values, queue, axis=-1) for name, values in rows.items()},
            **results,
            **given,
            x=means.x,
            y=means.y,
            w=means.w,
            first=means.doses.first[curves],
            count=count,
            anchor_count=-(-positive // stride),
            anchor_stride=stride,
            groups=len(queue) // lanes,
            capacity=count[-1],
            direction=float(self.direction),
            scratch=aligned(lanes * (SCRATCH_FIXED + SCRATCH_PER_DOSE * int(count[-1]))),
        )
        back = np.empty(total, np.int64)
        back[order] = np.arange(total)
        return [np.take(result, back, axis=1) for result in results.values()]


@lru_cache(maxsize=32)
def _draws(effort: SearchSize, genes: int, seed: int) -> Floats:
    """Return each niche's founders and mutations, as shares of the way to its edges."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(genes,)))
    # A Latin hypercube, but for one founder that is as steep as can be, right on the anchor.
    niches = MOST_ANCHORS + 2
    shape = niches, effort.founders, genes
    strata = np.argsort(rng.random(shape), axis=1)
    founders = 2 * (strata + rng.random(shape)) / effort.founders - 1
    founders[:, 0, :2] = (0, 1)[:genes]
    # Mutants come in opposite pairs, and their steps shrink with each generation.
    steps = rng.uniform(-1, 1, (niches, effort.generations, effort.brood // 2, genes))
    steps = np.concatenate([steps, -steps], axis=2)
    steps *= 0.5 * 0.7 ** np.arange(effort.generations)[:, None, None]
    size = effort.generations * effort.brood
    return np.concatenate([founders, steps.reshape(niches, size, genes)], axis=1)
