"""What analyses and reports need of whatever was fitted: an ODE model, a curve or a function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box
from skerry.models.core.least_squares import LeastSquares
from skerry.models.core.objective import Status
from skerry.models.formulas.intervals import Interval
from skerry.models.ode.readout import Points
from skerry.models.study.description import Likelihood, Measurements, Study

Pause = Callable[[], None]
"""Called between pieces of long work, which it may end by raising."""


@dataclass(frozen=True)
class Score:
    """How well one set of parameters fits."""

    cost: float
    chi2: float
    log_likelihood: float
    status: Status


@dataclass(frozen=True)
class Precision:
    """The relative sizes below which a difference may be nothing but numerical error."""

    values: float
    derivatives: float


@dataclass(frozen=True, eq=False)
class SampledCurves:
    """Fitted curves at the points where they are drawn, one curve after another."""

    times: list[Floats]
    ranges: list[Interval]  # within which each stays, whatever the parameters
    predict: Callable[[Floats], Floats]
    gradients: Floats | None  # (points, parameters), at the fit


class WrittenModel(Protocol):
    """A model that is given as formulas, which can be read and evaluated between measurements."""

    study: Study

    def values_at(self, x: Floats, points: Points) -> Floats: ...


class Calibration(LeastSquares, Protocol):
    """A model with its data. Every `x` holds all parameters of the box, on the linear scale."""

    @property
    def data(self) -> Measurements: ...

    @property
    def likelihood(self) -> Likelihood | None: ...

    @property
    def experiment_names(self) -> list[str]: ...

    @property
    def observable_names(self) -> list[str]: ...

    @property
    def log_bases(self) -> Floats:
        """For each measurement, the natural log of its transform's base; 0 if it is linear."""

    @property
    def variable(self) -> tuple[str, Floats]:
        """The name of the independent variable, and its value at each measurement."""

    @property
    def scales_curves(self) -> bool:
        """Whether a curve's size stands in for an unstated sd. If not, the noise is constant."""

    @property
    def precision(self) -> Precision: ...

    @property
    def written(self) -> WrittenModel | None:
        """None if the model is a user's code."""

    @property
    def searched(self) -> LeastSquares:
        """What a search is given. Its box lacks any parameters that are solved in closed form."""

    def completed(self, x: Floats) -> Floats:
        """Return all parameters, given those of `searched`."""

    def evaluate(self, x: Floats) -> Score: ...

    def predict(self, x: Floats) -> Floats:
        """Return the model's value for each measurement; NaN where it has none."""

    def noise(self, x: Floats) -> Floats:
        """Return the sd of each measurement, on the scale of its transform."""

    def whole_jacobian(self, x: Floats, pause: Pause, threads: int = 1) -> Floats | None:
        """Return (rows, parameters), accurately enough for standard errors, or None on failure."""

    def sampled(
        self, curves: Sequence[Ints], x: Floats, pause: Pause, threads: int = 1
    ) -> SampledCurves:
        """Lay out curves for drawing. Each is given by some of its measurements."""

    def with_data(self, data: Measurements, likelihood: Likelihood | None) -> Self:
        """Return the same model with other values, or without some experiments."""

    def within(self, box: Box) -> Self:
        """Return the same calibration with other bounds."""
