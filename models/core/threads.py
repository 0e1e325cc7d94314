"""Runs tasks that release the GIL on several threads of this process."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

_MOST = 16  # each holds the memory of a task
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Threads:
    """The caller's thread calls `pause` after each task, which ends the work if it raises."""

    def __init__(self, count: int, pause: Callable[[], None]) -> None:
        self.count, self._pause = min(count, _MOST), pause
        self._pool = ThreadPoolExecutor(self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        answers = []
        for answer in (self._pool.map if self.count > 1 else map)(task, items):
            self._pause()
            answers.append(answer)
        return answers
