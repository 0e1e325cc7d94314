"""The signals, progress and failures of work that a stop leaves without a result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from skerry.cluster.batches import BatchesFailed
from skerry.cluster.storage.lease import LockLost
from skerry.cluster.workers.blas import one_thread
from skerry.cluster.workers.signals import stop_requests
from skerry.console.terminal import progress_line, watching


@contextmanager
def supervised(
    progress: bool | Callable[[Any], None], failure: type[Exception]
) -> Iterator[Callable[[Any], Any]]:
    """Yield a function that sets a dataclass's `seconds`, shows it and returns it.

    After a signal, that function raises `KeyboardInterrupt`. Work that cannot go on raises
    `failure`.
    """
    began = time.monotonic()
    with stop_requests() as interrupted, one_thread(), watching(progress, progress_line) as watch:

        def report(state: Any) -> Any:
            if interrupted():
                raise KeyboardInterrupt
            watch(state := replace(state, seconds=round(time.monotonic() - began, 3)))
            return state

        try:
            yield report
        except (BatchesFailed, LockLost) as error:
            raise failure(str(error)) from None
