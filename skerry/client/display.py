"""How runs on a service are shown."""

import sys
import time
from collections.abc import Sequence

from skerry.console.terminal import log_gap
from skerry.console.wording import aligned, count, duration, printable
from skerry.service.protocol import RunStatus


class Ticker:
    """Prints a line when the state changes, and ever more rarely in between."""

    def __init__(self) -> None:
        self._began = self._due = time.monotonic()
        self._state = ""

    def __call__(self, status: RunStatus) -> None:
        now = time.monotonic()
        if now < self._due and status.state == self._state:
            return
        self._state, self._due = status.state, now + log_gap(now - self._began)
        parts: list[object] = [_state(status), status.queue_reason or status.error]
        parts += [status.cpus and count(status.cpus, "CPU")]
        parts += [status.seconds and duration(status.seconds), _extent(status)]
        if status.cost is not None:
            parts.append(f"best cost {status.cost:.7g}")
        print(printable(" | ".join(str(part) for part in parts if part)), file=sys.stderr)


def listing(runs: Sequence[RunStatus]) -> str:
    """The users and the reasons have columns only if there are any."""
    rows = [("Id", "User", "Kind", "State", "Submitted", "Progress", "Cost", "Reason")]
    for run in runs:
        submitted = f"{run.submitted.astimezone():%Y-%m-%d %H:%M}"
        cost = "" if run.cost is None else f"{run.cost:.7g}"
        known = (run.kind, _state(run), submitted, _extent(run), cost)
        rows.append((run.id, run.user or "", *known, run.queue_reason or ""))
    columns = [c for c in zip(*rows, strict=True) if c[0] not in ("User", "Reason") or any(c[1:])]
    return printable("\n".join(aligned(list(zip(*columns, strict=True)))))


def _state(status: RunStatus) -> str:
    return status.state + (f" (place {status.queue_position:,})" if status.queue_position else "")


def _extent(status: RunStatus) -> str:
    if status.curves:
        return f"{status.fitted:,} of {count(status.curves, 'curve')}"
    if status.tasks:
        return f"{status.tasks_done:,} of {count(status.tasks, 'task')}"
    return f"epoch {status.epoch:,}" if status.epoch else ""
