"""Dose-response screens as a kind of work: see `kinds.WorkKind`."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from skerry.cluster.search.status import NAME as STATUS
from skerry.cluster.search.status import read_status
from skerry.cluster.storage.store import RunStore
from skerry.models.screens.gathering import BATCH_CURVES
from skerry.screening.folder import BATCHES, install
from skerry.screening.inputs import ScreenRecipe
from skerry.screening.running import run_screen
from skerry.screening.summary import SUMMARY
from skerry.service.options import parse_options
from skerry.service.shares import Needs

# Rough allowances: for a batch, and for the last pass with its page and workbook.
WORKER_BYTES, HELD_BYTES = 100_000_000, 500_000_000


class ScreenOptions(BaseModel):
    """A screen's options are in its files."""

    model_config = ConfigDict(extra="forbid")


def prepare(
    options: str, files: Mapping[str, bytes], store: RunStore, address: str | None
) -> Needs:
    parse_options(options, ScreenOptions)
    install(store, files)
    return needs(store)


def run(store: RunStore, share: Callable[[], int], address: str | None, needs: Needs) -> bool:
    try:
        run_screen(store.location, workers=share, address=address)
    except KeyboardInterrupt:
        return False
    return True


def progress(store: RunStore) -> dict[str, Any]:
    status = read_status(store) if store.exists(STATUS) else {}
    return {key: status[key] for key in ("curves", "fitted", "seconds", "workers") if key in status}


def saved(store: RunStore) -> int:
    return len(store.names(BATCHES))


def is_done(store: RunStore) -> bool:
    return store.exists(SUMMARY)


def needs(store: RunStore) -> Needs:
    batches = math.ceil(ScreenRecipe.read(store).curves / BATCH_CURVES)
    return Needs(cpus=batches, worker_bytes=WORKER_BYTES, held_bytes=HELD_BYTES)


def inputs(options: str, store: RunStore) -> object:
    return ScreenRecipe.read(store)
