"""Finds the parameters that belong to a few experiments, and how they are related."""

from collections import defaultdict

import numpy as np

from skerry.models.core.arrays import Ints
from skerry.models.core.least_squares import LocalParameters
from skerry.models.ode.timetable import Timetable


def local_parameters(timetable: Timetable, acting: list[Ints], count: int) -> LocalParameters:
    """`acting` has those of each course. One is *local* if it acts in at most half of them."""
    acts = np.zeros((count, len(acting)), np.bool_)
    for course, parameters in enumerate(acting):
        acts[parameters, course] = True
    local = np.flatnonzero(acts.any(axis=1) & (2 * acts.sum(axis=1) <= len(acting)))
    if not len(local):
        return LocalParameters()
    sets = np.unique(acts[local], axis=0)
    blocks = tuple(local[~acts[np.ix_(local, ~each)].any(axis=1)] for each in sets)
    roles, alike = _roles(timetable), defaultdict(list)
    for parameter in local.tolist():
        alike[frozenset(roles[parameter])].append(parameter)
    groups = (np.array(each) for each in alike.values())
    apart = tuple(each for each in groups if len(each) > 1 and acts[each].sum(axis=0).max() == 1)
    return LocalParameters(blocks, apart)


def _roles(timetable: Timetable) -> dict[int, set[int]]:
    """List the coefficients, and as negative numbers the states, that each parameter sets."""
    slots, size = timetable.slots, timetable.slots.size
    coefficient = np.indices(timetable.regime_slots.shape)[1].ravel()
    keys = np.append(coefficient, -1 - timetable.event_state) * size
    role, slot = np.divmod(
        np.unique(keys + np.append(timetable.regime_slots, timetable.event_slot)), size
    )
    owner, derivative = slots.derivatives_of(slot)
    roles = defaultdict(set)
    for parameter, each in zip(
        slots.columns[derivative].tolist(), role[owner].tolist(), strict=True
    ):
        roles[parameter].add(each)
    return roles
