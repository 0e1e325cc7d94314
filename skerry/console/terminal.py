"""What fits, screens, analyses and the client share in speaking to the user on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from skerry.console.wording import printable

if TYPE_CHECKING:
    from rich.live import Live


def warn(text: str) -> None:
    logging.getLogger("skerry").warning("%s", printable(text))


def log_gap(seconds: float) -> float:
    """Return the time until the next line of a log. A week's run gets about a thousand."""
    return min(max(2, seconds / 4), 600)


class Display:
    """Takes reports. It redraws a live area or, without one, prints a line now and then."""

    def __init__(self, live: "Live | None" = None) -> None:
        self._live = live
        self._due = 0.0

    def __call__(self, progress: Any) -> None:
        """`progress` has `seconds`."""
        if progress.seconds < self._due:
            return
        with suppress(OSError):  # the work is saved even if nobody is left to watch
            if self._live:
                self._due = progress.seconds + 0.1
                self._live.update(self.area(progress, self._live.console.width), refresh=True)
            elif line := self.line(progress):
                self._due = progress.seconds + log_gap(progress.seconds)
                print(line, file=sys.stderr, flush=True)

    def area(self, progress: Any, width: int) -> str:
        return str(progress)

    def line(self, progress: Any) -> str:
        """Return nothing if it is too soon to log."""
        return str(progress) if progress.seconds >= log_gap(0) else ""


@contextmanager
def live_area() -> Iterator["Live | None"]:
    """Yield an area that is redrawn in place, or None if standard error is a log."""
    live = None
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        if console.is_interactive:
            live = Live(
                "Starting",
                console=console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            live.start(refresh=True)
    try:
        yield live
    finally:
        if live:
            with suppress(OSError):  # the terminal has been closed
                live.stop()
