"""Tells whether a study is one of steady states, without loading the methods for those."""

import numpy as np

from skerry.models.core.arrays import Ints
from skerry.models.formulas.expression import TIME, names
from skerry.models.objectives.misfit import Misfit
from skerry.models.ode.solver import Effort

_FEW = 30  # parameters, up to which evolution soon finds candidates that have steady states
_DRAWS, _STRAINS, _EFFORT = 12, 4, Effort(1e-3, seeking_steps=1000, hasty=True)
MOST_PARAMETERS = 5000
"""Up to this many, J^T J is formed: steady states are too ill-conditioned to do without."""


def steady_rows(misfit: Misfit) -> Ints:
    """Return the measurements at steady states that equations alone describe.

    There are none unless they are at least a third of the data, the parameters are many, and
    random candidates often fail. A signalling cascade, say, is better served by an ordinary search.
    """
    study, data, none = misfit.study, misfit.study.measurements, np.zeros(0, np.int64)
    plain = np.array([not (e.schedules or e.doses or e.changes) for e in study.experiments])
    rows = np.flatnonzero(np.isinf(data.time) & plain[data.experiment])
    if 3 * len(rows) < len(data.time) or not _FEW < len(study.box) <= MOST_PARAMETERS:
        return none
    if study.events or not study.states or any(TIME in names(each) for each in study.formulas()):
        return none
    return rows if _often_fails(misfit, np.unique(data.experiment[rows])) else none


def _often_fails(misfit: Misfit, strains: Ints) -> bool:
    """The candidates are always the same, so this is a property of the problem."""
    box, failures = misfit.study.box, 0
    draws = box.from_unit(np.random.default_rng(0).random((_DRAWS, len(box))))
    some = strains[:: -(-len(strains) // _STRAINS)]
    for values in misfit.simulation.timetable.slots(draws):
        failures += bool(np.isnan(misfit.solver.ends(values, some, _EFFORT)[0]).any())
        if 4 * failures >= _DRAWS:
            return True
    return False
