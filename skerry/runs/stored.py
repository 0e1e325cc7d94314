"""Read a run folder's files, with a message for each way that can go wrong."""

import json
from typing import TypeVar

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import from_parquet
from skerry.models.core.errors import InputError

SETTINGS, SCREEN = "settings.json", "screen.json"  # the recipes of a fit and of a screen
Model = TypeVar("Model", bound=BaseModel)


def read_file(store: RunStore, name: str) -> bytes:
    try:
        return store.read(name)
    except FileNotFoundError:
        if store.exists(SETTINGS):
            cause = "The run is still going, or was killed: `skerry fit --resume` completes it."
        elif store.exists(SCREEN):
            cause = "It holds a screen, whose results are in curves.html. Give a fit's folder."
        else:
            cause = (
                "Give a folder that `skerry fit --out` made. "
                "A service's run needs `skerry fetch` first."
            )
        raise InputError(f"{store.location} has no {name}. {cause}") from None


def encoded(record: BaseModel) -> bytes:
    """Return the file that `read_record` reads."""
    return record.model_dump_json(indent=2).encode() + b"\n"


def read_record(store: RunStore, name: str, model: type[Model]) -> Model:
    """Read a JSON file that has a `format` number."""
    content = read_file(store, name)
    try:
        return model.model_validate(json.loads(content))
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format",) and fault["type"] == "literal_error":
            raise InputError(
                f"{store.location}: {name} has format {fault['input']!r}, which this skerry does "
                "not read. Use the version that wrote it."
            ) from None
        raise _damaged(store, name, ": ".join([*map(str, fault["loc"]), fault["msg"]])) from None
    except ValueError as error:
        raise _damaged(store, name, error) from None


def read_table(store: RunStore, name: str) -> pa.Table:
    content = read_file(store, name)
    try:
        return from_parquet(content)
    except (ValueError, OSError) as error:
        raise _damaged(store, name, error) from None


def _damaged(store: RunStore, name: str, cause: object) -> InputError:
    return InputError(f"{store.location}: {name} is damaged ({cause}). Restore it from a copy.")
