"""The kinds of work that the service does. The rest of it knows them only as `WorkKind`."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, Protocol

from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.runs.stored import SCREEN, SETTINGS
from skerry.service.shares import Needs

MODULES = {
    "fit": "skerry.service.fits",
    "screen": "skerry.service.screens",
    "analysis": "skerry.service.analyses:ANALYSES",
    "prediction": "skerry.service.analyses:PREDICTING",
    "posterior": "skerry.service.analyses:SAMPLING",
}
REQUESTS = {"analysis": "analysis.json", "prediction": "predict.json", "posterior": "sample.json"}


class WorkKind(Protocol):
    """A module or an object. The first two functions run outside the service's own process."""

    def prepare(
        self, options: str, files: Mapping[str, bytes], store: RunStore, address: str | None
    ) -> Needs:
        """Check an upload and its JSON options, and write all that `run` needs to an empty store.

        It must read nothing but its arguments, and raises `InputError` to refuse them.
        """

    def run(
        self, store: RunStore, share: Callable[[], int], address: str | None, needs: Needs
    ) -> bool:
        """Lock the store, and start or resume on as many CPUs as `share` says at each moment.

        Return True when the work is done, or save it and return False on SIGTERM.
        """

    def progress(self, store: RunStore) -> dict[str, Any]:
        """Return fields of `RunStatus`, from the store of a run in any state."""

    def saved(self, store: RunStore) -> int:
        """Count the work that would survive a kill, in any unit."""

    def is_done(self, store: RunStore) -> bool:
        """Say whether the store holds the finished work. This and the next two replace a ticket."""

    def needs(self, store: RunStore) -> Needs:
        """Return what `prepare` did."""

    def inputs(self, options: str, store: RunStore) -> object:
        """Return a value that is equal for all stores prepared from one upload and `options`."""


def kind_named(name: str) -> WorkKind:
    if name not in MODULES:
        raise InputError(f"kind cannot be {name[:40]!r}. Use one of: {', '.join(MODULES)}.")
    kind: WorkKind = resolve_name(MODULES[name])
    return kind


def kind_of(store: RunStore) -> str:
    """Name the kind that prepared a store. Work on a fit also has that fit's files."""
    for name, file in {**REQUESTS, "screen": SCREEN, "fit": SETTINGS}.items():
        if store.exists(file):
            return name
    raise InputError(f"it has neither {SETTINGS} nor {SCREEN}.")
