"""Estimates parameters from the data's slopes, with no integration.

Between two measurements, a state's change must equal the integral of its fluxes, and the fluxes
are power laws of values that were measured. That is a sparse regression, which cannot blow up
and is nearly linear in the logarithms. It is biased by noise and by coarse sampling, so its
answer is only a place to start.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.gma.system import PowerLawSystem
from skerry.models.objectives.misfit import Misfit
from skerry.models.objectives.sparse_fit import Model, sparse_fit
from skerry.models.ode.solver import Effort
from skerry.models.ode.sparse import starts, sums
from skerry.models.sensitivity.partials import Nodes, Partials

_PULL = 2.5  # toward the guess: the reciprocal of a standard deviation, in the unit cube
_CAUTIOUS_PULL = 60.0
_FLUX_ERROR = 0.1  # of a flux taken at the middle of an interval, relative
_KNEE = 3.0  # a residual beyond this counts logarithmically
_RELAXATIONS = 7  # of an unmeasured state, in the span of the experiments
_ENTRIES = 4_000_000  # of the Jacobian; denser data are thinned


@dataclass(frozen=True, eq=False)
class _Intervals:
    """Arrays are (states, intervals) or (intervals,)."""

    middle: Floats
    change: Floats
    noise: Floats  # of the change
    length: Floats
    segment: Ints


class SlopeRegression:
    """Fits the parameters of the fluxes to the intervals of all experiments."""

    def __init__(self, misfit: Misfit) -> None:
        self._box, self._timetable = misfit.study.box, misfit.simulation.timetable
        timetable, self._assess, system = self._timetable, misfit.assess, misfit.simulation.system
        assert isinstance(system, PowerLawSystem)
        self._system, segments = system, np.arange(len(timetable.segments))
        slopes, _ = system.slopes(timetable.varied_coefficients, misfit.simulation.scale)
        self._partials = partials = Partials(slopes, misfit.simulation, segments, len(self._box))
        self._tabulate = partials.tabulator()
        changes, terms = (system.change_state, system.change_flux), len(system.term_flux)
        self._net = csr_array((system.change_weight, changes), (len(system.states), system.fluxes))
        self._gross = abs(self._net)
        self._by_flux = csr_array(
            (np.ones(terms), np.arange(terms), system.term_start), (system.fluxes, terms)
        )
        thinning = 1 + len(timetable.row_time) * len(partials.f_state) // _ENTRIES
        self._data = _intervals(misfit, thinning)
        self._varies, count = len(timetable.regime_slots) > 1, len(self._data.length)
        curves, none = self._data.middle.T[:, :, None].copy(), np.zeros(count)
        self._nodes = Nodes(
            curves,
            np.zeros((count, 0)),
            np.arange(count),
            none,
            self._data.segment,
            none.astype(np.int64),
            none,
        )
        self.possible = bool(
            count and len(partials.f_state) and (misfit.simulation.readout.output >= 0).any()
        )
        self._parameter = partials.f_parameter
        self._pattern = (
            (partials.f_state[:, None] * count + np.arange(count)).ravel(),
            starts(self._parameter, len(self._box)) * count,
        )

    def estimate(self, guess: Floats, orders: Bools) -> tuple[Floats, float]:
        """Return parameters, near the guess where the slopes say nothing, and the work spent.

        Regulation that is estimated badly can make a model unstable. If the first estimate cannot
        be simulated, a second holds the kinetic `orders` near the guess, or near zero if they
        may have either sign, and leaves the fit to the rate constants.
        """
        x, work = self._fit(guess, np.full(len(guess), _PULL))
        trial = self._assess(x[None], Effort(1e-3))
        if trial.status[0] and orders.any():
            tame = np.where(orders & (self._box.lower < 0) & (self._box.upper > 0), 0.0, guess)
            x, more = self._fit(tame, np.where(orders, _CAUTIOUS_PULL, _PULL))
            work += more
        return x, work + trial.work

    def _fit(self, guess: Floats, pull: Floats) -> tuple[Floats, float]:
        prior = self._box.to_unit(guess)
        unit, steps = sparse_fit(self._model, prior, pull, None, 3e-4)
        return self._box.from_unit(unit), steps * (1e-3 + 6e-8 * len(self._pattern[0]))

    def _model(self, unit: Floats) -> Model:
        """The weights follow the fluxes but are not differentiated, since larger fluxes would
        otherwise excuse any misfit."""
        gross = self._flows(unit)[1] * self._data.length
        weights = 1 / np.hypot(self._data.noise, _FLUX_ERROR * gross)

        def residuals(point: Floats) -> Floats:
            gap = self._flows(point)[0] * self._data.length - self._data.change
            return _KNEE * np.arcsinh(gap * weights / _KNEE)

        return residuals, lambda at: self._jacobian(at, weights / np.cosh(residuals(at) / _KNEE))

    def _flows(self, unit: Floats) -> tuple[Floats, Floats]:
        """Return each state's net and gross flow in each interval."""
        values = self._timetable.slots(self._box.from_unit(unit)[None])[0]
        timetable, system = self._timetable, self._system
        regimes = timetable.segment_regime[self._data.segment[: None if self._varies else 1]]
        constants, orders = np.split(values[timetable.regime_slots.T][:, regimes], [system.fluxes])
        logs = np.log(self._data.middle)[system.term_state]
        rates = constants * np.exp(self._by_flux @ (orders * logs))
        return self._net @ rates, self._gross @ np.abs(rates)

    def _jacobian(self, unit: Floats, weights: Floats) -> csc_array:
        x, slots, data = self._box.from_unit(unit), self._timetable.slots, self._data
        coefficients = self._partials.coefficients(slots(x[None])[0], slots.derivatives(x))
        f = self._tabulate(coefficients, self._nodes)[1][: len(data.length)].T.copy()
        f *= (weights * data.length)[self._partials.f_state]
        f *= self._box.slope(x)[self._parameter, None]
        return csc_array((np.nan_to_num(f).ravel(), *self._pattern), (weights.size, len(x)))


