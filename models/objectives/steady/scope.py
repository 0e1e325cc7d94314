"""Tells whether a study is one of steady states, without loading the methods for those."""

import numpy as np

from skerry.models.core.arrays import Ints
from skerry.models.formulas.expression import TIME, names
from skerry.models.study.description import Study

_FEW = 30  # parameters, up to which a fair share of random candidates have steady states
MOST_PARAMETERS = 5000
"""Up to this many, J^T J is formed: steady states are too ill-conditioned to do without."""


def steady_rows(study: Study) -> Ints:
    """Return the measurements at steady states that equations alone describe.

    There are none unless they are at least a third of the data, and the parameters are many.
    """
    data, none = study.measurements, np.zeros(0, np.int64)
    plain = np.array([not (e.schedules or e.doses or e.changes) for e in study.experiments])
    rows = np.flatnonzero(np.isinf(data.time) & plain[data.experiment])
    if 3 * len(rows) < len(data.time) or not _FEW < len(study.box) <= MOST_PARAMETERS:
        return none
    timed = any(TIME in names(formula) for formula in study.formulas())
    return none if timed or study.events or not study.states else rows
