"""Where a run's checkpoints are. Their names tell how far it has come, without reading them."""

import re

from skerry.cluster.storage.store import RunStore

FOLDER = "checkpoints"
_NAME = re.compile(r"epoch-(\d+)\.arrow")


def checkpoint_name(epochs: int) -> str:
    return f"{FOLDER}/epoch-{epochs:010d}.arrow"


def checkpoint_names(store: RunStore) -> list[str]:
    """List them, oldest first."""
    return [f"{FOLDER}/{name}" for name in store.names(FOLDER) if _NAME.fullmatch(name)]


def newest_epoch(store: RunStore) -> int | None:
    """Return the epochs that the newest checkpoint holds, if it is whole."""
    matches = map(_NAME.fullmatch, store.names(FOLDER))
    return max((int(match[1]) for match in matches if match), default=None)
