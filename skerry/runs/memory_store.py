"""The run folder of a result that is held in memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from skerry.cluster.storage.store import RunStore


class MemoryStore(RunStore):
    """Keeps what is written to it, and reads other files from `folder`, which it never changes.

    It has no status and lists no checkpoints, since it is about one result and not a live run.
    """

    def __init__(self, folder: RunStore | None = None) -> None:
        self.location = folder.location if folder else "result"
        self.folder = folder
        self._contents: dict[str, bytes] = {}

    @property
    def path(self) -> None:
        return None

    def write(self, name: str, data: bytes) -> None:
        self._contents[name] = data

    def delete(self, name: str) -> None:
        self._contents.pop(name, None)

    def read(self, name: str) -> bytes:
        if name in self._contents:
            return self._contents[name]
        if self.folder:
            return self.folder.read(name)
        raise FileNotFoundError(name)

    def exists(self, name: str) -> bool:
        is_shown = name != "status.json"
        return name in self._contents or bool(is_shown and self.folder and self.folder.exists(name))

    def names(self, folder: str = "") -> list[str]:
        return []

    def is_locked(self) -> bool:
        return False

    @contextmanager
    def lock(self, *, even_if_full: bool = False) -> Iterator[None]:
        yield


def copy_files(names: Iterable[str], source: RunStore, target: RunStore) -> None:
    """Copy those that exist, in this order."""
    for name in filter(source.exists, names):
        target.write(name, source.read(name))
