"""The closing words of a fit: its parameters, and how far to trust them."""

from skerry.models.objective import Status
from skerry.result import Record
from skerry.wording import count, duration, printable

MOST_ROWS, EXCERPT_ROWS = 200, 30

_REASONS = {
    "converged": "the search has stopped improving",
    "target": "the target cost was reached",
    "stall": "no gain for stall_epochs",
    "interrupted": "this is the best so far",
    "failed": "this is the best so far",
}


def summarise(result: Record) -> str:
    """Put the table first, so that the verdict stays on the screen after a long one."""
    reason = _REASONS.get(result.stop_reason, "a limit was reached; a longer search may do better")
    facts = [
        ("Cost", f"{result.cost:.7g} for {count(result.measurements, 'measurement')}"),
        ("Stopped", f"{result.stop_reason} ({reason})"),
        (
            "Search",
            f"{count(result.epochs, 'epoch')}, {count(result.evaluations, 'evaluation')}, "
            f"{duration(result.seconds)}, seed {result.seed}",
        ),
    ]
    if result.failures:
        facts.append(("Failures", failure_causes(result.failures)))
    if result.on_bound:
        number = count(len(result.on_bound), "parameter")
        facts.append(("On a bound", f"{number}; the data may want wider bounds"))
    if result.parameters and not result.epochs:
        facts.append(("Note", "no epoch finished, so these may be no more than start values"))
    if not result.sd_given:
        scaled = "curves without sd were scaled by their root mean square, or by 1 on a log scale"
        facts.append(("Note", scaled))
    if not result.repeatable:
        facts.append(
            ("Note", "workers differed in processor or versions; it may not repeat exactly")
        )
    return "\n".join([*_table(result), "", *(f"{label:<12}{text}" for label, text in facts)])


def failure_causes(failures: dict[str, int]) -> str:
    commonest = sorted(failures, key=lambda name: -failures[name])
    return ", ".join(f"{failures[name]:,} {Status[name.upper()].cause}" for name in commonest)


def _table(result: Record) -> list[str]:
    names = list(result.parameters)
    if not names:
        return ["No candidate has been evaluated successfully yet."]
    if len(names) > MOST_ROWS:
        names = sorted(names, key=lambda name: name not in result.on_bound)[:EXCERPT_ROWS]
    rows = [("Parameter", "Value", "")]
    for name in names:
        mark = f"on {result.on_bound[name]} bound" if name in result.on_bound else ""
        rows.append((printable(name), f"{result.parameters[name]:.6g}", mark))
    width = max(len(name) for name, _, _ in rows)
    lines = [f"{name:<{width}}  {value:>12}  {mark}".rstrip() for name, value, mark in rows]
    if rest := len(result.parameters) - len(names):
        lines.append(f"... and {rest:,} more in result.json")
    return lines
