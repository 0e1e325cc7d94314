"""The Gauss-Newton model of a fit in which the strains' states are unknowns too.

At any states, balanced or not, one step of Newton's method tells where the steady state would be
and how it moves with the parameters. The residuals are those that this step foretells (Bock's
generalised Gauss-Newton method). Nothing is integrated, so no strain can fail.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetri
from scipy.sparse import csr_array

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.least_squares import NormalEquations
from skerry.models.core.team import ENTRY_WORK, WORKER_WORK
from skerry.models.objectives.steady.congruence import add_products
from skerry.models.objectives.steady.escapes import Escapes
from skerry.models.objectives.steady.rebalancing import Rebalancing
from skerry.models.objectives.steady.strains import SCARCE, Linearised, Strains
from skerry.models.ode.solver import Effort

_LONGEST = 1.0  # step of a state that counts, in its logarithm
_HELD = 300.0  # how much less than other parameters an order gives way
_SAMPLE, _SAMPLE_ROWS = 64, 4  # at least: strains, and measurements for each parameter
QUICK = Effort(1e-3, seeking_steps=200, hasty=True)
_FLOPS_PER_WORK = 4e10


@dataclass(frozen=True, eq=False)
class _Strain:
    number: int
    states: Floats
    formulas: Linearised
    inverse: Floats  # of its equations' derivatives by the states' logarithms
    correction: Floats  # of those logarithms, by Newton's method


class SteadyBalances:
    """A `Balances`. States are logarithms, with a row for each strain."""

    def __init__(self, strains: Strains, orders: Bools, is_sample: bool = False) -> None:
        self._is_sample = is_sample
        self._strains, self._orders, self._usual = strains, orders, strains.usual_states
        self.paths = Escapes(strains)
        self._latest: dict[int, tuple[object, list[_Strain]]] = {}
        hidden = sum(len(strains.hidden(strain)) for strain in range(len(strains)))
        self.mostly_hidden = 2 * hidden >= len(strains) * strains.states
        self.measurements = sum(map(len, strains.rows))
        self._strain_work = each = self._work + 30 * len(orders) ** 2 / _FLOPS_PER_WORK
        least = max(each, WORKER_WORK, ENTRY_WORK * len(orders) ** 2)
        count = 2 ** int(np.log2(max(1, len(strains) * each / least)))  # so that halves are equal
        self.parts: tuple[Ints, ...] = tuple(np.array_split(np.arange(len(strains)), count))
        # Each state has one equation: its balance, or its total if it is a dependent one.
        self._totals = np.zeros((strains.states, strains.states))
        for dependent, total in strains.misfit.simulation.system.totals.items():
            if dependent < strains.states:  # and not a ramp
                self._totals[dependent, list(total)] = list(total.values())
        kept = strains.stoichiometry * ~self._totals.any(axis=1, keepdims=True)
        unused = np.zeros((strains.states, strains.first_initial - strains.fluxes))
        self._equations = csr_array(np.hstack([kept, unused, -self._totals]))
        self._sizes, self._transposed = abs(self._equations), self._equations.T.tocsr()

    @cached_property
    def sample(self) -> "SteadyBalances | None":
        strains = self._strains
        size = max(_SAMPLE, len(strains) * _SAMPLE_ROWS * len(self._orders) // self.measurements)
        if len(strains) <= 2 * size or self._is_sample:
            return None
        chosen = np.arange(size) * len(strains) // size
        chosen[chosen.searchsorted(strains.reference, "right") - 1] = strains.reference
        rows = np.concatenate([strains.rows[each] for each in chosen])
        return SteadyBalances(Strains(strains.misfit, rows), self._orders, is_sample=True)

    def reached(self, x: Floats, steps: float) -> tuple[Floats, float]:
        return self.paths.ends(x, steps)

    def escapes(self, x: Floats, states: Floats, steps: float) -> tuple[Bools, Floats, float]:
        with np.errstate(all="ignore"):
            return self.paths.gradients(x, states, steps)

    def around(self, x: Floats) -> Callable[[Floats], Floats]:
        strains, misfit = self._strains, self._strains.misfit
        values, own = (
            misfit.simulation.timetable.slots(x[None])[0],
            strains.experiments[[strains.reference]],
        )
        states = misfit.solver.ends(values, own, QUICK)[0][0, : strains.states]
        pull = np.where(self._orders, _HELD, 1.0)
        return Rebalancing(strains, x, np.where(states > 0, states, self._usual), pull)

    def first_states(self) -> Floats:
        return np.tile(np.log(self._usual), (len(self._strains), 1))

    def linearise(
        self, part: int, x: Floats, states: Floats, caution: Floats, variance: float
    ) -> NormalEquations:
        """A strain's Jacobian is W B, where B holds its formulas' sparse derivatives by the
        parameters. W has far fewer columns than that, so B^T (W^T W) B is the cheaper product."""
        matrix, gradient = np.zeros(len(x) * (len(x) + 1) // 2), np.zeros(len(x))
        cost = work = 0.0
        for strain, own in zip(self._each(part, x, states), caution.tolist(), strict=True):
            residuals, by_formulas = self._residuals(strain, own, variance)
            sparse = strain.formulas.by_parameters
            dense = by_formulas[varied := np.flatnonzero(np.diff(sparse.indptr))]
            add_products(matrix, gradient, sparse, dense @ dense.T, dense @ residuals)
            cost += float(residuals @ residuals)
            flops = len(residuals) * (len(varied) ** 2 + 3 * len(strain.states) ** 2)
            work += self._strain_work + flops / _FLOPS_PER_WORK
        return NormalEquations(matrix, gradient, cost, work)

    def _residuals(self, strain: _Strain, caution: float, variance: float) -> tuple[Floats, Floats]:
        """Return them, and their derivatives by each formula's value, with the states following.

        Unmeasured states are pulled gently toward their usual size, and all by `caution`.
        """
        strains, misfit = self._strains, self._strains.misfit
        own, number = strain.formulas, strain.number
        rows, observed = strains.rows[number], strains.observables(number)
        slopes = misfit.difference_slopes(own.values[observed], rows)
        pull = np.full(strains.states, caution**2)
        pull[strains.hidden(number)] += strains.pulls[number] ** 2
        pull = np.sqrt(variance * pull[hidden := np.flatnonzero(pull)])
        padded = strain.states[hidden] + SCARCE * self._usual[hidden]
        direct = np.zeros((len(own.values), len(rows) + len(hidden)))
        direct[observed, np.arange(len(rows))] = slopes
        direct[: strains.fluxes] = own.by_rates.T @ direct
        by_states = own.by_states.T @ direct
        by_states[hidden, len(rows) + np.arange(len(hidden))] = (
            pull * strain.states[hidden] / padded
        )
        misses = misfit.differences(own.values[observed], rows)
        residuals = np.append(misses, pull * np.log(padded / self._usual[hidden]))
        direct -= self._transposed @ (strain.inverse.T @ by_states)
        return residuals + strain.correction @ by_states, direct

    def follow(
        self, part: int, x: Floats, states: Floats, change: Floats
    ) -> tuple[Floats, Floats, Floats]:
        moved, lengths = [], []
        for strain in self._each(part, x, states):
            forced = self._equations @ (strain.formulas.by_parameters @ change)
            amounts = strain.states
            step = strain.correction - strain.inverse @ forced
            lengths.append(np.abs(step * amounts / (amounts + SCARCE * self._usual)).max())
            step = np.clip(step / max(1.0, lengths[-1] / _LONGEST), -3 * _LONGEST, 3 * _LONGEST)
            moved.append(np.maximum(np.log(amounts) + step, np.log(1e-30 * self._usual)))
        return np.array(moved), np.array(lengths), np.full(len(moved), self._work / 3)

    @property
    def _work(self) -> float:
        return 7e-4 + 4 * self._strains.states**3 / _FLOPS_PER_WORK

    def _each(self, part: int, x: Floats, states: Floats) -> list[_Strain]:
        """The last result for each part is remembered, as a step needs it twice."""
        key = x.tobytes(), states.tobytes()
        if part not in self._latest or self._latest[part][0] != key:
            self._latest.pop(part, None)  # so that memory holds one
            self._latest[part] = key, list(self._factored(self.parts[part], x, np.exp(states)))
        return self._latest[part][1]

    def _factored(self, numbers: Ints, x: Floats, amounts: Floats) -> Iterator[_Strain]:
        for number, own, formulas in zip(
            numbers.tolist(), amounts, self._strains.linearised(x, numbers, amounts), strict=True
        ):
            values = np.where(np.isfinite(formulas.values), formulas.values, 0.0)
            weight = 1 / (self._sizes @ np.abs(values) + 1e-300)
            matrix = (self._equations @ formulas.by_states).toarray() + self._totals * own
            matrix *= weight[:, None]
            matrix[np.diag_indices(len(own))] -= 1e-12  # for a state that no flux touches
            inverse = dgetri(*dgetrf(matrix)[:2], lwork=64 * len(own))[0] * weight
            errors = self._equations @ values + self._totals @ own
            yield _Strain(number, own, formulas, inverse, -inverse @ errors)
