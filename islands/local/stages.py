"""Levenberg-Marquardt in stages of rising accuracy, which can pause between any two steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.stored import stored
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.local.gauss_newton import BreakdownError, linearise
from skerry.islands.local.ladder import ladder_step
from skerry.islands.local.levenberg_marquardt import Point, Region, Stride, step
from skerry.islands.local.secant import Secant
from skerry.islands.local.simultaneous import SEEKING_STEPS, Simultaneous, Unbalanced
from skerry.islands.local.sparsity import Orders, Priced
from skerry.models.core.arrays import Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Accuracy, LeastSquares
from skerry.models.core.team import Alone, Team


class Stage(IntEnum):
    """A search goes through these in order, leaving out those that it does not need."""

    SIMULTANEOUS = -2  # parameters and steady states at once, where the objective has balances
    USUAL = -1  # and then, if most states are not measured, with those pulled to their usual sizes
    SOFT = 0  # softened residuals, far from any fit
    ROUGH = 1
    SHRINK = 2  # these three only where a sparse model is wanted
    REWEIGHT = 3
    REFIT = 4
    FINE = 5  # only for a search that may be the best
    DONE = 6


# The thresholds are choices. benchmarks.solve_times and petab_fits measure them only together.
_FIRST_REACH = 0.03  # the first trust radius, in the unit cube
_LEAST_PROXIMAL = 3.0  # a weaker proximal penalty is dropped
_TOLERANCES: dict[int, tuple[float, float]] = {
    Stage.SIMULTANEOUS: (1e-3, 1),
    Stage.SOFT: (1e-3, 1),
    Stage.FINE: (1e-7, 10),
}
_QUICKENING = 1.4  # from one step's gain to the next
_STEP_WORK = 4e-4  # what Python spends on a step
_OVERDAMPED = 30  # times the sum of squares
_WINDOW = 4  # steps over which progress is judged
_MAX_STEPS = 1000
_SOFT_STEPS = 60
_SOFT_SHARE = 0.75  # of searches; softened residuals have minima of their own
_LOPSIDED = 30  # a start whose cost is this many times its softened cost cannot do without
_SOFT_PROGRESS = 0.02
_PROXIMAL_PROGRESS, _PROXIMAL_STEPS = 0.003, 40
_ROUGH_ERROR = 2e-4  # relative to the cost, at most
_SLOWER = 3  # times the steps of an integration, beyond which a trial is given up
_TIMED_STEPS = 2000  # that a trial may always take
_CLOSING_STEPS = 6  # of the simultaneous method, if it is at a point that can be simulated
_USUAL_PROGRESS = 0.02
_FIRMNESS, _LEAST_USUAL = (0.5, 2.0), 0.1  # in standard deviations of the residuals
_HOPE = 150  # a search is given up if it needs more windows than this to reach the record


@stored(
    "unit stage steps damping gains penalty",
    added="reach tether anchor unbalanced least usual firmness",
    proximal="tether",
)
@dataclass(frozen=True, eq=False)
class Iterate:
    """A local search between two steps."""

    unit: Floats
    stage: int
    steps: int  # in this stage
    damping: float  # NaN before the first step
    gains: Floats  # of the last few steps
    penalty: float  # on kinetic orders
    reach: float = 0.0  # the length that the next step should have, if the model allows
    # A cost of this many residual variances for each squared unit of distance from the anchor,
    # which keeps parameters off plateaus. It is weakened as the search settles.
    proximal: float = 0.0
    anchor: Floats | None = None
    # Beside the simultaneous method's own iterate, `unit` is the best point that it has passed.
    unbalanced: Unbalanced | None = None
    least: float = np.inf  # the cost there
    usual: float = 0.0  # see `Accuracy`; it is weakened as the search settles
    firmness: float = 0.0  # the most that it may be, in standard deviations of the residuals


@dataclass(frozen=True)
class StagedLM:
    """Its work is counted by the evaluator, within whose box it stays."""

    objective: LeastSquares
    evaluator: Evaluator
    team: Team
    tolerances: CostTolerances
    sparsity: float

    @classmethod
    def alone(cls, objective: LeastSquares, sparsity: float = 0.0, box: Box | None = None) -> Self:
        """Make one that has no helpers, and a count of its own."""
        evaluator = Evaluator(Priced(objective, sparsity))
        evaluator.box = box or objective.box
        return cls(objective, evaluator, Alone(objective), CostTolerances.of(objective), sparsity)

    @cached_property
    def priced(self) -> Priced:
        return Priced(self.objective, self.sparsity)

    def minimise(self, starts: Residents, rng: np.random.Generator) -> Residents:
        """Search from each start, until it is done or has no hope of the best cost so far."""
        ends = []
        for row in range(len(starts)):
            start = starts[row : row + 1]
            iterate = self.begin(start.x[0], rng, float(start.cost[0]))
            while iterate.stage != Stage.DONE:
                iterate = self.advance(iterate, float(self.evaluator.best.cost[0]), np.inf)
            end = self.evaluator.score(self.position(iterate.unit)[None], start)
            ends.append(end if end.cost[0] < start.cost[0] else start)
        return Residents.join(ends)

    def begin(self, x: Floats, rng: np.random.Generator, cost: float = np.inf) -> Iterate:
        """`cost` is that at `x`, if it is known."""
        # Searches differ in their penalty, and between them cover the path from full to empty.
        penalty = self.sparsity * 10 ** rng.uniform(-0.5, 0.5)
        unit = np.clip(self.evaluator.box.to_unit(x), 0.0, 1.0)
        if self.objective.balances:
            firmness = float(np.exp(rng.uniform(*np.log(_FIRMNESS))))
            first = Iterate(unit, Stage.SIMULTANEOUS, 0, np.nan, np.zeros(0), penalty, _FIRST_REACH)
            return replace(first, firmness=firmness, least=cost)
        stage = Stage.SOFT
        if rng.random() > _SOFT_SHARE:
            start = self._measure(unit, stage).residuals
            plain = self.tolerances.squares_per_cost * float(start.assessment.costs[0])
            if plain - start.cost < _LOPSIDED * start.size:
                stage = Stage.ROUGH
        return Iterate(unit, stage, 0, np.nan, np.zeros(0), penalty, _FIRST_REACH)

    def feasible(self, iterate: Iterate) -> Iterate:
        """Go on without the simultaneous method, from a point that can be simulated."""
        balances, iterate = self.objective.balances, replace(iterate, unbalanced=None)
        if balances is None or not balances.mostly_hidden:
            return replace(iterate, stage=Stage.ROUGH)
        return replace(
            iterate, stage=Stage.USUAL, usual=iterate.firmness * self._scatter(iterate.unit)
        )

    def _scatter(self, unit: Floats) -> float:
        """Return the root mean square of the residuals."""
        residuals = self._measure(unit, Stage.ROUGH).residuals
        return float(np.sqrt(residuals.size / max(len(residuals.values), 1)))

    def position(self, unit: Floats) -> Floats:
        """Return the parameters, with each pruned order exactly zero."""
        x = self.evaluator.box.from_unit(unit)
        return np.where(self._orders.are_zero(unit), 0.0, x) if self.sparsity else x

    def advance(
        self, iterate: Iterate, record: float, budget: float, rival: float = np.nan
    ) -> Iterate:
        """Step until the search is done or the counted work reaches the budget, at least once.

        `record` is the lowest known minimum. A search is given up when it has no
        hope of reaching that, or else its `rival`.
        """
        if iterate.stage == Stage.SIMULTANEOUS:
            return self._balance(iterate, budget)
        rival = record if np.isnan(rival) else rival
        point, secant = self._measure(iterate.unit, iterate.stage, usual=iterate.usual), Secant()
        while np.isfinite(point.residuals.cost):
            if np.isnan(iterate.damping):
                iterate = replace(iterate, damping=point.residuals.size + self.tolerances.exact)
            try:
                point, gain, stride = self._step(iterate, point, secant)
            except BreakdownError:
                gain, stride = 0.0, Stride(iterate.damping, 0.0)
            # Steps that are short only because of an earlier failure say nothing of the end.
            recovers = iterate.damping > stride.damping > _OVERDAMPED * point.residuals.size
            gains = np.append(iterate.gains, gain)[
                -1 if recovers and self._has_edges else -_WINDOW :
            ]
            iterate = replace(
                iterate, unit=point.unit, steps=iterate.steps + 1, gains=gains, **stride._asdict()
            )
            if iterate.stage == Stage.USUAL:
                if (eased := self._eased(iterate, point)) is not iterate:
                    iterate, secant = eased, Secant()
                    point = self._measure(iterate.unit, iterate.stage, usual=iterate.usual)
            elif iterate.proximal and iterate.stage == Stage.ROUGH:
                iterate = self._weakened(iterate, point)
            elif (stage := self._next_stage(iterate, point, record, rival)) != iterate.stage:
                unit = self._orders.pruned(iterate.unit) if stage == Stage.REFIT else iterate.unit
                iterate = self._afresh(replace(iterate, unit=unit, stage=stage), point)
                if stage != Stage.DONE:
                    point, secant = self._measure(unit, stage), Secant()
            if iterate.stage == Stage.DONE or self.evaluator.counts.work >= budget:
                return iterate
        # A loose tolerance has a low step limit too, so a candidate may yet succeed at a tight one.
        later = (each for each in (Stage.ROUGH, Stage.FINE) if each > iterate.stage)
        stage = next(later, Stage.DONE)
        return replace(iterate, stage=stage, proximal=0.0, usual=0.0)

    def _balance(self, iterate: Iterate, budget: float) -> Iterate:
        """Take steps of the simultaneous method, and simulate each that has all strains."""
        balances = self.objective.balances
        assert balances
        method = Simultaneous(balances, self.evaluator.box, self.team, self.evaluator.spend)
        now, done = iterate.unbalanced, False
        while True:
            now, done = method.step(now) if now else (method.begin(iterate.unit), False)
            cost = np.inf
            if method.is_whole(now):
                found = self._measure(now.unit, Stage.SIMULTANEOUS, steps=2 * SEEKING_STEPS)
                cost = float(found.residuals.assessment.costs[0])
            if cost < iterate.least:
                iterate = replace(iterate, unit=now.unit, least=cost)
            if done or (now.closing > _CLOSING_STEPS and cost < np.inf):
                lost = replace(iterate, stage=Stage.DONE, unbalanced=None)
                return self.feasible(iterate) if iterate.least < np.inf else lost
            if self.evaluator.counts.work >= budget:
                return replace(iterate, unbalanced=now)

    def _eased(self, iterate: Iterate, point: Point) -> Iterate:
        """Weaken the pull on the states as the fit improves, and more once it has settled."""
        scatter = (point.residuals.size / self.objective.layout.measurements) ** 0.5
        if self._progress(iterate) < _USUAL_PROGRESS * point.residuals.size:
            usual = iterate.usual / 3 * (iterate.usual > 3 * _LEAST_USUAL * scatter)
            stage = Stage.USUAL if usual else Stage.ROUGH
            return self._afresh(replace(iterate, usual=usual, stage=stage), point)
        is_strong = iterate.usual > 1.5 * iterate.firmness * scatter
        return replace(iterate, usual=iterate.firmness * scatter) if is_strong else iterate

    def _weakened(self, iterate: Iterate, point: Point) -> Iterate:
        """Weaken the proximal penalty, if the search has settled under it."""
        moving = self._progress(iterate) >= _PROXIMAL_PROGRESS * point.residuals.size
        if moving and iterate.steps < _PROXIMAL_STEPS:
            return iterate
        weaker = iterate.proximal / 10
        return self._afresh(replace(iterate, proximal=weaker * (weaker > _LEAST_PROXIMAL)), point)

    @property
    def _has_edges(self) -> bool:
        return self.objective.balances is not None

    def _afresh(self, iterate: Iterate, point: Point) -> Iterate:
        damping = min(iterate.damping, (10 if self._has_edges else 1e-2) * point.residuals.size)
        reach = max(iterate.reach, _FIRST_REACH)
        return replace(iterate, steps=0, damping=damping, gains=np.zeros(0), reach=reach)

    @cached_property
    def _orders(self) -> Orders:
        return Orders(self.evaluator.box, self.objective.kinetic_orders)

    def _accuracy(self, stage: int, usual: float) -> Accuracy:
        """An inexact Jacobian only slows a search, or stops it a little short."""
        tolerance, looser = _TOLERANCES.get(stage, (1e-5, 100))
        loosest = self.objective.layout.loosest
        tolerance = min(tolerance, loosest)
        looser = min(looser, loosest / tolerance)
        return Accuracy(tolerance, stage == Stage.SOFT, reweighted=True, looser=looser, usual=usual)

    def _measure(
        self, unit: Floats, stage: int, steps: float = np.inf, usual: float = 0.0
    ) -> Point:
        return self._measure_each(unit[None], replace(self._accuracy(stage, usual), steps=steps))[0]

    def _measure_each(
        self, units: Floats, accuracy: Accuracy, cutoff: float = np.inf
    ) -> list[Point]:
        found = self.priced.residuals_of_each(self.position(units), accuracy, cutoff)
        for residuals in found:
            self.evaluator.count(residuals.assessment)
        return list(map(Point, units, found))

    def _step(self, iterate: Iterate, point: Point, secant: Secant) -> tuple[Point, float, Stride]:
        accuracy = self._accuracy(iterate.stage, iterate.usual)
        model = linearise(
            self.objective.layout_for(accuracy),
            self.evaluator.box,
            self.team,
            self.position(point.unit),
            accuracy,
        )
        try:
            pull = model.pull(point.residuals.values)
            secant.improve(model, point.unit, point.residuals.values, pull, point.residuals.cost)
            region = self._region(iterate, point, pull)
            # A trial that is somewhat worse may be mended by a correction, but not one far worse.
            lenient = accuracy.softened or accuracy.usual or self.objective.is_likelihood
            cutoff = np.inf if lenient else 1000 * point.residuals.cost
            slower = 1.02 if self._has_edges else _SLOWER
            taken = point.residuals.assessment.steps
            steps, longest = max(slower * taken, SEEKING_STEPS), max(_SLOWER * taken, _TIMED_STEPS)
            limited = replace(accuracy, steps=steps, longest=longest)
            measure = partial(self._measure_each, accuracy=limited, cutoff=cutoff)
            stride, rungs = Stride(iterate.damping, iterate.reach), self.objective.layout.trials
            if rungs > 1 and not (model.is_small or self._has_edges):
                return ladder_step(
                    point, stride, model, pull, region, measure, rungs, iterate.steps
                )
            edges = self._edges(point.unit, steps)
            return step(point, stride, model, pull, region, lambda u: measure(u[None])[0], edges)
        finally:
            self.evaluator.spend(model.work + _STEP_WORK)

    def _edges(self, unit: Floats, steps: float) -> Callable[[Floats], Floats] | None:
        """Return what finds the edges of stability between this point and another."""
        if (balances := self.objective.balances) is None:
            return None

        @cache
        def states() -> Floats:
            reached, work = balances.reached(self.position(unit), 3 * steps)
            self.evaluator.spend(work)
            return reached

        def normals(beyond: Floats) -> Floats:
            _, rows, work = balances.escapes(x := self.position(beyond), states(), 0.7 * steps)
            self.evaluator.spend(work)
            return rows * self.evaluator.box.slope(x)

        return normals

    def _region(self, iterate: Iterate, point: Point, pull: Floats) -> Region:
        unit, none = point.unit, np.zeros(len(pull))
        if iterate.stage in (Stage.SHRINK, Stage.REWEIGHT):
            count = self.objective.layout.measurements
            price = iterate.penalty * np.log(count) * point.residuals.size / count
            return self._orders.penalised(unit, pull, price, iterate.stage == Stage.REWEIGHT)
        if self.sparsity and iterate.stage >= Stage.REFIT:
            pruned = self._orders.are_zero(unit)
            return Region(np.where(pruned, unit, 0.0), np.where(pruned, unit, 1.0), none)
        if iterate.proximal and iterate.anchor is not None and iterate.stage == Stage.ROUGH:
            variance = point.residuals.size / len(point.residuals.values)
            return Region(none, none + 1.0, none, iterate.proximal * variance, iterate.anchor)
        return Region(none, none + 1.0, none)

    @staticmethod
    def _progress(iterate: Iterate) -> float:
        """Say how much the next few steps are likely to gain."""
        gains = iterate.gains
        progress = float(gains.sum()) if len(gains) == _WINDOW else np.inf
        if not gains[-1] or iterate.steps >= _MAX_STEPS:
            return 0.0
        if len(gains) > 2 and gains[-1] > _QUICKENING * gains[-2] > _QUICKENING**2 * gains[-3]:
            return np.inf  # the steps are still lengthening
        converging = len(gains) > 1 and gains[-1] < 0.1 * gains[-2]
        return min(progress, float(gains[-2])) if converging else progress

    def _next_stage(self, iterate: Iterate, point: Point, record: float, rival: float) -> int:
        size, stage, tolerances = point.residuals.size, iterate.stage, self.tolerances
        score = float(point.residuals.assessment.costs[0])
        progress = self._progress(iterate)
        if stage == Stage.SOFT:
            softened = abs(tolerances.squares_per_cost * score - point.residuals.cost)
            alike = softened < 0.05 * size and iterate.gains[-1] < 0.1 * size
            over = alike or progress < _SOFT_PROGRESS * size or iterate.steps >= _SOFT_STEPS
            return stage + over
        size = tolerances.yardstick(size)
        if stage == Stage.FINE:
            return stage + (progress <= tolerances.precision * size + 1e-8 * tolerances.exact)
        settled = (
            progress
            <= max(0.1 * tolerances.agreement, tolerances.precision) * size + 100 * tolerances.exact
        )
        if self.sparsity and stage < Stage.REFIT:
            return stage + settled
        behind = tolerances.squares_per_cost * (score - record - tolerances.margin(score))
        # Where the precision wanted is coarser than the rough stage's errors, it is the last.
        coarse = tolerances.precision > _ROUGH_ERROR and size > 1e8 * tolerances.exact
        if settled and not coarse and not behind > 1e4 * tolerances.exact:
            return Stage.FINE
        hopeless = behind + tolerances.squares_per_cost * (record - rival) > _HOPE * progress
        quickening = iterate.gains[-1] > 2 * iterate.gains[0]  # as on leaving a plateau
        return Stage.DONE if settled or (hopeless and not quickening) else stage