def _intervals(misfit: Misfit, thinning: int) -> _Intervals:
    simulation, timetable = misfit.simulation, misfit.simulation.timetable
    amounts = timetable.slots(misfit.study.box.nominal()[None])[0][timetable.event_slot]
    level, noise = _levels(misfit)
    event_time = timetable.segment_from[timetable.event_segment]
    span, given = timetable.span or 1.0, (timetable.event_adds == 0) & (amounts > 0)
    count = np.bincount(timetable.event_state[given], minlength=level.shape[1])
    logs = sums(timetable.event_state[given], np.log(amounts[given]), len(count))
    typical = np.where(count, np.exp(logs / np.maximum(count, 1)), simulation.scale)
    parts = []
    for experiment in timetable.experiments:
        rows = slice(*timetable.row_start[experiment : experiment + 2])
        first, last = timetable.segment_start[experiment : experiment + 2]
        first += misfit.study.experiments[experiment].steady_state is not None
        own = (timetable.event_segment >= first) & (timetable.event_segment < last)
        sets = own & (timetable.event_adds == 0)
        initial = np.full(level.shape[1], np.nan)
        opening = sets & (timetable.event_segment == first)
        initial[timetable.event_state[opening]] = amounts[opening]
        time = np.append(0.0, timetable.row_time[rows][::thinning])
        y, sd = np.vstack([initial, level[rows][::thinning]]), noise[rows][::thinning]
        for ramp in range(len(misfit.study.states), len(initial)):
            knots = sets & (timetable.event_state == ramp)
            y[:, ramp] = np.interp(time, event_time[knots], amounts[knots])
        hidden = np.isnan(y[1:]).all(axis=0)
        y = _filled(time, y, simulation.scale)
        # An unmeasured state is taken to relax to what is typical of it, at about this pace.
        left = np.exp(-_RELAXATIONS * time / span)[:, None]
        y = np.where(hidden, y**left * typical ** (1 - left), y)
        # At a steady state, the fluxes must balance for as long as any experiment lasts.
        steady = np.isinf(time[1:])
        before = np.where(steady[:, None], y[1:], y[:-1])
        length = np.where(steady, 10 * span, np.diff(time))
        middle, change = np.sqrt(before * y[1:]), y[1:] - before
        loose = middle * (3 * length / span)[:, None]
        spread = np.where(np.isnan(sd), loose, np.hypot(1.4 * sd, 0.2 * change))
        doses = np.sort(event_time[own & ~sets])
        undosed = doses.searchsorted(time[1:], "right") == doses.searchsorted(time[:-1], "right")
        undosed[0] &= not (doses == 0).any()
        keep = (undosed | steady) & (length > 0)
        centre = (time[1:] + time[:-1]) / 2
        segment = first + timetable.segment_from[first:last].searchsorted(centre, "right") - 1
        parts.append([part[keep] for part in (middle, change, spread, length, segment)])
    return _Intervals(*(np.concatenate(part).T.copy() for part in zip(*parts, strict=True)))


def _levels(misfit: Misfit) -> tuple[Floats, Floats]:
    """Return the mean and the noise of each state at each output time; NaN if not measured."""
    data, simulation = misfit.study.measurements, misfit.simulation
    readout, shape = simulation.readout, (len(simulation.timetable.row_time), len(simulation.scale))
    bare = readout.output >= 0
    state = readout.watch[readout.output[bare] % max(len(readout.watch), 1)]
    cell = readout.row[bare] * shape[1] + state
    sd = np.where(misfit.log_base > 0, misfit.log_base * data.value, 1.0) * data.sd
    sd = sd if data.sd_given else 0.05 * sd
    counts = np.bincount(cell, minlength=shape[0] * shape[1])
    means = [np.bincount(cell, part[bare], len(counts)) for part in (data.value, sd)]
    level, noise = (
        np.where(counts, m / np.maximum(counts, 1), np.nan).reshape(shape) for m in means
    )
    return np.where(level > 0, level, noise / 2), noise


def _filled(time: Floats, y: Floats, scale: Floats) -> Floats:
    """Interpolate over gaps, and lift zeros, which have no logarithm."""
    for state in np.flatnonzero(np.isnan(y).any(axis=0)):
        known = y[:, state] > 0
        finite = np.minimum(time, 1e300)
        y[:, state] = (
            np.interp(finite, finite[known], y[known, state]) if known.any() else scale[state]
        )
    following = np.vstack([y[1:], scale])
    return np.where(y > 0, y, np.where(following > 0, following / 4, scale * 1e-6))
