"""Turns SIGINT, SIGTERM and SIGHUP into a request to stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

INSIST_SECONDS = 3.0  # sooner than this, a second signal is a wrapper passing on the first


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether a signal has come. A later Ctrl-C aborts the saving."""
    arrivals: list[float] = []

    def note(number: int, _: object) -> None:
        arrivals.append(time.monotonic())
        if number == signal.SIGINT and arrivals[-1] > arrivals[0] + INSIST_SECONDS:
            raise KeyboardInterrupt

    on_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if on_main else []
    if on_main and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: bool(arrivals)
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
