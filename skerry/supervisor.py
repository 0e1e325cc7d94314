"""What fits, screens and analyses all run under: signals, one BLAS thread, progress and notes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from skerry.cluster.batches import BatchesFailed
from skerry.cluster.storage.lease import LockLost
from skerry.cluster.workers.blas import one_thread
from skerry.cluster.workers.signals import stop_requests
from skerry.console.terminal import Display, live_area, warn

MOST_NOTES = 100
Watch = Callable[[Any], None]


@dataclass
class Supervisor:
    """`progress` shows the work on standard error, or is a function to call with each report."""

    progress: bool | Watch
    notes: tuple[str, ...] = ()

    def notify(self, text: str) -> None:
        """Tell the user now, and keep the text for the result."""
        warn(text)
        self.notes = (*self.notes, text)[:MOST_NOTES]

    @contextmanager
    def attending(self, display: type[Display]) -> Iterator[tuple[Watch, Callable[[], bool]]]:
        """Yield what takes the reports, and a function that says whether a signal has come."""
        area = live_area() if self.progress is True else nullcontext()
        with stop_requests() as interrupted, one_thread(), area as live:
            watch = display(live) if self.progress is True else self.progress
            yield (watch if callable(watch) else lambda report: None), interrupted


@contextmanager
def supervised(progress: bool | Watch, failure: type[Exception]) -> Iterator[Callable[[Any], Any]]:
    """Attend work that a stop leaves without a result.

    Yield a function that sets a dataclass's `seconds`, shows it and returns it. After a signal, it
    raises `KeyboardInterrupt`. Work that cannot go on raises `failure`.
    """
    began = time.monotonic()
    with Supervisor(progress).attending(Display) as (watch, interrupted):

        def report(state: Any) -> Any:
            if interrupted():
                raise KeyboardInterrupt
            watch(state := replace(state, seconds=round(time.monotonic() - began, 3)))
            return state

        try:
            yield report
        except (BatchesFailed, LockLost) as error:
            raise failure(str(error)) from None
