"""What a network's stoichiometry says by itself: its conserved pools, and the fluxes it blocks."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from skerry.models.core.arrays import Bools, Floats
from skerry.models.formulas.algebra import filled, symbols
from skerry.models.ode.conservation import conserved_totals
from skerry.models.study.description import Study
from skerry.models.study.ranges import formula_ranges

_REARRANGED = 200  # totals, at most: each may take a linear programme
_KNOCKOUTS = 200  # distinct sets, likewise


def conserved_pools(study: Study) -> list[dict[str, float]]:
    """Return a basis of the sums of states that no flux changes, without minus signs if it can."""
    place = {name: index for index, name in enumerate(study.states)}
    changes = ({place[s]: n for s, n in flux.stoichiometry.items()} for flux in study.fluxes)
    totals = [each for each in conserved_totals(len(place), changes).values() if len(each) > 1]
    if len(totals) <= _REARRANGED and any(min(each.values()) < 0 for each in totals):
        basis = np.array([[each.get(s, 0.0) for s in place.values()] for each in totals])
        totals = [{int(s): row[s] for s in np.flatnonzero(row)} for row in _moieties(basis)]
    return [
        {study.states[s]: float(each[s] / min(map(abs, each.values()))) for s in sorted(each)}
        for each in sorted(totals, key=min)
    ]


def _moieties(basis: Floats) -> list[Floats]:
    """Prefer, for each state, the least total that holds it and has no negative weight."""
    found, members = list[Floats](), basis[:, basis.any(axis=0)].T

    def keep(total: Floats) -> None:
        if np.linalg.matrix_rank([*found, total], rtol=1e-7) > len(found):
            found.append(np.where(abs(total) > 1e-7 * abs(total).max(), total, 0.0))

    for total in basis[basis.min(axis=1) >= 0]:
        keep(total)
    for state in np.flatnonzero(basis.any(axis=0)):
        if len(found) < len(basis) and not any(total[state] for total in found):
            limits = -members, np.zeros(len(members)), basis[None, :, state], [1]
            if (least := linprog(members.sum(axis=0), *limits, bounds=(None, None))).success:
                keep(least.x @ basis)
    for total in basis:
        keep(total)
    return found


def blocked_fluxes(study: Study) -> Iterator[tuple[list[str], list[str]]]:
    """Yield fluxes that are 0 at every steady state, with the experiments in which they are.

    Those of the whole network come first, with no experiments. Only experiments that seek a steady
    state count, and only fluxes that run one way: the others may simply be at equilibrium.
    """
    steady = [study.experiments[place] for place in study.resting()]
    if not steady or not study.fluxes or study.events:
        return
    names = np.array([flux.name for flux in study.fluxes])
    place = {name: index for index, name in enumerate(study.states)}
    changes, users = sparse.lil_array((len(place), len(names))), defaultdict(list)
    for index, flux in enumerate(study.fluxes):
        for state, change in flux.stoichiometry.items():
            changes[place[state], index] = change
        for name in symbols(flux.rate):
            users[name].append(index)
    one_way = np.array([low >= 0 for low, _ in formula_ranges(study, names.tolist())])
    always = _blocked(changes, one_way, np.ones(len(names), bool))
    if always.any():
        yield names[always].tolist(), []
    knockouts = defaultdict(list)
    for experiment in steady:
        zeros = {name: value for name, value in experiment.values.items() if value == 0.0}
        touched = {index for name in zeros for index in users[name]}
        if off := [i for i in sorted(touched) if filled(study.fluxes[i].rate, zeros) == 0.0]:
            knockouts[tuple(off)].append(experiment.name)
    for stopped, experiments in list(knockouts.items())[:_KNOCKOUTS]:
        running = ~np.isin(np.arange(len(names)), stopped)
        if (more := _blocked(changes, one_way, running) & ~always).any():
            yield names[more].tolist(), experiments


def _blocked(changes: sparse.lil_array, one_way: Bools, running: Bools) -> Bools:
    """Steady fluxes form a cone, so all that can be positive can be at least 1 together.

    Each flux is written as a part from 0 to 1, whose sum is maximised, plus the rest.
    """
    counted = one_way & running
    low = np.concatenate([np.zeros(len(counted)), np.where(running & ~one_way, -np.inf, 0)])
    high = np.concatenate([counted, np.where(running, np.inf, 0)])
    found = linprog(
        np.repeat([-1, 0], len(counted)),
        A_eq=sparse.hstack([changes, changes]),
        b_eq=np.zeros(changes.shape[0]),
        bounds=np.column_stack([low, high]),
    )
    return counted & (found.x[: len(counted)] < 0.5 if found.success else False)
