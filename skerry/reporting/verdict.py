"""What a reader must know first: whether to trust the search, the fit and the parameters.

The terminal, the report and a notebook all show these points.
"""

from skerry.analysis.judgement import Claim, better_point, fit_point, parameters_point
from skerry.console.wording import count, duration
from skerry.runs.findings import Appraisal, Better
from skerry.runs.record import Record

CUT_SHORT = {
    "waiting": "The search has not begun",
    "running": "The search is still running",
    "killed": "The search was killed",
    "interrupted": "The search was interrupted",
    "failed": "The search failed",
}
_ENDS = {
    "converged": ("The search converged", "the search has stopped improving"),
    "target": ("The search reached its target", "the target cost was reached"),
    "stall": ("The search stopped gaining", "no gain for stall_epochs"),
}
_LIMIT = "The search stopped at a limit", "a limit was reached; a longer search may do better"


def verdict(record: Record, found: Appraisal | None, better: Better | None) -> list[Claim]:
    search = _search(record, found, better)
    if not record.parameters:
        return [search, Claim("bad", "There are no parameters yet")]
    if not record.epochs:
        why = "so these may be no more than start values"
        return [search, Claim("bad", "No epoch finished", (why,))]
    if not found:
        return [search]
    return [search, fit_point(found), parameters_point(found, len(record.on_bound))]


def ending(reason: str) -> tuple[str, str]:
    """Return a claim and an explanation for a stop reason, which may join several with "+"."""
    if reason in CUT_SHORT:
        return CUT_SHORT[reason], "this is the best so far"
    return next((_ENDS[each] for each in reason.split("+") if each in _ENDS), _LIMIT)


def is_unconfirmed(record: Record) -> bool:
    """Tell whether islands searched on their own, and no second one reached the cost."""
    return record.agreeing_islands is not None and record.agreeing_islands < 2


def _search(record: Record, found: Appraisal | None, better: Better | None) -> Claim:
    reason, agreeing = record.stop_reason, record.agreeing_islands
    details = [
        f"{count(record.epochs, 'epoch')}, {count(record.evaluations, 'evaluation')}, "
        f"{duration(record.seconds)}"
    ]
    if agreeing is not None:
        details.append(f"{agreeing:,} of {record.islands:,} islands reached this cost on their own")
    if better:
        return better_point(better)
    claim, why = ending(reason)
    if reason in CUT_SHORT:
        advice = why if reason in ("running", "waiting") else "to go on, run `skerry resume`"
        return Claim("doubtful", claim, (*details, advice))
    if (claim, why) == _LIMIT:
        return Claim(
            "doubtful", claim, (*details, f"it met {reason}; a longer search may do better")
        )
    if is_unconfirmed(record) or (found and not found.at_minimum) or not record.epochs:
        return Claim("doubtful", f"{claim}, but a better fit may exist", tuple(details))
    return Claim("good", claim, tuple(details))
