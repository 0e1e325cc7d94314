"""The keys under which checkpoints hold a search's state. They outlast the names of fields."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from types import NoneType
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.errors import InputError

T = TypeVar("T")


class _Key(NamedTuple):
    field: str
    hint: Any
    required: bool


_KEYS: dict[type, dict[str, _Key]] = {}


def stored(keys: str, added: str = "", **renamed: str) -> Callable[[type[T]], type[T]]:
    """Declare a dataclass's stored keys. `renamed` gives the key of each field of another name.

    Checkpoints from before a key was `added` lack it, and get the field's default.
    """

    def declare(kind: Any) -> Any:
        hints, later = get_type_hints(kind), added.split()
        names = {renamed.get(field.name, field.name): field.name for field in fields(kind)}
        if odd := names.keys() ^ {*keys.split(), *later}:
            raise TypeError(f"{kind.__name__}'s fields and stored keys differ in {sorted(odd)}.")
        _KEYS[kind] = {
            key: _Key(name, hints[name], key not in later and NoneType not in get_args(hints[name]))
            for key, name in names.items()
        }
        return kind

    return declare


def to_json(value: Any) -> Any:
    """Turn a stored dataclass, and those within it, into dictionaries."""
    if (keys := _KEYS.get(type(value))) is None:
        return value
    return {name: to_json(getattr(value, key.field)) for name, key in keys.items()}


def from_json(kind: type[T], values: Mapping[str, Any]) -> T:
    """Undo `to_json`. A subclass of `kind` is known by its keys."""
    for each, keys in _KEYS.items():
        required = {name for name, key in keys.items() if key.required}
        if issubclass(each, get_args(kind) or kind) and required <= values.keys() <= keys.keys():
            parts = {
                keys[name].field: from_json(keys[name].hint, v) if isinstance(v, dict) else v
                for name, v in values.items()
            }
            restored: T = each(**parts)
            return restored
    raise InputError(
        f"The checkpoint has the keys {', '.join(values)} where this skerry expects others. "
        "Resume it with the version that wrote it."
    )


def to_arrays(value: Any, prefix: str = "") -> dict[str, NDArray[Any]]:
    """Flatten a stored dataclass, exactly, under dotted keys. None is left out."""
    if (keys := _KEYS.get(type(value))) is None:
        return {} if value is None else {prefix[:-1]: np.asarray(value)}
    parts = (to_arrays(getattr(value, key.field), f"{prefix}{name}.") for name, key in keys.items())
    return {name: array for part in parts for name, array in part.items()}


def from_arrays(kind: type[T], arrays: Mapping[str, NDArray[Any]]) -> T:
    """Undo `to_arrays`."""
    tree: dict[str, Any] = {}
    for name, array in arrays.items():
        branch, (*path, leaf) = tree, name.split(".")
        for key in path:
            branch = branch.setdefault(key, {})
        branch[leaf] = array if array.ndim else array.item()
    return from_json(kind, tree)
