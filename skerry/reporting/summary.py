"""The closing words of a fit: its parameters, and how far to trust them."""

import math
from collections.abc import Iterator

from skerry.analysis.wording import Fact, appraisal_facts, page, parameter_table, verdict_facts
from skerry.console.wording import count, duration
from skerry.models.core.objective import Status
from skerry.reporting.verdict import ending, is_unconfirmed, verdict
from skerry.runs.record import RESULT, Record


def summarise(result: Record) -> str:
    found = result.uncertainty
    cost = f"{result.cost:.7g} for {count(result.measurements, 'measurement')}"
    if found and found.noise == "likelihood":
        has_priors = not math.isclose(result.cost, -result.log_likelihood, abs_tol=1e-9)
        cost += f" (negative log-likelihood{' and log-prior' * has_priors})"
    elif result.weighting:
        cost += " (weighted by the fitted noise)"
    facts = [
        ("Cost", cost),
        *(appraisal_facts(found) if found else ()),
        ("Stopped", f"{result.stop_reason} ({ending(result.stop_reason)[1]})"),
        (
            "Search",
            f"{count(result.epochs, 'epoch')}, {count(result.evaluations, 'evaluation')}, "
            f"{duration(result.seconds)}, seed {result.seed}",
        ),
    ]
    if (agreeing := result.agreeing_islands) is not None:
        reached = f"{agreeing:,} of {result.islands:,} reached this cost independently"
        facts.append(("Islands", reached + ", so a better fit may exist" * is_unconfirmed(result)))
    facts += run_facts(result)
    if result.parameters and not result.epochs:
        facts.append(("Note", "no epoch finished, so these may be no more than start values"))
    if not (result.sd_given or result.weighting or (found and found.noise == "constant")):
        scaled = "curves without sd were scaled by their root mean square, or by 1 on a log scale"
        facts.append(("Note", scaled))
    facts += verdict_facts(verdict(result, found, None))
    if not result.parameters:
        return page(["No candidate has been evaluated successfully yet."], facts)
    estimates = found.parameters if found else {}
    return page(parameter_table(result.parameters, estimates, result.on_bound, RESULT), facts)


def run_facts(result: Record) -> Iterator[Fact]:
    """Say what else went on in a search, for the terminal and the report alike."""
    if result.weighting:
        yield "Fitted noise", str(result.weighting)
    if result.tightening:
        yield "Simulation", "tighter than usual, since the usual one gave another cost"
    if result.failures:
        yield "Failures", failure_causes(result.failures)
    if result.on_bound:
        number = count(len(result.on_bound), "parameter")
        yield "On a bound", f"{number}; the data may want wider bounds"
    if not result.repeatable:
        yield "Note", "workers differed in processor or versions; it may not repeat exactly"


def failure_causes(failures: dict[str, int]) -> str:
    commonest = sorted(failures, key=lambda name: -failures[name])
    return ", ".join(f"{failures[name]:,} {Status[name.upper()].cause}" for name in commonest)
