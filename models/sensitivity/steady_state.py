"""A steady state with its eigenvalues and logarithmic gains.

The solver finds the state. The rest follows from its *reduced* matrix, by the implicit function
theorem. An experiment that switches a flux off may conserve more totals than the network does.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.core.wording import quoted
from skerry.models.formulas.algebra import symbols
from skerry.models.formulas.expression import TIME
from skerry.models.ode.conservation import conserved_totals
from skerry.models.ode.readout import Points
from skerry.models.ode.runaway import runaway
from skerry.models.ode.system import System
from skerry.models.ode.time_courses import values_at
from skerry.models.sensitivity.balances import Balances, Linearised
from skerry.models.study.description import Study

MAX_STATES, MAX_GAINS = 5_000, 100_000_000
_TOLERANCE = 1e-8
_SINGULAR = 1e13  # condition number, once rows and columns are scaled
_CANCELLED = 1e-12  # of its terms: a value this small is 0 but for rounding


@dataclass(frozen=True, eq=False)
class Steady:
    """The *outputs* are the states, the fluxes and then the observables."""

    outputs: tuple[str, ...]
    causes: tuple[str, ...]
    values: Floats
    eigenvalues: NDArray[np.complex128]  # the largest real part first
    gains: Floats  # (outputs, causes): d ln output / d ln cause, or NaN
    control: Floats  # (outputs, fluxes): likewise, by a factor in each rate
    isolated: bool
    unreached: str | None  # what happens instead, if the initial values do not lead here
    inputs: int  # how many of the causes, from the first, are inputs

    @property
    def stable(self) -> bool:
        return self.isolated and bool(np.all(self.eigenvalues.real < 0))

    @property
    def stability(self) -> str:
        """Say it in a sentence, with the eigenvalue that decides."""
        verdict = "stable" if self.stable else "unstable" if self.isolated else "not isolated"
        if not len(self.eigenvalues):
            return f"{verdict}, as nothing can move."
        first = self.eigenvalues[0]
        pair = f" +/- {abs(first.imag):.4g}i" * bool(first.imag)
        return f"{verdict}. The leading eigenvalue is {first.real:.4g}{pair}."

    def largest(self, count: int) -> dict[str, list[tuple[str, str, float]]]:
        """Return titled lists of output, cause and gain, with each cause's largest gain only."""
        sizes, found = np.nan_to_num(abs(self.gains)).round(9), {}
        rows, most = sizes.argmax(axis=0), sizes.max(axis=0)
        order = np.argsort(-most, kind="stable")
        for title, own in (
            ("Largest gains by inputs", order < self.inputs),
            ("Largest sensitivities to parameters", order >= self.inputs),
        ):
            if len(chosen := order[own & (most[order] > 0)][:count]):
                found[title] = [
                    (self.outputs[rows[c]], self.causes[c], self.gains[rows[c], c]) for c in chosen
                ]
        return found


def steady_state(study: Study, system: System, x: Floats, experiment: int) -> Steady:
    """Analyse the steady state that an experiment leads to, or else one from Newton's method."""
    states, fluxes = len(study.states), len(study.fluxes)
    rows = states + fluxes + len(study.observables)
    columns = fluxes + len(study.box) + len(study.experiments[experiment].values)
    if states > MAX_STATES or rows * columns > MAX_GAINS:
        raise InputError(
            f"{study.source}: {states:,} states and {rows * columns:,} gains are past the limits "
            f"of {MAX_STATES:,} and {MAX_GAINS:,}. `simulate --times inf` gives the state alone."
        )
    point = _Point(study, system, x, experiment)
    matrix, found, balances = point.reduced, point.found, point.balances
    values, shifts = np.concatenate([point.states, found.values]), point.shifts()
    sizes = np.concatenate([np.zeros(states), abs(found.by_state) @ abs(point.states)])
    values[abs(values) < _CANCELLED * sizes] = 0.0
    slopes = np.vstack([shifts, found.by_state @ shifts + found.by_cause])
    slopes /= np.where(values, values, np.nan)[:, None]
    gains, control = np.split(slopes, [len(balances.causes)], axis=1)
    used = (balances.used[states:] | point.started.by_cause.any(axis=0))[: len(balances.causes)]
    causes = tuple(compress(balances.causes, used))
    return Steady(
        outputs=(*study.states, *(flux.name for flux in study.fluxes), *balances.observables),
        causes=causes,
        values=values,
        eigenvalues=matrix.eigenvalues(),
        gains=gains[:, used],
        control=control,
        isolated=matrix.is_regular,
        unreached=point.unreached,
        inputs=len(set(study.inputs) & set(causes) - set(study.box.names)),
    )


