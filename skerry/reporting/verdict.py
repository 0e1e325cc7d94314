"""What a reader must know first: whether to trust the search, the fit and the parameters."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from skerry.analysis.findings import BETTER, Appraisal, Better
from skerry.analysis.wording import appraisal_facts
from skerry.record import Record
from skerry.wording import count, duration

Level = Literal["good", "doubtful", "bad"]

CUT_SHORT = {
    "waiting": "The search has not begun",
    "running": "The search is still running",
    "killed": "The search was killed",
    "interrupted": "The search was interrupted",
    "failed": "The search failed",
}
_ENDS = {
    "converged": "The search converged",
    "target": "The search reached its target",
    "stall": "The search stopped gaining",
}


@dataclass(frozen=True)
class Point:
    level: Level
    claim: str
    details: tuple[str, ...] = ()


def verdict(record: Record, found: Appraisal | None, better: Better | None) -> list[Point]:
    points = [_search(record, better)]
    if not record.parameters:
        return [*points, Point("bad", "There are no parameters yet")]
    if found:
        quality, *others = (text for _, text in appraisal_facts(found))
        if found.goodness.poor:
            points.append(Point("bad", "The fit is poor", (quality,)))
        elif found.goodness.dof <= 0:
            why = "no measurement is left over once the parameters are fitted"
            points.append(Point("doubtful", "The fit cannot be tested", (why,)))
        elif found.goodness.p_value is not None:
            points.append(Point("good", "The fit is within the stated noise", (quality,)))
        else:
            why = "the noise is not known beforehand, so only a pattern in the residuals counts"
            points.append(Point("good", "No sign of a poor fit", (quality, why)))
        points.append(_parameters(record, found, f"intervals: {others[0]}"))
    return points


def _search(record: Record, better: Better | None) -> Point:
    reason, agreeing = record.stop_reason, record.agreeing_islands
    details = [
        f"{count(record.epochs, 'epoch')}, {count(record.evaluations, 'evaluation')}, "
        f"{duration(record.seconds)}"
    ]
    if agreeing is not None:
        details.append(f"{agreeing:,} of {record.islands:,} islands reached this cost on their own")
    if better:
        gain = f"{better.found_by} found a cost of {better.cost:.7g}"
        return Point("bad", "A better fit exists", (gain, f"fit again, --start-from {BETTER}"))
    if reason in CUT_SHORT:
        advice = "" if reason in ("running", "waiting") else "to go on, run `skerry resume`"
        return Point(
            "doubtful", CUT_SHORT[reason], (*details, advice or "this is how far it has come")
        )
    ends = [_ENDS[each] for each in reason.split("+") if each in _ENDS]
    if not ends:
        advice = f"it met {reason}; a longer search may do better"
        return Point("doubtful", "The search stopped at a limit", (*details, advice))
    if agreeing is not None and agreeing < 2 and "target" not in reason:
        return Point("doubtful", f"{ends[0]}, but a better fit may exist", tuple(details))
    return Point("good", ends[0], tuple(details))


def _parameters(record: Record, found: Appraisal, basis: str) -> Point:
    kinds = Counter(each.verdict for each in found.parameters.values())
    total, known = kinds.total() - kinds["pruned"], kinds["determined"]

    def details() -> Iterator[str]:
        tallies = {
            "undetermined": kinds["weak"] + kinds["redundant"],
            "limited on one side": kinds["one-sided"],
            "on a bound": len(record.on_bound),
            "pruned": kinds["pruned"],
        }
        if any(tallies.values()):
            yield ", ".join(f"{number:,} {what}" for what, number in tallies.items() if number)
        yield found.omitted or basis

    if found.omitted:
        return Point("doubtful", "The parameters have no intervals", tuple(details()))
    verb = "is" if 1 in (known, total) else "are"
    claim = f"{known:,} of {count(total, 'parameter')} {verb} determined"
    is_sound = found.at_minimum and not (found.goodness.poor or record.on_bound)
    return Point("good" if known == total and is_sound else "doubtful", claim, tuple(details()))
