"""Scratch memory, handed out in vectors. A kernel says itself how much it needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.machine import aligned


class Workspace:
    """Carves arrays from the zeroed `scratch` argument. They may be used only within `granted`."""

    def __init__(self, code: Code) -> None:
        self._code, self._memory = code, code.reals("scratch", code.lanes)
        self._taken: Value | int = 0

    def take(self, size: Value | int) -> Array:
        taken, self._taken = self._memory.after(self._taken), self._taken + size
        return taken

    @contextmanager
    def granted(self) -> Iterator[None]:
        """Report the doubles that have been taken, and run the block if there are so many."""
        code = self._code
        needed = code.integers("scratch_needed")[0] = self._taken * code.lanes
        with code.when(code.integer("scratch_size") >= needed):
            yield


def with_scratch(run: Callable[..., None]) -> Callable[..., None]:
    """Give each call of a bound kernel the scratch that it asks for."""
    last = 0

    def call(**given: Any) -> None:
        nonlocal last
        size, needed = -1, np.array([last], np.int64)  # its own, as threads may call at once
        while size < needed[0]:  # twice, the first time
            size = int(needed[0])
            run(scratch=aligned(size), scratch_size=size, scratch_needed=needed, **given)
        last = int(needed[0])

    return call
