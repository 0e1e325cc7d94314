"""What fits, screens, analyses and the client share in speaking to the user on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Protocol, TypeVar

from skerry.console.wording import printable

if TYPE_CHECKING:
    from rich.live import Live

P = TypeVar("P")


class Timed(Protocol):
    """Progress that prints as one line."""

    @property
    def seconds(self) -> float: ...


def warn(text: str) -> None:
    logging.getLogger("skerry").warning("%s", printable(text))


def log_gap(seconds: float) -> float:
    """Return the time until the next line of a log. A week's run gets about a thousand."""
    return min(max(2, seconds / 4), 600)


@contextmanager
def live_area(opening: str = "") -> Iterator["Live | None"]:
    """Yield an area that is redrawn in place, or None if standard error is a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        if console.is_interactive:
            with Live(
                opening, console=console, auto_refresh=False, transient=True, redirect_stdout=False
            ) as live:
                live.refresh()
                yield live
            return
    yield None


@contextmanager
def progress_line() -> Iterator[Callable[[Timed], None]]:
    """Show one live line on a terminal, and sparse lines in a log."""
    due = log_gap(0)
    with live_area() as live:

        def show(progress: Timed) -> None:
            nonlocal due
            if live:
                live.update(str(progress), refresh=True)
            elif progress.seconds >= due:
                due = progress.seconds + log_gap(progress.seconds)
                print(progress, file=sys.stderr, flush=True)

        yield show


def watching(
    progress: bool | Callable[[P], None],
    display: Callable[[], AbstractContextManager[Callable[[P], None]]],
) -> AbstractContextManager[Callable[[P], None]]:
    """Choose what takes the reports: the caller's function, `display` if True, or nothing."""
    if progress is True:
        return display()
    return nullcontext(progress if callable(progress) else lambda report: None)
