"""Takes a folder for a run or a screen, without ever writing into one that holds other work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError


@dataclass(frozen=True)
class FolderKind:
    noun: str
    recipe: str  # the file that is written first
    is_vacant: Callable[[RunStore], bool]

    def refuse_occupied(self, store: RunStore, resume: bool) -> None:
        if store.exists(self.recipe):
            if not resume:
                raise InputError(
                    f"{store.location} holds a {self.noun} already. "
                    f"Choose another folder, or add --resume to continue that {self.noun}."
                )
        elif not self.is_vacant(store):
            raise InputError(
                f"{store.location} is not empty, and holds no {self.noun}. "
                "Choose a new or empty folder."
            )

    @contextmanager
    def claim(self, store: RunStore, resume: bool) -> Iterator[RunStore]:
        """Lock a folder that is vacant or, to `resume`, of this kind. A new one goes if unused."""
        is_new = store.path and not store.path.exists()
        self.refuse_occupied(store, resume)  # before the lock writes anything there
        try:
            with store.lock():
                self.refuse_occupied(store, resume)
                yield store
        finally:
            if is_new:
                store.prune()
