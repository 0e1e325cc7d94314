"""A whole Levenberg-Marquardt climb, which can be put down and taken up between any two steps."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property, partial

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.team import Team
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.local.gauss_newton import BreakdownError, linearise
from skerry.islands.local.levenberg_marquardt import Point, Region, Stride, step
from skerry.islands.local.secant import Secant
from skerry.islands.local.sparsity import Orders
from skerry.islands.state import Iterate
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy, LeastSquares


class Stage(IntEnum):
    """A climb goes through these in order, leaving out those that it does not need."""

    SOFT = 0  # softened residuals, far from any fit
    ROUGH = 1
    SHRINK = 2  # these three only where a sparse model is wanted
    REWEIGHT = 3
    REFIT = 4
    FINE = 5  # only for a climb that may be the best
    DONE = 6


_FIRST_REACH = 0.03
_LEAST_TETHER = 3.0
_TOLERANCES: dict[int, tuple[float, float]] = {Stage.SOFT: (1e-3, 1), Stage.FINE: (1e-7, 10)}
_QUICKENING = 1.4  # from one step's gain to the next
_STEP_WORK = 4e-4  # what Python spends on a step
_WINDOW = 4  # steps over which progress is judged
_MAX_STEPS = 1000
_SOFT_STEPS = 60
_SOFT_SHARE = 0.75  # of climbs; softened residuals have minima of their own
_LOPSIDED = 30  # a start whose cost is this many times its softened cost cannot do without
_SOFT_PROGRESS = 0.02
_TETHERED_PROGRESS, _TETHERED_STEPS = 0.003, 40
_ROUGH_ERROR = 2e-4  # relative to the cost, at most
_HOPE = 150  # a climb is given up if it needs more windows than this to reach the record


@cache
def _accuracy(stage: int) -> Accuracy:
    """An inexact Jacobian only slows a climb, or stops it a little short."""
    tolerance, looser = _TOLERANCES.get(stage, (1e-5, 100))
    return Accuracy(tolerance, stage == Stage.SOFT, reweighted=True, looser=looser)


@dataclass(frozen=True)
class StagedLM:
    """Takes steps on behalf of one island."""

    objective: LeastSquares
    evaluator: Evaluator
    team: Team
    tolerances: CostTolerances
    sparsity: float

    def begin(self, x: Floats, rng: np.random.Generator) -> Iterate:
        # Climbs differ in their penalty, and between them cover the path from full to empty.
        penalty = self.sparsity * 10 ** rng.uniform(-0.5, 0.5)
        unit = np.clip(self.objective.box.to_unit(x), 0.0, 1.0)
        stage = Stage.SOFT
        if rng.random() > _SOFT_SHARE:
            start = self._measure(unit, stage).residuals
            plain = self.tolerances.squares_per_cost * float(start.assessment.costs[0])
            if plain - start.cost < _LOPSIDED * start.size:
                stage = Stage.ROUGH
        return Iterate(unit, stage, 0, np.nan, np.zeros(0), penalty, _FIRST_REACH)

    def position(self, unit: Floats) -> Floats:
        """Return the parameters, with each pruned order exactly zero."""
        x = self.objective.box.from_unit(unit)
        return np.where(self._orders.are_zero(unit), 0.0, x) if self.sparsity else x

    def advance(
        self, climb: Iterate, record: float, budget: float, rival: float = np.nan
    ) -> Iterate:
        """Step until the climb is done or the island's work reaches the budget, at least once.

        `record` is the lowest known minimum. A climb is given up when it has no
        hope of reaching that, or else its `rival`.
        """
        rival = record if np.isnan(rival) else rival
        point, secant = self._measure(climb.unit, climb.stage), Secant()
        while np.isfinite(point.residuals.cost):
            if np.isnan(climb.damping):
                climb = replace(climb, damping=point.residuals.size + self.tolerances.exact)
            try:
                point, gain, stride = self._step(climb, point, secant)
            except BreakdownError:
                gain, stride = 0.0, Stride(climb.damping, 0.0)
            gains = np.append(climb.gains, gain)[-_WINDOW:]
            climb = replace(
                climb, unit=point.unit, steps=climb.steps + 1, gains=gains, **stride._asdict()
            )
            if climb.proximal and climb.stage == Stage.ROUGH:
                climb = self._slackened(climb, point)
            elif (stage := self._next_stage(climb, point, record, rival)) != climb.stage:
                unit = self._orders.pruned(climb.unit) if stage == Stage.REFIT else climb.unit
                climb = self._afresh(replace(climb, unit=unit, stage=stage), point)
                if stage != Stage.DONE:
                    point, secant = self._measure(unit, stage), Secant()
            if climb.stage == Stage.DONE or self.evaluator.counts.work >= budget:
                return climb
        # A loose tolerance has a low step limit too, so a candidate may yet succeed at a tight one.
        stage = Stage.FINE if climb.stage < Stage.FINE else Stage.DONE
        return replace(climb, stage=stage, proximal=0.0)

    def _slackened(self, climb: Iterate, point: Point) -> Iterate:
        """Weaken the tether, if the climb has settled under it."""
        moving = self._progress(climb) >= _TETHERED_PROGRESS * point.residuals.size
        if moving and climb.steps < _TETHERED_STEPS:
            return climb
        slacker = climb.proximal / 10
        return self._afresh(replace(climb, proximal=slacker * (slacker > _LEAST_TETHER)), point)

    @staticmethod
    def _afresh(climb: Iterate, point: Point) -> Iterate:
        damping = min(climb.damping, 1e-2 * point.residuals.size)
        reach = max(climb.reach, _FIRST_REACH)
        return replace(climb, steps=0, damping=damping, gains=np.zeros(0), reach=reach)

    @cached_property
    def _orders(self) -> Orders:
        return Orders(self.objective.box, self.objective.kinetic_orders)

    def _measure(self, unit: Floats, stage: int, cutoff: float = np.inf) -> Point:
        residuals = self.objective.residuals(self.position(unit), _accuracy(stage), cutoff)
        self.evaluator.count(residuals.assessment)
        return Point(unit, residuals)

    def _step(self, climb: Iterate, point: Point, secant: Secant) -> tuple[Point, float, Stride]:
        accuracy = _accuracy(climb.stage)
        model = linearise(self.objective, self.team, self.position(point.unit), accuracy)
        try:
            pull = model.pull(point.residuals.values)
            secant.improve(model, point.unit, point.residuals.values, pull, point.residuals.cost)
            region = self._region(climb, point, pull)
            # A trial that is somewhat worse may be mended by a correction, but not one far worse.
            lenient = accuracy.softened or self.objective.is_likelihood
            cutoff = np.inf if lenient else 1000 * point.residuals.cost
            measure = partial(self._measure, stage=climb.stage, cutoff=cutoff)
            return step(point, Stride(climb.damping, climb.reach), model, pull, region, measure)
        finally:
            self.evaluator.spend(model.work + _STEP_WORK)

    def _region(self, climb: Iterate, point: Point, pull: Floats) -> Region:
        unit, none = point.unit, np.zeros(len(pull))
        if climb.stage in (Stage.SHRINK, Stage.REWEIGHT):
            count = self.objective.layout.measurements
            price = climb.penalty * np.log(count) * point.residuals.size / count
            return self._orders.penalised(unit, pull, price, climb.stage == Stage.REWEIGHT)
        if self.sparsity and climb.stage >= Stage.REFIT:
            pruned = self._orders.are_zero(unit)
            return Region(np.where(pruned, unit, 0.0), np.where(pruned, unit, 1.0), none)
        if climb.proximal and climb.anchor is not None and climb.stage == Stage.ROUGH:
            variance = point.residuals.size / len(point.residuals.values)
            return Region(none, none + 1.0, none, climb.proximal * variance, climb.anchor)
        return Region(none, none + 1.0, none)

    @staticmethod
    def _progress(climb: Iterate) -> float:
        """Say how much the next few steps are likely to gain."""
        gains = climb.gains
        progress = float(gains.sum()) if len(gains) == _WINDOW else np.inf
        if not gains[-1] or climb.steps >= _MAX_STEPS:
            return 0.0
        if len(gains) > 2 and gains[-1] > _QUICKENING * gains[-2] > _QUICKENING**2 * gains[-3]:
            return np.inf  # the steps are still lengthening
        converging = len(gains) > 1 and gains[-1] < 0.1 * gains[-2]
        return min(progress, float(gains[-2])) if converging else progress

    def _next_stage(self, climb: Iterate, point: Point, record: float, rival: float) -> int:
        size, stage, tolerances = point.residuals.size, climb.stage, self.tolerances
        score = float(point.residuals.assessment.costs[0])
        progress = self._progress(climb)
        if stage == Stage.SOFT:
            softened = abs(tolerances.squares_per_cost * score - point.residuals.cost)
            alike = softened < 0.05 * size and climb.gains[-1] < 0.1 * size
            over = alike or progress < _SOFT_PROGRESS * size or climb.steps >= _SOFT_STEPS
            return stage + over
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
        quickening = climb.gains[-1] > 2 * climb.gains[0]  # as on leaving a plateau
        return Stage.DONE if settled or (hopeless and not quickening) else stage
