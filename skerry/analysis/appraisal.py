"""The cheap part of an analysis, which every fit does unasked."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from skerry.analysis.combinations import combinations
from skerry.analysis.covariance import Covariance, covariance, noise_kind
from skerry.analysis.goodness import Goodness
from skerry.analysis.information import Information
from skerry.analysis.intervals import estimates
from skerry.analysis.optima import UNASKED, OptimumFinder, Thoroughness, qualified
from skerry.analysis.subject import Subject
from skerry.cluster.workers.blas import one_thread
from skerry.models.core.arrays import Floats
from skerry.models.objectives.calibration import Pause
from skerry.models.objectives.whole_jacobian import ACCURACY
from skerry.models.sensitivity.writing import BUFFERED
from skerry.runs.findings import Appraisal

MOST_PARAMETERS, MOST_ENTRIES = 8_000, 600_000_000  # of a Jacobian that is held whole
Found = TypeVar("Found", bound=Appraisal)


def appraise_unasked(
    subject: Subject, has_finished: bool, candidates: Sequence[Floats] = ()
) -> Appraisal:
    """Give intervals only if they cost about as much as a step of the search.

    `candidates` are other good parameters that the search came upon.
    """
    with one_thread():
        if not has_finished:
            return without_intervals(
                subject, "the search was cut short; `skerry analyze` gives them"
            )
        if not (subject.objective.layout.stored or _excess(subject)):
            return without_intervals(
                subject, "they take a while at this size; `skerry analyze` gives them"
            )
        found, spread = appraise(subject, lambda: None)
        return with_other_fits(found, spread, candidates, UNASKED, lambda: None)


def with_other_fits(
    found: Found,
    spread: Covariance | None,
    candidates: Sequence[Floats],
    thoroughness: Thoroughness,
    pause: Pause,
) -> Found:
    """Look beyond the one optimum that `found` describes."""
    if spread is None:
        return found
    optima, outlying = OptimumFinder(spread, found, pause, thoroughness).search(candidates)
    is_beaten = any(each.cost + spread.rise < spread.subject.cost for each in optima + outlying)
    changes = {
        "parameters": qualified(found.parameters, optima, outlying),
        "other_optima": optima,
        "outlying_fits": outlying,
        "at_minimum": found.at_minimum and not is_beaten,
    }
    return found.model_copy(update=changes)


def appraise(subject: Subject, pause: Pause) -> tuple[Appraisal, Covariance | None]:
    """Describe one optimum."""
    if excess := _excess(subject):
        return without_intervals(subject, excess), None
    if (information := Information.of(subject, pause)) is None:
        return without_intervals(subject, "the model has no finite derivatives at the fit"), None
    if (spread := covariance(subject, information, pause)) is None:
        reason = "no measurement is left over to estimate the noise from; give sd or more data"
        return without_intervals(subject, reason), None
    found = estimates(spread, pause)
    is_estimated = spread.noise not in ("stated", "likelihood")
    goodness = Goodness(subject, information.rank)
    appraisal = Appraisal(
        parameters=found,
        noise=spread.noise,
        noise_scale=np.sqrt(subject.cost / spread.spare) if is_estimated else None,
        rank=information.rank,
        at_minimum=_is_at_minimum(spread),
        combinations=combinations(spread, found),
        goodness=goodness.overall(),
        poorly_fitted=goodness.poor_parts(),
    )
    return appraisal, spread


def planned_bytes(subject: Subject) -> int:
    """Estimate the memory of `appraise`: the Jacobian, and a few square matrices."""
    if _excess(subject):
        return 0
    entries, squares = len(subject.x) * len(subject.sd), 8 * 6 * len(subject.x) ** 2
    size = 8 if subject.objective.layout.stored else 4
    return size * entries + max(squares, 8 * min(entries, BUFFERED))


def _excess(subject: Subject) -> str | None:
    count = len(subject.x)
    if count <= MOST_PARAMETERS and count * len(subject.sd) <= MOST_ENTRIES:
        return None
    return (
        f"they are limited to {MOST_PARAMETERS:,} parameters, and to {MOST_ENTRIES:,} "
        "parameters times measurements"
    )


def without_intervals(subject: Subject, reason: str) -> Appraisal:
    goodness = Goodness(subject, subject.estimated)
    return Appraisal(
        parameters={},
        omitted=reason,
        noise=noise_kind(subject),
        goodness=goodness.overall(),
        poorly_fitted=goodness.poor_parts(),
    )


def _is_at_minimum(spread: Covariance) -> bool:
    """Ask whether no parameter, moved alone and within its bounds, gains what ends an interval."""
    subject, information = spread.subject, spread.information
    box, matrix, lengths = subject.box, information.jacobian, information.lengths
    residuals = subject.objective.residuals(subject.x, ACCURACY).values
    slope = (residuals.astype(matrix.dtype) @ matrix) / lengths
    move = np.clip(-slope, (box.lower - subject.x) * lengths, (box.upper - subject.x) * lengths)
    return not np.any(-move * (2 * slope + move) > 4 * spread.scale)
