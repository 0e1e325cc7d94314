"""How far a screen has come: in status.json, and on standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Protocol

from skerry.cluster.status import NAME
from skerry.cluster.store import RunStore
from skerry.wording import count, duration


@dataclass(frozen=True)
class ScreenProgress:
    """`seconds` is the time since this start, at which `resumed_from` curves were fitted."""

    curves: int
    fitted: int
    resumed_from: int
    seconds: float
    workers: int

    def __str__(self) -> str:
        parts = [duration(self.seconds), f"{self.fitted:,} of {count(self.curves, 'curve')}"]
        if self.fitted == self.curves:
            parts.append("writing the results")
        elif rate := (self.fitted - self.resumed_from) / max(self.seconds, 1e-3):
            parts += [f"{rate:,.0f}/s", f"{duration((self.curves - self.fitted) / rate)} left"]
        if self.workers:
            parts.append(count(self.workers, "Ray worker"))
        return " | ".join(parts)


def write_status(store: RunStore, state: str, progress: ScreenProgress, **details: str) -> None:
    """Write the keys of a fit's status too, so that one reader serves both."""
    status = {"format": 1, "kind": "screen", "state": state, **asdict(progress)}
    status |= {"epoch": None, "checkpoint_epoch": None, "cost": None}
    status |= {"updated": round(time.time(), 3), **details}
    store.write(NAME, json.dumps(status, indent=2).encode() + b"\n")


class Timed(Protocol):
    """Progress that prints as one line."""

    @property
    def seconds(self) -> float: ...


@contextmanager
def display() -> Iterator[Callable[[Timed], None]]:
    """Show one live line on a terminal, and sparse lines in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, markup=False, highlight=False)
        if console.is_interactive:
            with Live(console=console, auto_refresh=False, transient=True) as live:
                yield lambda progress: live.update(str(progress), refresh=True)
            return
    due = 2.0

    def log(progress: Timed) -> None:
        nonlocal due
        if progress.seconds >= due:
            due = progress.seconds + min(max(2, progress.seconds / 4), 600)
            print(progress, file=sys.stderr, flush=True)

    yield log