class _Reduced:
    """Minus the Jacobian, with each dependent state's row set to its total."""

    def __init__(self, changes: Floats, found: Linearised, states: Floats) -> None:
        slopes, fluxes = found.by_state[: changes.shape[1]], found.values[: changes.shape[1]]
        running = changes.T[(fluxes != 0) | slopes.any(axis=1)]
        totals = conserved_totals(
            len(states), ({int(s): each[s] for s in np.flatnonzero(each)} for each in running)
        )
        self.dependent, self.totals = list(totals), np.zeros((len(totals), len(states)))
        for row, total in zip(self.totals, totals.values(), strict=True):
            row[list(total)] = list(total.values())
        self._jacobian, most = changes @ slopes, abs(states).max() or 1.0
        self._columns = np.where(states, np.maximum(abs(states), 1e-12 * most), most)
        matrix = -self._jacobian
        matrix[self.dependent] = self.totals
        largest = abs(matrix * self._columns).max(axis=1)
        self._rows = np.where(largest, largest, 1.0)[:, None]
        self._matrix = matrix * self._columns / self._rows
        self.is_regular = bool(np.linalg.cond(self._matrix, 1) < _SINGULAR)

    def solve(self, slopes: Floats, totals: Floats | float, anyhow: bool = False) -> Floats:
        """Return the states' shifts for columns of changes in their slopes and in the totals."""
        right = slopes.copy()
        right[self.dependent] = totals
        if self.is_regular:
            found = np.linalg.solve(self._matrix, right / self._rows)
        else:
            found = (
                np.linalg.lstsq(self._matrix, right / self._rows)[0] if anyhow else right * np.nan
            )
        return np.asarray(found * self._columns[:, None])

    def eigenvalues(self) -> NDArray[np.complex128]:
        free = np.setdiff1d(np.arange(len(self._matrix)), self.dependent)
        rows = self._jacobian[free]
        found = np.linalg.eigvals(rows[:, free] - rows[:, self.dependent] @ self.totals[:, free])
        return np.asarray(np.sort_complex(found)[::-1], np.complex128)


class _Point:
    """An experiment's steady state, and the model linearised there."""

    def __init__(self, study: Study, system: System, x: Floats, place: int) -> None:
        experiment, count = study.experiments[place], len(study.states)
        self.balances = Balances(study, experiment, x)
        self.changes = np.zeros((count, len(study.fluxes)))
        for column, flux in zip(self.changes.T, study.fluxes, strict=True):
            column[[system.index[s] for s in flux.stoichiometry]] = [*flux.stoichiometry.values()]
        self.started = self.balances.start(_beginning(study, system, x, place))
        self.unreached: str | None = None
        points = Points(
            study.states, np.full(count, place), np.arange(count), np.full(count, np.inf)
        )
        try:
            states = values_at(study, system, x, points, _TOLERANCE)
        except SimulationError:
            course = runaway(study, system, x, place)
            self.unreached = str(course) or "the simulation fails"
            guesses = [course.late.mean(axis=0)] if course.oscillating else []
            is_smooth = not study.events and TIME not in symbols(*study.formulas())
            roots = map(self._root, [*guesses, self.started.values] * is_smooth)
            if (root := next((each for each in roots if each is not None), None)) is None:
                raise SimulationError(
                    f"{study.source}: with these parameters, experiment {quoted(experiment.name)} "
                    f"reaches no steady state: {self.unreached}."
                ) from None
            states = root
        # A state on its way to 0 is left some way short of it, where its slopes are still finite.
        is_empty = (abs(self._step(states, False)) > 0.1 * abs(states)) | (abs(states) < 1e-250)
        self.states = np.where(is_empty, 0.0, states)
        near = self.balances.at(np.where(states, states, 1e-20 * self.started.values))
        self.reduced = _Reduced(self.changes, near, self.states)
        self.found = replace(near, values=self.balances.at(self.states, causes=False).values)

    def shifts(self) -> Floats:
        """Return the states' derivatives by the causes. A total that an event has moved is held."""
        totals, started = self.reduced.totals, self.started
        drift = abs(totals @ (self.states - started.values))
        kept = drift <= 1e-4 * (abs(totals) @ abs(started.values))
        slopes = self.changes @ self.found.by_cause[: self.changes.shape[1]]
        return self.reduced.solve(slopes, (totals * kept[:, None]) @ started.by_cause)

    def _step(self, states: Floats, to_totals: bool) -> Floats:
        found = self.balances.at(states, causes=False)
        if not np.isfinite(fluxes := found.values[: self.changes.shape[1]]).all():
            return states * np.nan
        reduced = _Reduced(self.changes, found, states)
        missing = reduced.totals @ (self.started.values - states) * to_totals
        slopes = (self.changes @ fluxes)[:, None]
        return reduced.solve(slopes, missing[:, None], anyhow=not to_totals)[:, 0]

    def _root(self, states: Floats) -> Floats | None:
        """Take damped steps of Newton's method, which keep each state's sign."""
        for _ in range(100):
            if not np.isfinite(step := self._step(states, True)).all():
                break
            ratio = np.divide(step, states, out=np.zeros(len(states)), where=states != 0)
            if abs(ratio).max() < 1e-9 and not step[states == 0].any():
                return np.asarray(states + step)
            share = 1 / max(1, abs(ratio).max())
            states = np.where(states, states * np.exp(share * ratio), share * step)
        return None


def _beginning(study: Study, system: System, x: Floats, place: int) -> Linearised | None:
    """Return the steady state from which an experiment starts, if it does."""
    own = study.experiments[place]
    for before in study.experiments:
        if before.name == own.steady_state:
            changed = list(study.experiments)
            changed[place] = replace(before, initial={**before.initial, **own.origin}, start=0.0)
            point = _Point(replace(study, experiments=tuple(changed)), system, x, place)
            if point.unreached:
                raise SimulationError(
                    f"{study.source}: experiment {quoted(own.name)} cannot start, as "
                    f"{quoted(before.name)} reaches no steady state: {point.unreached}."
                )
            return Linearised(point.states, np.empty(0), np.nan_to_num(point.shifts()))
    return None
