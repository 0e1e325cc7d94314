"""A problem's tables as plain Python values, and as the text of a TOML file."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from skerry.models.core.errors import InputError
from skerry.models.formats.toml.schema import key_path

MAX_BYTES = 20_000_000
MAX_NESTING = 16
MAX_VALUES = 2_000_000

# The TOML parser takes quadratic time over the parts of a dotted key.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_NESTING * 4}}}", re.MULTILINE)
_TOO_DEEP = f"tables and lists are nested more than {MAX_NESTING} deep. Flatten them."


def parse_toml(text: str) -> dict[str, Any]:
    """Return the tables of a problem file."""
    text = re.sub("\r\n?", "\n", text)  # older Mac programs end lines with \r alone
    if _LONG_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:
        raise InputError(f"this is not valid TOML: {error}.{_advice(text, str(error))}") from None


def _advice(text: str, fault: str) -> str:
    """Return the line at fault, and the likeliest fix for it."""
    if not (place := re.search(r"at line (\d+)", fault)):
        return " Close every quote and bracket."
    line = text.split("\n")[int(place[1]) - 1].strip()[:200]
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        fix = "Use straight quotes"
    elif "\\" in line:
        fix = "Write paths with /"
    elif "overwrite" in fault or "twice" in fault:
        fix = "Give each key and table once"
    elif not re.sub('".*"', "", line).isascii():
        fix = "Put quotes round names that are not ASCII, and type plain spaces and signs"
    elif line.startswith("[") and line.endswith("]"):
        fix = 'Put quotes round a name with spaces or signs, as in [experiments."10 nM"]'
    elif line.count("{") > line.count("}"):
        fix = "Keep each { ... } on one line"
    else:
        fix = "Write `key = value`, with text and formulas in quotes and numbers as in 0.5"
    return f" The line is {line!r}. {fix}."


def plain_document(document: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a document into the types that TOML has. A key whose value is None is left out."""
    count = 0

    def plain(value: object, path: tuple[str | int, ...]) -> object:
        nonlocal count
        count += 1
        if count > MAX_VALUES:
            raise InputError(f"a problem may hold {MAX_VALUES:,} values at most. Split it.")
        if len(path) > MAX_NESTING:
            raise InputError(f"{key_path(*path[:2])}: {_TOO_DEEP}")
        if type(value) in (float, int, str, bool):
            return value
        # A pandas series is a table if its index is text, and otherwise a list.
        if isinstance(value, Mapping) or (
            hasattr(value, "items") and all(isinstance(key, str) for key, _ in value.items())
        ):
            pairs = [(str(key), item) for key, item in value.items() if item is not None]
            return {key: plain(item, (*path, key)) for key, item in pairs}
        if isinstance(value, list | tuple | range):
            return [plain(item, (*path, index)) for index, item in enumerate(value)]
        if hasattr(value, "tolist"):
            return plain(value.tolist(), path)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise InputError(
            f"{key_path(*path)}: a {type(value).__name__} cannot stand in a problem. "
            "Give a number, text, a list or a table."
        )

    return {
        str(key): plain(item, (str(key),)) for key, item in document.items() if item is not None
    }


def with_local_names(document: dict[str, Any]) -> dict[str, Any]:
    """Join the keys that TOML has split at the point, as in `uptake.Km = 1` without quotes."""

    def joined(table: object, own: set[str]) -> object:
        if not isinstance(table, dict):
            return table
        found: dict[str, object] = {}
        for key, value in table.items():
            is_split = isinstance(value, dict) and value and own.isdisjoint(value)
            found |= {f"{key}.{k}": v for k, v in value.items()} if is_split else {key: value}
        return found

    if "model" not in document:
        return document
    tables = dict(document)
    if "parameters" in tables:
        tables["parameters"] = joined(tables["parameters"], {"bounds", "start", "lower", "upper"})
    if isinstance(experiments := tables.get("experiments"), dict):
        own = {"bounds", "times", "values", "time", "add"}
        tables["experiments"] = {name: joined(each, own) for name, each in experiments.items()}
    return tables


def format_toml(document: Mapping[str, Any]) -> bytes:
    """Write a plain document with one line for each entry.

    General TOML writers move sub-tables behind plain values, which would reorder the inputs and
    observables.
    """
    lines = [_pair(key, value) for key, value in document.items() if not isinstance(value, dict)]
    for name, table in document.items():
        if name in ("experiments", "events") and table:
            for experiment, changes in table.items():
                lines += [
                    "",
                    f"[{name}.{_key(experiment)}]",
                    *map(_pair, changes, changes.values()),
                ]
        elif isinstance(table, dict):
            lines += ["", f"[{_key(name)}]", *map(_pair, table, table.values())]
    return "\n".join([*lines, ""]).encode(errors="replace")


def _pair(key: str, value: object) -> str:
    return f"{_key(key)} = {format_value(value)}"


def _key(key: str) -> str:
    return key if re.fullmatch("[A-Za-z0-9_-]+", key) else format_value(key)


def format_value(value: object) -> str:
    """Write a value on one line."""
    if isinstance(value, dict):
        return "{ " + ", ".join(map(_pair, value, value.values())) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_value, value)) + "]"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
