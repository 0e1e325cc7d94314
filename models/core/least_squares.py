"""What a local search can use of an objective that has residuals.

The cost is their sum of squares, or else a negative log-likelihood. Residuals r and their Jacobian
J are then such that J^T r is the gradient of the cost and J^T J is the Fisher information.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.objective import Assessment, Objective
from skerry.models.core.team import Team


@dataclass(frozen=True)
class Accuracy:
    """How residuals are computed.

    *Softened* residuals equal the true ones near a fit, but grow only as the logarithm of the
    ratio of simulation to measurement, so that no one point rules a start that is far off.
    *Reweighted* residuals of a likelihood give J^T J the curvature of outliers and of kinks.
    """

    tolerance: float
    softened: bool = False
    reweighted: bool = False
    looser: float = 1.0  # the tolerance of the Jacobian, over that of the residuals
    steps: float = np.inf  # within which a steady state must be reached
    longest: float = np.inf  # the steps that any other integration may take
    usual: float = 0.0  # the sd of a residual, if states are to be pulled toward their usual sizes

    @property
    def derivative_tolerance(self) -> float:
        return self.tolerance * self.looser


@dataclass(frozen=True, eq=False)
class Residuals:
    """One candidate's residuals, which mean nothing if it failed."""

    values: Floats
    cost: float  # their sum of squares, or twice the negative log-likelihood; inf on failure
    assessment: Assessment  # with the cost that is not softened

    @property
    def size(self) -> float:
        """Their sum of squares, against which a change of `cost` is judged."""
        return float(self.values @ self.values)


@dataclass(frozen=True, eq=False)
class Part:
    """Rows of the Jacobian that can be computed apart from the others."""

    rows: slice
    parameters: Ints  # the columns that can be other than zero
    is_slight: bool = False  # it needs no simulation, is no work for another worker, and is last


class LocalParameters(NamedTuple):
    """Those that act in only a few experiments."""

    blocks: tuple[Ints, ...] = ()  # each has all that act only within some set of experiments
    peers: tuple[Ints, ...] = ()  # each has those that play one part in different experiments


_NONE = LocalParameters()


@dataclass(frozen=True, eq=False)
class JacobianLayout:
    """How the Jacobian is divided and held. It depends on the problem alone."""

    stored: bool  # else it is only applied to vectors
    parts: tuple[Part, ...]
    groups: Ints  # for each parameter; those of a group have closely related effects
    other_rows: int = 0  # those of noise levels and priors
    solved: int = 0  # columns after those of the box, of parameters that are solved in closed form
    trials: int = 1  # candidates that take little longer to simulate than one
    local: LocalParameters = _NONE
    loosest: float = np.inf  # the tolerance at which its simulations can still be trusted
    is_dear: bool = False  # a candidate takes so long that large populations do not pay
    workers: int = 1  # that its parts, or the simulations of one step, can keep busy

    @property
    def measurements(self) -> int:
        return int(self.parts[-1].rows.stop) - self.other_rows


