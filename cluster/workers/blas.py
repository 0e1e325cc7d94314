"""Holds linear algebra to one thread, since its last bits depend on how work is split."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

# A library reads these when it is loaded, which for SciPy's own OpenBLAS may be in mid-run.
ONE_THREAD = dict.fromkeys(
    (
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "OMP_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)

_lock = threading.Lock()
_holders = 0
_undo = ExitStack()


def libraries() -> list[Any]:
    """Return those with threads that are loaded. Looking is slow, so it waits for a new import."""
    return _libraries(len(sys.modules))


@lru_cache(1)
def _libraries(modules: int) -> list[Any]:
    return list(ThreadpoolController().lib_controllers)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit this process, and undo it when the last of any overlapping users has left."""
    global _holders
    with _lock:
        if not _holders:
            _undo.enter_context(_limited())
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _undo.close()


@contextmanager
def _limited() -> Iterator[None]:
    variables = {name: os.environ.get(name) for name in ONE_THREAD}
    threads = {library.filepath: library.num_threads for library in libraries()}
    os.environ.update(ONE_THREAD)
    for library in libraries():
        library.set_num_threads(1)
    try:
        yield
    finally:
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        usual = max(threads.values(), default=1)  # for libraries that were loaded meanwhile
        for library in libraries():
            library.set_num_threads(threads.get(library.filepath, usual))
