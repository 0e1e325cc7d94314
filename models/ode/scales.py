"""Finds each state's order of magnitude, so that tolerances follow the user's units."""

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.expression import TIME
from skerry.models.ode.system import System
from skerry.models.ode.timetable import Timetable
from skerry.models.study.description import Study


def state_scales(study: Study, system: System, timetable: Timetable) -> Floats:
    """Return a size for each state. Too small costs some steps, and too large some accuracy.

    The evidence is, in turn: initial values, doses and direct measurements; the states that
    share a reaction, and so a unit; and what events and fluxes could make during the experiments.
    """
    values = timetable.slots(study.box.nominal()[None])[0]
    scale = np.full(len(system.states), np.inf)

    def learn(states: Ints, sizes: Floats) -> None:
        np.minimum.at(scale, states, np.where(sizes > 0, sizes, np.inf))

    measured = np.zeros(len(study.observables))
    np.maximum.at(measured, study.measurements.observable, np.abs(study.measurements.value))
    # The middle of wide bounds says little of an estimated amount, which may be as small as data.
    box, ceiling = study.box, 100 * measured[measured > 0].min(initial=np.inf)
    modest = np.clip(np.clip(box.nominal(), -ceiling, ceiling), box.lower, box.upper)
    both = np.abs([values, timetable.slots(modest[None])[0]])[:, timetable.event_slot]
    largest = np.zeros(len(system.index))
    np.fmax.at(largest, timetable.event_state, np.fmin(*np.where(both > 0, both, np.nan)))
    if TIME in system.index:
        largest[system.index[TIME]] = timetable.span or 1.0
    learn(np.arange(len(scale)), largest[: len(scale)])
    for observable, size in zip(study.observables, measured, strict=True):
        if isinstance(observable.formula, str) and observable.formula in system.index:
            learn(np.array([system.index[observable.formula]]), np.array([size]))

    while (unknown := np.isinf(scale)).any():
        sizes = np.full(system.fluxes, np.inf)
        np.minimum.at(sizes, system.change_flux, scale[system.change_state])
        wanted = unknown[system.change_state]
        if np.isinf(sizes[system.change_flux[wanted]]).all():
            states, amounts = system.assigned(values[timetable.regime_slots], scale)
            learn(states[unknown[states]], amounts[unknown[states]])
            sizes = system.rates(values[timetable.regime_slots], scale) * (timetable.span or 1.0)
        learn(system.change_state[wanted], sizes[system.change_flux[wanted]])
        if np.array_equal(np.isinf(scale), unknown):
            least = scale[: len(scale) - (TIME in system.index)].min()  # a time is no amount
            scale[unknown] = least if least < np.inf else 1.0
    return scale
