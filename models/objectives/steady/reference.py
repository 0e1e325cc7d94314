"""Finds parameters that hold the reference strain at its measured steady state.

Nearly every random candidate of a large network has no steady state. So balanced fluxes are fitted
to the reference's measurements first, and the stoichiometry supplies those that were not measured.
The rate laws are then made to give those fluxes, with kinetic orders of a kind that is usually
stable: fast back fluxes, and products that inhibit nearly as much as substrates drive. Where a
mode would still grow, or decay only just, the orders are moved until it is well damped.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.least_squares import soften, softening_slope
from skerry.models.formulas.expression import substitute
from skerry.models.objectives.sparse_fit import sparse_fit
from skerry.models.objectives.steady.modes import least_damped
from skerry.models.objectives.steady.strains import Strains

# Reciprocals of standard deviations. The first two are of logarithms, the others in the unit cube.
_FLUX_PULL, _BACK_PULL, _CONSTANT_PULL, _ORDER_PULL = 0.3, 2.0, 1.0, 30.0
_RATE_WEIGHT = 1e3
_ITERATIONS = 60
_MARGIN, _LONGEST = 0.1, 0.05  # from the edge of stability, and of a step there, in the unit cube
_DAMPINGS = 12
_BLOCKED = 1e-12  # of its guess: a flux that balancing drives below this can only be zero


@dataclass(frozen=True)
class Kinetics:
    """What is taken as typical."""

    substrate: float  # kinetic order
    product: float
    regulator: float  # in size, where the bounds give its sign
    back: float  # the least flux against a reaction's direction, over that along it

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Kinetics":
        substrate, share, regulator, back = rng.uniform([0.8, 0.7, 0, 0.5], [1.3, 1, 0.3, 0.85])
        return cls(substrate, -share * substrate, regulator, back)


class ReferenceState:
    def __init__(self, strains: Strains) -> None:
        self._strains, self._study = strains, strains.misfit.study
        self._box, self._states = self._study.box, strains.usual_states

    def estimate(self, guess: Floats, kinetics: Kinetics) -> tuple[Floats, float]:
        """Return parameters, near the guess where nothing else speaks, and the work spent."""
        box, (orders, role) = self._box, self.orders
        regulator = kinetics.regulator * np.sign(np.sign(box.lower) + np.sign(box.upper))[orders]
        product = np.where(box.lower[orders] < 0, kinetics.product, regulator)
        x = guess.copy()
        x[orders] = np.select([role < 0, role > 0], [kinetics.substrate, product], regulator)
        x = np.clip(x, box.lower, box.upper)
        with np.errstate(all="ignore"):
            rates, iterations = self._fluxes(x, kinetics.back)
        work = iterations * (5e-4 + 1e-10 * len(rates) ** 3)
        for _ in range(_DAMPINGS):
            x, spent = self._giving(x, rates)
            work += spent + 5e-3 + 1.5e-9 * len(self._states) ** 3
            if (damped := self._damped(x)) is None:
                break
            balanced, x = x, damped
        else:
            x = balanced
        return x, work

    def _damped(self, x: Floats) -> Floats | None:
        """Take a step away from the edge of stability, unless that is far enough."""
        with np.errstate(all="ignore"):
            beyond, rows = least_damped(self._strains, x, self._states)
        if not (beyond > -0.7 * _MARGIN).any() or not np.isfinite(rows).all():
            return None
        unit, near = self._box.to_unit(x), beyond > -_MARGIN
        rows = (rows * np.where(rows > 0, unit > 0, unit < 1))[near]
        move = (
            np.linalg.solve(rows @ rows.T + 0.2 * np.eye(len(rows)), beyond[near] + _MARGIN) @ rows
        )
        return self._box.from_unit(unit - move / max(1.0, np.abs(move).max() / _LONGEST))

    def _giving(self, x: Floats, rates: Floats) -> tuple[Floats, float]:
        """Change the parameters, and the orders least, so that the reference has these rates."""
        strains, box, states = self._strains, self._box, self._states
        wanted = np.flatnonzero(np.abs(rates) > 0)

        def misses(unit: Floats) -> Floats:
            own = strains.rates(box.from_unit(unit)[None], states)[0]
            return np.asarray(_RATE_WEIGHT * np.log(own[wanted] / rates[wanted]))

        def jacobian(unit: Floats) -> csr_array:
            there = box.from_unit(unit)
            own = strains.of_reference(there, states)
            rows = diags_array(_RATE_WEIGHT / own.values[wanted]) @ own.by_parameters[wanted]
            return rows @ diags_array(box.slope(there))

        pull = np.full(len(x), _CONSTANT_PULL)
        pull[self.orders[0]] = _ORDER_PULL
        unit, steps = sparse_fit(lambda _: (misses, jacobian), box.to_unit(x), pull, 1.0, 1e-3)
        return box.from_unit(unit), steps * (1e-3 + 2e-6 * len(x))

    @cached_property
    def orders(self) -> tuple[Ints, Floats]:
        """The parameters that are kinetic orders, and the sign of the flux's effect on the base."""
        study, strains = self._study, self._strains
        values = study.experiments[strains.experiments[strains.reference]].values
        place, states = {name: n for n, name in enumerate(self._box.names)}, set(study.states)
        roles = {
            place[name]: np.sign(flux.stoichiometry.get(str(base), 0.0))
            for flux in study.fluxes
            for base, order in flux.factors
            if base in states and (name := substitute(order, values.__getitem__)) in place
            if isinstance(name, str)
        }
        return np.array(list(roles), np.int64), np.array(list(roles.values()))

    def _fluxes(self, x: Floats, back: float) -> tuple[Floats, int]:
        """Fit balanced fluxes, each with the sign that it has at `x`; NaN where it is blocked."""
        strains = self._strains
        guess = strains.rates(x[None], self._states)[0]
        guess = np.nan_to_num(guess, posinf=0.0, neginf=0.0)
        rates = _balanced(strains.stoichiometry, guess)
        runs = np.abs(rates) > _BLOCKED * np.abs(guess)
        rates, damping, iteration = np.where(runs, rates, 0.0), 1.0, 0
        residuals, jacobian = self._flux_residuals(x, rates, guess, runs, back)
        for iteration in range(_ITERATIONS):  # noqa: B007
            # A relative change of the fluxes keeps them balanced if it is in this null space.
            balances = _unit_rows(strains.stoichiometry[:, runs] * rates[runs])
            normal = (jacobian.T @ jacobian).toarray() + damping * np.eye(jacobian.shape[1])
            free = np.linalg.solve(normal, np.column_stack([residuals @ jacobian, balances.T]))
            step = free[:, 1:] @ _solved(balances @ free[:, 1:], balances @ free[:, 0]) - free[:, 0]
            trial = rates.copy()
            trial[runs] *= 1 + step / max(1.0, -step.min(initial=0.0) / 0.8)
            after = self._flux_residuals(x, trial, guess, runs, back)
            gain = residuals @ residuals - after[0] @ after[0]
            damping *= 0.3 if gain > 0 else 8.0
            if gain > 0:
                rates, (residuals, jacobian) = trial, after
            if abs(gain) < 1e-3 * (residuals @ residuals + 1) and damping < 1:
                break
        return np.where(runs, _balanced(strains.stoichiometry, rates), np.nan), iteration + 10

    def _flux_residuals(
        self, x: Floats, rates: Floats, guess: Floats, runs: Bools, back: float
    ) -> tuple[Floats, csr_array]:
        """Return the residuals, and their slopes by the logarithms of the fluxes that run."""
        strains, misfit = self._strains, self._strains.misfit
        rows, observed = strains.rows[strains.reference], strains.observables(strains.reference)
        own = strains.of_reference(x, self._states, rates)
        misses, signal = misfit.differences(own.values[observed], rows), misfit.signal[rows]
        slopes = misfit.difference_slopes(own.values[observed], rows) * softening_slope(
            misses, signal
        )
        slopes, misses = (
            np.where(np.isfinite(misses), a, 0) for a in (slopes, soften(misses, signal))
        )
        along, against = self._pairs[:, runs[self._pairs].all(axis=0)]
        ratios = np.log(np.abs(rates[along] / rates[against]))
        excess, unit = np.maximum(np.abs(ratios) + np.log(back), 0.0), eye_array(len(rates)).tocsr()
        residuals = misses, _FLUX_PULL * np.log(rates[runs] / guess[runs]), _BACK_PULL * excess
        jacobian = (
            diags_array(slopes) @ own.by_rates[observed] @ diags_array(rates),
            _FLUX_PULL * unit[runs],
            diags_array(_BACK_PULL * np.sign(ratios) * (excess > 0))
            @ (unit[along] - unit[against]),
        )
        return np.concatenate(residuals), vstack(jacobian, "csr")[:, runs]

    @cached_property
    def _pairs(self) -> Ints:
        """Fluxes that are each other's reverse."""
        changes = [flux.stoichiometry.items() for flux in self._study.fluxes]
        place = {frozenset(change): n for n, change in enumerate(changes)}
        reverse = (place.get(frozenset((s, -w) for s, w in change), -1) for change in changes)
        return np.array([(a, b) for a, b in enumerate(reverse) if a < b], np.int64).reshape(-1, 2).T


def _balanced(stoichiometry: Floats, rates: Floats) -> Floats:
    """Return the balanced fluxes that are nearest in relative entropy, by Newton's method."""
    first = np.abs(rates)
    for _ in range(_ITERATIONS):
        root = np.sqrt(np.abs(rates))
        rows = _unit_rows(stoichiometry * (np.sign(rates) * root))
        step = -np.nan_to_num(_solved(rows @ rows.T, rows @ root) @ rows / root)
        rates = rates * np.exp(step / max(1.0, step.max(), -step.min() / 4))
        rates[np.abs(rates) < _BLOCKED * first] = 0.0
        if np.abs(step).max() < 1e-6:
            break
    return rates


def _unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-300))


def _solved(matrix: Floats, right: Floats) -> Floats:
    """Solve with a Gram matrix, which conserved totals make singular."""
    ridge = 1e-13 * np.diag(np.diag(matrix) + 1e-30)
    return np.asarray(np.linalg.solve(matrix + ridge, right), np.float64)
