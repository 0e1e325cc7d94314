"""The verdicts on a fit and on its parameters, which terminals, reports and notebooks all show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skerry.console.wording import count
from skerry.runs.findings import BETTER, LEVEL, POOR, Appraisal, Better

Level = Literal["good", "doubtful", "bad"]
LISTED = 8

_NOISE = {
    "stated": "from the stated sd",
    "inflated": "with the sd multiplied by {:.3g}, to match the poor fit",
    "residuals": "with noise estimated from the residuals",
    "constant": "with an sd of {:.3g}, estimated from the residuals",
    "likelihood": "from the likelihood",
}


@dataclass(frozen=True)
class Claim:
    level: Level
    claim: str
    details: tuple[str, ...] = ()


def better_point(better: Better) -> Claim:
    gain = f"{better.found_by} found a cost of {better.cost:.7g}"
    return Claim("bad", "A better fit exists", (gain, f"fit again, --start-from {BETTER}"))


def fit_point(found: Appraisal) -> Claim:
    goodness, details = found.goodness, (quality(found),)
    parts = (f"fitted poorly: {some(found.poorly_fitted)}",) if found.poorly_fitted else ()
    if goodness.poor:
        return Claim("bad", "The fit is poor", details + parts)
    if parts:
        return Claim("bad", "Part of the data is fitted poorly", parts + details)
    if goodness.dof <= 0:
        why = "no measurement is left over once the parameters are fitted"
        return Claim("doubtful", "The fit cannot be tested", (why,))
    if goodness.p_value is None:
        why = "the noise is not known beforehand, so only a pattern in the residuals counts"
        return Claim("good", "No sign of a poor fit", (*details, why))
    if goodness.p_value < 1 - LEVEL:
        return Claim("doubtful", "The residuals are larger than the stated noise suggests", details)
    return Claim("good", "The fit is within the stated noise", details)


def parameters_point(found: Appraisal, on_bound: int = 0) -> Claim:
    kinds = Counter(each.verdict for each in found.parameters.values())
    tallies = {
        "ambiguous": kinds["ambiguous"],
        "undetermined": kinds["weak"] + kinds["redundant"],
        "limited on one side": kinds["one-sided"],
        "on a bound": on_bound,
        "pruned": kinds["pruned"],
    }
    counted = ", ".join(f"{number:,} {what}" for what, number in tallies.items() if number)
    details = tuple(filter(None, (counted, found.omitted or f"intervals: {basis(found)}")))
    if found.omitted:
        return Claim("doubtful", "The parameters have no intervals", details)
    if not found.at_minimum:
        return Claim("doubtful", "The parameters are not yet at an optimum", details)
    total, known = kinds.total() - kinds["pruned"], kinds["determined"]
    verb = "is" if 1 in (known, total) else "are"
    claim = f"{known:,} of {count(total, 'parameter')} {verb} determined"
    if others := len(found.other_optima):
        claim += f", and {count(others, 'other optimum fits', 'other optima fit')} as well"
    is_sound = known == total and not (others or on_bound or fit_point(found).level == "bad")
    return Claim("good" if is_sound else "doubtful", claim, details)


def quality(found: Appraisal) -> str:
    misfit = found.goodness
    text = f"rms residual {misfit.rms:.3g}" + " of a curve's size" * (found.noise == "residuals")
    if misfit.p_value is not None:
        p = f"= {misfit.p_value:.2g}" if misfit.p_value >= 1e-6 else "< 1e-06"
        text = f"chi2 {misfit.chi2:.5g} on {misfit.dof:,.0f} degrees of freedom (p {p})"
        if misfit.p_value < POOR:
            return f"{text}; the model, the sd or the search falls short"
    if misfit.poor:
        return f"{text}; the curves miss the data systematically, so the intervals mean little"
    return text


def basis(found: Appraisal) -> str:
    """Say what the intervals rest on."""
    if found.omitted:
        return f"none: {found.omitted}"
    pruned = any(each.verdict == "pruned" for each in found.parameters.values())
    profiled = sum(each.method == "profile" for each in found.parameters.values())
    text = _NOISE[found.noise].format(found.noise_scale)
    text += f"; {profiled:,} by profile" * bool(profiled)
    return text + "; they take the pruned orders to be truly zero" * pruned


def some(names: Sequence[str], most: int = LISTED) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
