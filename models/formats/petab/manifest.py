"""Reads a PEtab problem's YAML file, and gathers the files that it names."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from skerry.models.core.errors import InputError, within
from skerry.models.core.files import File
from skerry.models.core.wording import closest, listed, quoted
from skerry.models.formats.sbml.hierarchy import self_contained

MAX_FILES = 200
MAX_BYTES_IN_ALL = 1_000_000_000

_TABLES = {
    1: ("condition", "observable", "measurement"),
    2: ("condition", "observable", "measurement", "parameter", "experiment", "mapping"),
}
_KEYS = {
    1: ("format_version", "parameter_file", "problems", "extensions"),
    2: ("format_version", "id", "model_files", "extensions", *(f"{k}_files" for k in _TABLES[2])),
}
_PROBLEM_KEYS = ("sbml_files", *(f"{kind}_files" for kind in _TABLES[1]))
_FILE_KEYS = {key for key in (*_KEYS[1], *_KEYS[2], *_PROBLEM_KEYS) if "_file" in key}


@dataclass(frozen=True)
class Manifest:
    """The files of a problem."""

    version: int
    model_id: str
    model: File
    tables: Mapping[str, list[File]]  # by kind, such as "condition"

    def stored(self, name: str) -> dict[str, bytes]:
        """Return the same problem in files that lie side by side, with the YAML file as `name`."""
        files, lists = {"petab-model.xml": self.model.content}, {}
        for kind, tables in self.tables.items():
            names = [f"petab-{kind}s{f'-{i + 1}' if i else ''}.tsv" for i in range(len(tables))]
            files |= {each: table.content for each, table in zip(names, tables, strict=True)}
            lists[f"{kind}_files"] = names
        document: dict[str, Any]
        if self.version == 1:
            parameters = lists.pop("parameter_files")
            document = {
                "format_version": 1,
                "parameter_file": parameters[0] if len(parameters) == 1 else parameters,
                "problems": [{"sbml_files": ["petab-model.xml"], **lists}],
            }
        else:
            model = {self.model_id: {"language": "sbml", "location": "petab-model.xml"}}
            document = {"format_version": "2.0.0", "model_files": model, **lists}
        return {name: yaml.safe_dump(document, sort_keys=False).encode(), **files}


def read_manifest(file: File, fetch: Callable[[str], File]) -> Manifest:
    """Read the YAML file. `fetch` returns a file that it names."""
    text = file.text()
    with within(file.name):
        version, model_id, model, names = _contents(_parse(text))
    size = 0

    def counted(name: str) -> File:
        nonlocal size
        size += len((found := fetch(name)).content)
        if size > MAX_BYTES_IN_ALL:
            raise InputError(
                f"{file.name}: its files pass {MAX_BYTES_IN_ALL / 1e6:,g} MB in all. Reduce them."
            )
        return found

    tables = {kind: [counted(name) for name in some] for kind, some in names.items()}
    return Manifest(version, model_id, self_contained(counted(model), model, counted), tables)


def _parse(text: str) -> object:
    try:
        # Every value stays text, and no tag is acted on.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}: " if mark else ""
        cause = getattr(error, "problem", None) or "it cannot be parsed"
        raise InputError(f"{place}this is not valid YAML ({cause}). Correct it.") from None


def _contents(document: Any) -> tuple[int, str, str, dict[str, list[str]]]:
    given = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(given, str):
        raise InputError("'format_version' is missing. Give the YAML file of a PEtab problem.")
    if not re.fullmatch(r"[12](\.0){0,2}", given):
        raise InputError(f"format_version {quoted(given)} is not supported. Give 1 or 2.0.0.")
    version = int(given[0])
    _mapping(document, "the file", _KEYS[version])
    for name, extension in _mapping(document.get("extensions") or {}, "extensions").items():
        if _mapping(extension, "an extension").get("required") not in ("false", "False", "FALSE"):
            raise InputError(f"the PEtab extension {quoted(name)} is not supported. Remove it.")
    if version == 1:
        problem = _mapping(_only(document.get("problems"), "problems"), "problems", _PROBLEM_KEYS)
        model_id, model = "", _only(_names(problem, "sbml_files"), "sbml_files")
        names = {kind: _names(problem, f"{kind}_files") for kind in _TABLES[1]}
        names["parameter"] = _names(document, "parameter_file")
    else:
        models = _mapping(document.get("model_files"), "model_files")
        model_id = _only(list(models), "model_files")
        entry = _mapping(models[model_id], "a model")
        if not isinstance(language := entry.get("language"), str):
            raise InputError("the model has no language. Add 'language: sbml'.")
        if language.lower() != "sbml":
            raise InputError(f"the model language {quoted(language)} is not supported. Use SBML.")
        model = _only(_names(entry, "location"), "location")
        names = {kind: _names(document, f"{kind}_files") for kind in _TABLES[2]}
    for kind in ("parameter", "observable", "measurement"):
        if not names[kind]:
            raise InputError(f"no {kind} table is named. List one.")
    return version, model_id, model, names


def _mapping(value: object, key: str, known: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} must hold keys and values, as the PEtab format lays down.")
    # Other keys are allowed, but a slip or a misplaced key would leave its files out.
    absent = [name for name in known if name not in value and name != "id"]
    for name in value if known else ():
        if name not in known and value[name]:
            if near := closest(name, absent, cutoff=0.85):
                raise InputError(
                    f"the key {quoted(name)} is not known. Did you mean {quoted(near)}?"
                )
            if name in _FILE_KEYS:
                raise InputError(
                    f"in this version of PEtab, {quoted(name)} does not belong in {key}, so its "
                    f"files would not be read. The keys there are {listed(known)}."
                )
    return value


def _only(items: object, key: str) -> Any:
    if not isinstance(items, list) or len(items) != 1:
        raise InputError(f"{key} must list one entry. Several models are not supported.")
    return items[0]


def _names(table: Mapping[str, Any], key: str) -> list[str]:
    value = table.get(key)
    names = [] if value in (None, "", "null", "~") else [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{key} must list the names of files.")
    if len(names) > MAX_FILES:
        raise InputError(f"{key} lists {len(names):,} files, and the limit is {MAX_FILES}.")
    names = [name.replace("\\", "/") for name in names]
    paths = [posixpath.normpath(name) for name in names]
    for name in names:
        if re.match(r"[A-Za-z][\w+.-]+://", name):
            raise InputError(
                f"{key}: {quoted(name)} is a URL, and skerry reads only files. Download it, and "
                "give its path."
            )
        if paths.count(posixpath.normpath(name)) > 1:
            raise InputError(f"{key}: {quoted(name)} is listed twice. List it once.")
    return names