class Jacobian(Protocol):
    """One part's derivatives by its parameters, on the linear scale, at one candidate."""

    @property
    def work(self) -> float:
        """The work of making it."""

    @property
    def product_work(self) -> float: ...

    @property
    def matrix(self) -> Floats:
        """The part itself, if the layout stores it."""

    def normal(self) -> tuple[Floats, float]:
        """Return J^T J, if the layout stores J, and the operations that it took."""

    def times(self, direction: Floats) -> Floats: ...

    def transposed_times(self, weights: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class StoredJacobian:
    """The matrix itself."""

    matrix: Floats
    work: float

    @property
    def product_work(self) -> float:
        return self.matrix.size / 3e9

    def normal(self) -> tuple[Floats, float]:
        return self.matrix.T @ self.matrix, self.matrix.size * self.matrix.shape[1]

    def times(self, direction: Floats) -> Floats:
        return self.matrix @ direction

    def transposed_times(self, weights: Floats) -> Floats:
        return weights @ self.matrix


@dataclass(frozen=True, eq=False)
class BlockJacobian:
    """A matrix that is zero outside some blocks, as when experiments have their own parameters."""

    blocks: tuple[tuple[Ints, Ints, Floats], ...]  # the rows, which no two share; columns; values
    shape: tuple[int, int]
    work: float

    @property
    def product_work(self) -> float:
        return sum(1e-5 + values.size / 3e9 for _, _, values in self.blocks)

    @property
    def matrix(self) -> Floats:
        whole = np.zeros(self.shape)
        for rows, columns, values in self.blocks:
            whole[np.ix_(rows, columns)] = values
        return whole

    def normal(self) -> tuple[Floats, float]:
        total = np.zeros((self.shape[1], self.shape[1]))
        for _, columns, values in self.blocks:
            total[np.ix_(columns, columns)] += values.T @ values
        return total, sum(values.size * values.shape[1] for _, _, values in self.blocks)

    def times(self, direction: Floats) -> Floats:
        product = np.zeros(self.shape[0])
        for rows, columns, values in self.blocks:
            product[rows] = values @ direction[columns]
        return product

    def transposed_times(self, weights: Floats) -> Floats:
        total = np.zeros(self.shape[1])
        for rows, columns, values in self.blocks:
            total[columns] += weights[rows] @ values
        return total


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """J^T J, J^T r and r^T r, on the linear scale."""

    matrix: Floats  # the rows of its upper triangle, end to end
    gradient: Floats
    cost: float
    work: float

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        return NormalEquations(
            self.matrix + other.matrix,
            self.gradient + other.gradient,
            self.cost + other.cost,
            self.work + other.work,
        )


class Balances(Protocol):
    """Steady states as equations, whose unknown states a search moves along with the parameters.

    States have a row for each strain, and each of the `parts` is given its own rows.
    """

    parts: tuple[Ints, ...]
    measurements: int
    mostly_hidden: bool  # fewer than half of the states are measured

    @property
    def sample(self) -> "Balances | None":
        """Those of some of the strains, where there are very many."""

    def reached(self, x: Floats, steps: float) -> tuple[Floats, float]:
        """Return the states that the initial values lead to, NaN where none, and the work."""

    def escapes(self, x: Floats, states: Floats, steps: float) -> tuple[Bools, Floats, float]:
        """Return which strains fail, a row for each of a few that miss these states, and the work.

        A row is the gradient of the logarithm of how far that strain's path stays from them.
        """

    def around(self, x: Floats) -> Callable[[Floats], Floats]:
        """Return what changes rows of parameters so that they have the reference state of `x`."""

    def first_states(self) -> Floats: ...

    def linearise(
        self, part: int, x: Floats, states: Floats, caution: Floats, variance: float
    ) -> NormalEquations:
        """`variance` is that of a residual, against which what is usual is weighed.

        A strain's `caution` pulls all of its states toward the reference's, as the reciprocal of a
        standard deviation of their logarithms.
        """

    def follow(
        self, part: int, x: Floats, states: Floats, change: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return the states after a change of `x`, and each row's unshortened step and work."""


class LeastSquares(Objective, Protocol):
    """Every method but `share_with` is a pure function."""

    @property
    def layout(self) -> JacobianLayout: ...

    def layout_for(self, accuracy: Accuracy) -> JacobianLayout:
        """That of residuals which have the pulls on states among them."""

    @property
    def is_likelihood(self) -> bool: ...

    @property
    def exact_cost(self) -> float:
        """The cost below which a fit is perfect, to the accuracy of the simulation."""

    @property
    def plausible_cost(self) -> float:
        """The largest cost that the data's stated noise explains; inf if it is not stated."""

    @property
    def flat_costs(self) -> tuple[float, float]:
        """Between these, a fit is about as poor as a constant for each observable."""

    @property
    def kinetic_orders(self) -> Bools:
        """Which parameters are kinetic orders that may be zero."""

    @property
    def balances(self) -> Balances | None:
        """Its steady states as equations, if it is large and they are most of its data."""

    def survey(self, x: Floats, cutoff: float) -> Assessment:
        """Assess, but perhaps give up on candidates that are far slower than the rest."""

    def residuals(self, x: Floats, accuracy: Accuracy, cutoff: float = np.inf) -> Residuals:
        """A candidate whose cost, not softened, is above the cutoff may be rejected."""

    def residuals_of_each(self, x: Floats, accuracy: Accuracy, cutoff: float) -> list[Residuals]:
        """Do so for each row. The first one's assessment has the work of all."""

    def with_solved(self, x: Floats, accuracy: Accuracy) -> Floats:
        """Return a form of `x` that spares `jacobian` the closed forms, on any worker."""

    def jacobian(self, part: int, x: Floats, accuracy: Accuracy) -> Jacobian | None:
        """Return None if the candidate fails. The last result for each part is remembered."""

    def share_with(self, team: Team) -> None:
        """Divide later simulations among a team that has this objective. No result changes."""

    def estimate(self, guess: Floats, rng: np.random.Generator) -> tuple[Floats, float] | None:
        """Improve a guess cheaply from the data, if that is possible. Return the work too."""


def as_least_squares(objective: Objective) -> LeastSquares | None:
    """Return the objective if it has residuals."""
    return objective if hasattr(objective, "residuals") else None  # type: ignore[return-value]


def soften(residuals: Floats, measured: Floats) -> Floats:
    """Compare simulation and measurement after an asinh. Both arguments are in units of noise."""
    apart: Floats = np.arcsinh(measured + residuals) - np.arcsinh(measured)
    return np.hypot(1, measured) * apart


def softening_slope(residuals: Floats, measured: Floats) -> Floats:
    """Return the derivative of `soften` by each residual."""
    slopes: Floats = np.hypot(1, measured) / np.hypot(1, measured + residuals)
    return slopes


def plausible_chi2(measurements: int) -> float:
    """Return the mean of a chi-squared, plus four standard deviations."""
    return float(measurements + 4 * np.sqrt(2 * measurements))
