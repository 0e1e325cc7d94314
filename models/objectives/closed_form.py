"""Finds the scales, offsets and noise levels that can be solved for, and solves for them.

Given the states, the best scale and offset of an observable are a weighted linear regression, and
the best noise level is the size of the residuals (Loos, Krause and Hasenauer 2018). Both are
solved within their bounds, so the optimum is that of the whole problem. A positive parameter that
only ever divides, as a total does, is solved as its reciprocal.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.algebra import operands
from skerry.models.formulas.expression import Apply, Expression, names
from skerry.models.likelihood.priors import Priors
from skerry.models.objectives.posterior import Posterior


@dataclass(frozen=True, eq=False)
class _Groups:
    """Disjoint sets of measurements."""

    members: Ints
    sizes: Ints

    @classmethod
    def of(cls, sets: list[set[int]]) -> "_Groups":
        members = np.array([each for chosen in sets for each in sorted(chosen)], dtype=np.int64)
        return cls(members, np.array([len(chosen) for chosen in sets], dtype=np.int64))

    def sums(self, terms: Floats) -> Floats:
        return np.add.reduceat(terms, self._starts, axis=-1)

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes


class ClosedForm:
    """A `Completion` for the columns `solved`."""

    def __init__(self, misfit: Posterior) -> None:
        self._misfit, self._box = misfit, misfit.study.box
        uses = _Uses(misfit)
        self._inverted = np.isin(np.arange(len(self._box)), uses.divisors)
        lower, upper = self._converted(np.array([self._box.lower, self._box.upper]))
        self._lower, self._upper = np.minimum(lower, upper), np.maximum(lower, upper)
        levels = [column for column in uses.free if uses.is_level(column)]
        # One measurement cannot serve two levels.
        counts = np.bincount([m for c in levels for m in uses.in_noise[c]], minlength=1)
        levels = [c for c in levels if counts[list(uses.in_noise[c])].max() == 1]
        blocks = uses.linear_blocks(levels)
        self._levels: Ints = np.array(levels, dtype=np.int64)
        self._noisy = _Groups.of([uses.in_noise[column] for column in levels])
        self._first: Ints = np.array([block[0] for block in blocks], dtype=np.int64)
        self._pairs: Ints = np.flatnonzero([len(block) == 2 for block in blocks])
        self._second: Ints = np.array([blocks[i][1] for i in self._pairs], dtype=np.int64)
        self._scaled = _Groups.of([{m for c in block for m in uses.in_mean[c]} for block in blocks])
        self._logged = misfit.logged[[min(uses.in_mean[block[0]]) for block in blocks]]
        self.linear: Ints = np.concatenate([self._first, self._second])
        # Probes are as large as the bounds allow: in small units, 1 may vanish beside an offset.
        self._probes = np.ones((2, len(blocks)))
        largest = np.minimum(np.maximum(-self._lower, self._upper), 1e100)
        self._probes[0] = np.where(self._logged, 1.0, largest[self._first])
        self._probes[1, self._pairs] = largest[self._second]
        self._per_probe = (1 / self._probes).repeat(self._scaled.sizes, axis=1)
        self._inverted &= np.isin(np.arange(len(self._box)), self.linear)
        self.solved: Ints = np.sort(np.concatenate([self.linear, self._levels]))

    def __call__(self, x: Floats, outputs: Floats) -> Floats:
        inputs = np.hstack([x, outputs])
        inputs[:, self._levels] = 1.0
        if len(self._first):
            self._regress(inputs)
            inverted = np.flatnonzero(self._inverted)
            ends = self._box.lower[inverted], self._box.upper[inverted]
            inputs[:, inverted] = np.clip(1 / inputs[:, inverted], *ends)
        if len(self._levels):
            self._level(inputs)
        return inputs[:, : x.shape[1]]

    def _regress(self, inputs: Floats) -> None:
        misfit, groups, rows = self._misfit, self._scaled, self._scaled.members
        probes = np.tile(inputs, (3 if len(self._pairs) else 2, 1, 1))
        probes[:, :, self.linear] = 0.0
        probes[1][:, self._first] = self._probes[0]
        probes[-1][:, self._second] = self._probes[1, self._pairs]
        probes[:, :, : len(self._box)] = self._converted(probes[:, :, : len(self._box)])
        values = misfit.simulation.formulas(probes.reshape(-1, inputs.shape[1]))
        values = values.reshape(len(probes), len(inputs), -1)
        weight = misfit.weight[rows] / misfit.standardised(values[1])[1].take(rows, axis=1)
        none, one, *other = values.take(misfit.measured[rows], axis=2)
        # On a log scale, the logarithm of a scale is an offset.
        logged = misfit.logged[rows]
        a = weight * np.where(logged, 1.0, (one - none) * self._per_probe[0])
        y = weight * (misfit.target[rows] - np.where(logged, np.log(one), none))
        aa, ay = groups.sums(a * a), groups.sums(a * y)
        best = ay / aa
        inputs[:, self._first] = self._within(
            np.where(self._logged, np.exp(best), best), self._first
        )
        if other:
            b = weight * (other[0] - none) * self._per_probe[1]
            sums = (aa, ay, groups.sums(b * b), groups.sums(b * y), groups.sums(a * b))
            self._pair(inputs, *(each[:, self._pairs] for each in sums))

    def _pair(
        self, inputs: Floats, aa: Floats, ay: Floats, bb: Floats, by: Floats, ab: Floats
    ) -> None:
        """With one of two within bounds at its best, the cost is convex in the other."""
        first, second = self._first[self._pairs], self._second
        s = self._within((ay * bb - by * ab) / (aa * bb - ab * ab), first)
        # From the clipped optimum, a step in each finds the right edge or corner.
        t = inputs[:, second] = self._within((by - ab * s) / bb, second)
        inputs[:, first] = self._within((ay - ab * t) / aa, first)

    def _level(self, inputs: Floats) -> None:
        misfit, groups = self._misfit, self._noisy
        z = misfit.standardised(misfit.simulation.formulas(inputs))[0].take(groups.members, axis=1)
        laplace = misfit.likelihood.laplace[groups.members]
        if laplace.any():  # the root of count = squares / level^2 + sizes / level
            squares, sizes = groups.sums(z * z * ~laplace), groups.sums(np.abs(z) * laplace)
            level = (sizes + np.sqrt(sizes**2 + 4 * groups.sizes * squares)) / (2 * groups.sizes)
        else:
            level = np.sqrt(groups.sums(z * z) / groups.sizes)
        inputs[:, self._levels] = self._within(np.maximum(level, 1e-150), self._levels)

    def _within(self, values: Floats, columns: Ints) -> Floats:
        """Clip to the bounds. Where the data say nothing, which gives NaN, take the lower."""
        return np.asarray(np.minimum(np.fmax(values, self._lower[columns]), self._upper[columns]))

    def _converted(self, x: Floats) -> Floats:
        """Turn the divisors into their reciprocals, or back."""
        with np.errstate(divide="ignore"):
            return np.where(self._inverted, 1 / x, x)


class _Uses:
    """Where each parameter that the states do not depend on appears."""

    def __init__(self, misfit: Posterior) -> None:
        self._misfit, self._names = misfit, misfit.study.box.names
        taken = {*misfit.simulation.timetable.slots.columns.tolist(), *misfit.priors.parameters}
        box = misfit.study.box
        for prior in misfit.likelihood.priors:  # a flat one may yet be narrower than the bounds
            if np.isinf(Priors([prior], box).cost(np.array([box.lower, box.upper]))).any():
                taken.add(self._names.index(prior.parameter))
        self.free = [column for column in range(len(self._names)) if column not in taken]
        self.in_mean, self.in_noise = ({c: set[int]() for c in self.free} for _ in range(2))
        self._formulas: dict[int, list[Expression]] = {column: [] for column in self.free}
        column_of = {self._names[column]: column for column in self.free}
        for points, found in ((misfit.measured, self.in_mean), (misfit.widths, self.in_noise)):
            owner = misfit.measured.searchsorted(points, "right") - 1
            for formula, results, _ in misfit.simulation.readout.entries(points):
                for column in {column_of[name] for name in names(formula) if name in column_of}:
                    found[column].update(owner[results].tolist())
                    self._formulas[column].append(formula)
        self.divisors = [column for column in self.free if self._only_divides(column)]
        """In `_formulas`, their names stand for their reciprocals."""
        inverted = {self._names[column] for column in self.divisors}
        for own in self._formulas.values() if inverted else ():
            own[:] = [_multiplied(formula, inverted, str) for formula in own]

    def _only_divides(self, column: int) -> bool:
        name, own, study = self._names[column], self._formulas[column], self._misfit.study
        if not study.solves_totals or self.in_noise[column] or study.box.lower[column] <= 0:
            return False
        return bool(own) and all(
            name not in names(_multiplied(f, {name}, lambda _: 1.0)) for f in own
        )

    def is_level(self, column: int) -> bool:
        rows = list(self.in_noise[column])
        return (
            bool(rows and not self.in_mean[column])
            and not self._misfit.likelihood.censored[rows].any()
            and self._is_factor(column)
        )

    def linear_blocks(self, levels: list[int]) -> list[list[int]]:
        """Return single parameters and pairs, such that no measurement is in two blocks."""
        level = np.full(len(self._misfit.measured), -1)
        for column in levels:
            level[list(self.in_noise[column])] = column
        blocks: list[list[int]] = []
        block_of = np.full(len(level), -1)
        # A scale that serves one blot is worth more than an offset that several share.
        for column in sorted(self.free, key=lambda column: len(self.in_mean[column])):
            rows = list(self.in_mean[column])
            if not self._is_linear(column) or len(set(level[rows])) > 1:
                continue
            met = set(block_of[rows].tolist()) - {-1}
            if not met:
                blocks.append([])
            elif len(met) > 1 or not self._can_pair(blocks[min(met)], column):
                continue
            block_of[rows] = place = min(met, default=len(blocks) - 1)
            blocks[place].append(column)
        return blocks

    def _is_linear(self, column: int) -> bool:
        rows, likelihood = list(self.in_mean[column]), self._misfit.likelihood
        logged = self._misfit.logged[rows]
        if (
            not rows
            or self.in_noise[column]
            or (likelihood.laplace | likelihood.censored)[rows].any()
        ):
            return False
        if logged.any():
            return bool(logged.all()) and self._is_factor(column)
        return all(_degree(f, {self._names[column]}) <= 1 for f in self._formulas[column])

    def _can_pair(self, block: list[int], column: int) -> bool:
        both = {self._names[each] for each in (*block, column)}
        return (
            len(block) == 1
            and not self._misfit.logged[list(self.in_mean[column])].any()
            and all(_degree(formula, both) <= 1 for formula in self._formulas[column])
        )

    def _is_factor(self, column: int) -> bool:
        """An sd and a logarithm need a positive value, so the factor must keep its sign."""
        name, lower = self._names[column], self._misfit.study.box.lower[column]
        return lower >= 0 and all(_has_factor(formula, name) for formula in self._formulas[column])


def _multiplied(
    formula: Expression, chosen: Collection[str], factor: Callable[[str], Expression]
) -> Expression:
    """Where a formula divides by one of these names, multiply by its `factor` instead."""
    if not isinstance(formula, Apply):
        return formula
    parts = tuple(_multiplied(each, chosen, factor) for each in formula.arguments)
    if formula.operator == "/":
        below = list(operands(parts[1], "*"))
        if moved := [factor(each) for each in below if isinstance(each, str) and each in chosen]:
            rest = Apply("*", (1.0, 1.0, *(each for each in below if each not in chosen)))
            return Apply("/", (Apply("*", (parts[0], *moved)), rest))
    return Apply(formula.operator, parts)


def _degree(formula: Expression, chosen: Collection[str]) -> float:
    """Return the degree of a polynomial in these names, or inf if it is none."""
    if not isinstance(formula, Apply):
        return float(formula in chosen)
    degrees = [_degree(each, chosen) for each in formula.arguments]
    if formula.operator in ("+", "-", "neg") or not any(degrees):
        return max(degrees)
    if formula.operator == "*" or (formula.operator == "/" and not degrees[1]):
        return sum(degrees)
    return np.inf


def _has_factor(formula: Expression, name: str) -> bool:
    """Tell whether a formula is proportional to a name."""
    if not isinstance(formula, Apply):
        return formula == name
    if formula.operator in ("+", "-", "neg"):
        return all(_has_factor(each, name) for each in formula.arguments)
    holders = [each for each in formula.arguments if name in names(each)]
    return _degree(formula, {name}) == 1 and _has_factor(holders[0], name)
