"""Least squares for any Python function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.box import Box
from skerry.models.core.least_squares import (
    Accuracy,
    JacobianLayout,
    Part,
    Residuals,
    StoredJacobian,
    plausible_chi2,
    soften,
    softening_slope,
)
from skerry.models.core.nudges import Nudging
from skerry.models.core.objective import Assessment, Status
from skerry.models.core.team import Team
from skerry.models.objectives.calibration import Pause, Precision, SampledCurves, Score
from skerry.models.objectives.flat import flat_costs
from skerry.models.study.description import Likelihood, Measurements

# The step of central differences is the cube root of the precision.
_NUDGING = Nudging(6e-6, faint=1e-9, thorough=False)
_THOROUGH = Nudging(6e-6, faint=1e-8, thorough=True)  # for standard errors
_BENT = 1e-3  # a second difference, over the first and the data's variation, that is too large
_ROUNDING = 1e-12  # the relative error of a fit that counts as perfect


@dataclass(frozen=True, eq=False)
class FunctionFit:
    """The cost is the sum of ((function(x, *parameters) - y) / sd)^2.

    The box holds `signs` times the parameters, so that a negative one can have a log scale.
    """

    function: Callable[..., Any]
    x: Any
    y: Floats
    sd: Floats | None
    box: Box
    signs: Floats
    _latest: dict[object, StoredJacobian | None] = field(
        default_factory=dict, init=False, repr=False
    )

    precision = Precision(1e-10, 1e-6)  # for derivatives, the limit is the rounding of J^T J
    is_likelihood = scales_curves = False
    likelihood = written = None
    experiment_names: ClassVar = [""]
    observable_names: ClassVar = ["y"]

    @cached_property
    def data(self) -> Measurements:
        """One curve, whose `time` numbers the points."""
        zeros, points = np.zeros(self.y.size, np.int64), np.arange(self.y.size, dtype=np.float64)
        sd = np.ones(self.y.size) if self.sd is None else self.sd.ravel()
        return Measurements(zeros, zeros, points, self.y.ravel(), sd, self.sd is not None)

    @property
    def log_bases(self) -> Floats:
        return np.zeros(self.y.size)

    @property
    def variable(self) -> tuple[str, Floats]:
        is_plain = isinstance(self.x, np.ndarray) and self.x.dtype.kind in "fiu"
        if is_plain and self.x.shape == self.y.shape == (self.y.size,):
            return "x", self.x.astype(np.float64)
        return "point", self.data.time

    @property
    def searched(self) -> Self:
        return self

    def completed(self, x: Floats) -> Floats:
        return x

    def noise(self, x: Floats) -> Floats:
        return self.data.sd

    def whole_jacobian(self, x: Floats, pause: Pause, threads: int = 1) -> Floats:
        return self._differences(x, _THOROUGH).matrix

    def sampled(
        self, curves: Sequence[Ints], x: Floats, pause: Pause, threads: int = 1
    ) -> SampledCurves:
        """A function is known only at its measurements."""
        (rows,) = curves
        gradients = self.whole_jacobian(x, pause)[rows] * self.data.sd[rows, None]
        times, anything = [self.data.time[rows]], [(-np.inf, np.inf)]
        return SampledCurves(times, anything, lambda at: self.predict(at)[rows], gradients)

    def with_data(self, data: Measurements, likelihood: Likelihood | None) -> Self:
        return replace(self, y=data.value.reshape(self.y.shape))

    def within(self, box: Box) -> Self:
        return replace(self, box=box)

    def predict(self, x: Floats) -> Floats:
        """Call the function. Where it is undefined for these parameters, return NaN."""
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.function(self.x, *(self.signs * x)))
        except (ArithmeticError, ValueError):
            return np.full(self.y.size, np.nan)
        if np.iscomplexobj(values):
            values = np.where(values.imag == 0, values.real, np.nan)
        return np.broadcast_to(values, self.y.shape).astype(np.float64).ravel()

    def assess(self, x: Floats, cutoff: float = np.inf) -> Assessment:
        return self._assessment(np.array([_square(self._residuals(row)) for row in x]))

    survey = assess

    @cached_property
    def layout(self) -> JacobianLayout:
        columns = np.arange(len(self.box))
        return JacobianLayout(True, (Part(slice(0, self.y.size), columns),), columns)

    @cached_property
    def exact_cost(self) -> float:
        return _square(_ROUNDING * self._measured)

    @property
    def plausible_cost(self) -> float:
        return np.inf if self.sd is None else plausible_chi2(self.y.size)

    @cached_property
    def flat_costs(self) -> tuple[float, float]:
        return flat_costs(self.data, self.log_bases, None)

    @property
    def kinetic_orders(self) -> Bools:
        return np.zeros(len(self.box), dtype=bool)

    def residuals(self, x: Floats, accuracy: Accuracy, cutoff: float = np.inf) -> Residuals:
        values = self._residuals(x)
        assessment = self._assessment(np.array([_square(values)]))
        if accuracy.softened and not assessment.status[0]:
            values = self._noise * soften(values / self._noise, self._measured / self._noise)
        return Residuals(values, _square(values), assessment)

    def residuals_of_each(self, x: Floats, accuracy: Accuracy, cutoff: float) -> list[Residuals]:
        return [self.residuals(row, accuracy, cutoff) for row in x]

    def jacobian(self, part: int, x: Floats, accuracy: Accuracy) -> StoredJacobian | None:
        key = (x.tobytes(), accuracy.softened)
        jacobian = self._latest.get(key) or self._differences(x, _NUDGING, accuracy.softened)
        self._latest.clear()
        self._latest[key] = jacobian
        return jacobian

    def evaluate(self, x: Floats) -> Score:
        """Take the noise as normal and, without `sd`, of the one width that fits best."""
        cost, variance = _square(self._residuals(x)), 1.0
        if self.sd is None:
            variance = max(cost, self.exact_cost, np.finfo(float).tiny) / self.y.size
        widths = float(np.sum(np.log(np.sqrt(2 * np.pi * variance) / self._weight)))
        if cost == np.inf:
            return Score(cost, cost, -np.inf, Status.UNDEFINED)
        return Score(cost, cost, -cost / variance / 2 - widths, Status.OK)

    balances = None

    def layout_for(self, accuracy: Accuracy) -> JacobianLayout:
        return self.layout

    def with_solved(self, x: Floats, accuracy: Accuracy) -> Floats:
        return x

    def share_with(self, team: Team) -> None:
        """How long a user's function takes is not known, so only islands run side by side."""

    def estimate(self, guess: Floats, rng: np.random.Generator) -> None:
        """Nothing is known of the function's structure."""

    def _differences(self, x: Floats, nudging: Nudging, softened: bool = False) -> StoredJacobian:
        """Second-order differences, one-sided at a bound and where the function is undefined."""
        box, centre, calls = self.box, self._residuals(x), 0

        def change(index: int, step: float) -> Floats:
            nonlocal calls
            if not box.lower[index] <= x[index] + step <= box.upper[index]:
                return np.full(len(centre), np.nan)
            calls += 1
            return self._residuals(x + step * np.eye(1, len(x), index)[0]) - centre

        def across(index: int, step: float) -> tuple[float, Floats]:
            """Return the length of the step that was taken, and the change."""
            least = np.spacing(abs(x[index]))
            step = (abs(x[index]) + max(step, least)) - abs(x[index])  # which x can hold exactly
            ahead, behind = change(index, step), change(index, -step)
            if not np.isfinite(ahead).all():
                return 2 * step, change(index, -2 * step) - 4 * behind
            if not np.isfinite(behind).all():
                return 2 * step, 4 * ahead - change(index, 2 * step)
            # A share of the value can span a whole feature, as for a narrow peak far from zero.
            bend = _square(ahead + behind)
            if step > least and bend > _BENT**2 * max(_square(ahead - behind), self._variation):
                return across(index, step * _BENT)
            return 2 * step, ahead - behind

        def changes(chosen: Ints, steps: Floats) -> tuple[Floats, Floats]:
            steps = np.minimum(steps, (box.upper - box.lower)[chosen] / 4)
            with np.errstate(all="ignore"):
                taken, found = zip(*map(across, chosen.tolist(), steps.tolist()), strict=True)
            return np.array(taken), np.array(found)

        sizes = centre + self._measured, self._measured
        matrix = nudging.slopes(box, x, changes, lambda: sizes).T
        if softened:
            matrix *= softening_slope(centre / self._noise, self._measured / self._noise)[:, None]
        return StoredJacobian(matrix, 3e-4 + calls * self._call_work)

    def _residuals(self, parameters: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return (self.predict(parameters) - self.y.ravel()) * self._weight

    def _assessment(self, costs: Floats) -> Assessment:
        status = np.where(np.isfinite(costs), Status.OK, Status.UNDEFINED)
        return Assessment(costs, status, len(costs) * self._call_work)

    @cached_property
    def _weight(self) -> Floats:
        return 1 / self.data.sd

    @cached_property
    def _measured(self) -> Floats:
        return self.y.ravel() * self._weight

    @cached_property
    def _variation(self) -> float:
        """The data's sum of squares about their mean, or what rounding alone would give."""
        return max(_square((self.y.ravel() - self.y.mean()) * self._weight), 1e6 * self.exact_cost)

    @cached_property
    def _noise(self) -> float:
        """The size of residual from which softening sets in."""
        return float(0.1 * np.sqrt(np.mean(self._measured**2))) or 1.0

    @property
    def _call_work(self) -> float:
        return 2e-5 + 2e-8 * self.y.size


def _square(values: Floats) -> float:
    with np.errstate(all="ignore"):
        total = float(values @ values)
    return total if np.isfinite(total) else np.inf
