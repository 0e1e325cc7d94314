"""Turns a problem file and its tables, or the same given in Python, into a study, and back."""

import os
import posixpath
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from skerry.models.core.errors import InputError, within
from skerry.models.core.files import File, read_file
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formats.petab.loading import (
    MAX_FILE_BYTES,
    MAX_YAML_BYTES,
    PETAB_FILE,
    SUFFIXES,
    petab_study,
)
from skerry.models.formats.sbml.loading import SBML_SUFFIXES, sbml_file
from skerry.models.formats.toml.assembly import MODEL_FILE, Sources, Variation, assemble
from skerry.models.formats.toml.document import (
    MAX_BYTES,
    format_toml,
    parse_toml,
    plain_document,
    with_local_names,
)
from skerry.models.formats.toml.layout import ROLES
from skerry.models.formats.toml.schema import FORMAT, ProblemTables, validate_document
from skerry.models.study.curve_scales import curve_scales, curve_starts
from skerry.models.study.description import Study
from skerry.models.tables.reading import split_sheet
from skerry.models.tables.writing import Cell, table_file

PROBLEM_FILE = "problem.toml"
_FILES = frozenset({"model", "conditions"})  # the keys that name a study's own files


def load_study(path: str | os.PathLike[str]) -> Study:
    """Read a problem file, a PEtab problem's YAML file or an SBML model, and the files it names."""
    path = Path(path)

    def fetch(name: str) -> File:
        return read_file(path.parent / name, MAX_FILE_BYTES)

    if path.suffix.lower() in SUFFIXES:
        return petab_study(read_file(path, MAX_YAML_BYTES), fetch)
    if path.suffix.lower() in (".csv", ".tsv", ".xls", ".xlsx", ".parquet"):
        raise InputError(
            f"{path}: this is a data table. Give the problem file (.toml) that describes the "
            f"model and names the table, as in data = {quoted(path.name)}."
        )
    inside = [path / PROBLEM_FILE, *sorted(path.glob("*.yaml"))] if os.path.isdir(path) else []
    if meant := next(filter(os.path.isfile, inside), None):
        raise InputError(f"{path}: this is a folder. Did you mean {meant}?")
    if path.suffix.lower() in SBML_SUFFIXES:
        document, tables = _validated({"model": path.name})
    else:
        document, tables = _read(read_file(path, MAX_BYTES))
    return assemble(document, tables, _sources(tables, fetch, path.parent.joinpath), str(path))


def build_study(document: Mapping[str, Any], data: object, source: str = "problem") -> Study:
    """Build a study from the tables of a problem file, given as Python values.

    `data` and the document's `conditions` are each a path, an Arrow table, a data frame, a
    mapping of column names to arrays, or a list of those. Its `model` is a path.
    """
    model = document.get("model")
    with within(source):
        named = {"conditions": None, "model": MODEL_FILE if isinstance(model, File) else model}
        plain, tables = _validated({**document, **named})
    if tables.model is not None and not isinstance(model, File):
        model = sbml_file(tables.model, lambda name: read_file(Path(name), MAX_FILE_BYTES))
    sources = Sources(model, _several(data, source), _several(document.get("conditions"), source))
    return assemble(plain, tables, sources, source)


def require_data(study: Study) -> Study:
    """Refuse a study that can only be simulated."""
    if len(study.measurements.value):
        return study
    if study.source.lower().endswith(SBML_SUFFIXES):
        raise InputError(
            f"{study.source}: this is a model without data. Write a problem file (.toml) with "
            f"model = {quoted(Path(study.source).name)}, data and [parameters]."
        )
    raise InputError(
        f"{study.source}: 'data' is missing. Write data = \"data.csv\" above the first [table]."
    )


def main_file(names: Container[str]) -> str:
    """Return which of a problem's files names the others."""
    return PETAB_FILE if PETAB_FILE in names and PROBLEM_FILE not in names else PROBLEM_FILE


def study_from_files(files: Mapping[str, bytes], source: str) -> Study:
    """Build a study with data from `problem.toml` or `problem.yaml`. It reads only `files`."""
    return require_data(_from_files(files, source, None))


def study_files(study: Study) -> dict[str, bytes]:
    """Return PEtab's files, or a problem file and its tables: they load as the same study."""
    if study.petab:
        return dict(study.petab.files)
    data = {each.name: each.content for each in _data_files(study)}
    document = {"format": FORMAT, **({"data": min(data)} if data else {}), **study.document}
    return {PROBLEM_FILE: format_toml(document), **data, **study.files}


def varied_study(study: Study, values: Mapping[str, float]) -> Study:
    """Return the study with other values for inputs, initial values and fixed parameters."""
    new = _from_files(study_files(study), study.source, Variation(values, study.box))
    old, own = study.measurements, new.measurements
    is_same = all(
        map(np.array_equal, (old.experiment, old.observable), (own.experiment, own.observable))
    )
    return replace(new, measurements=old if is_same else own, tightening=study.tightening)


def extended_study(
    study: Study, data: Sequence[object], conditions: Sequence[object], experiment: str | None
) -> Study:
    """Return the study with these measurements in place of its own, and these experiments too.

    Its box begins with the old one, and goes on with what only the fitted data left out. Data that
    name no experiment are of `experiment`.
    """
    if study.petab:
        given = {"measurement": data, "condition": conditions}
        more = {kind: [_petab_table(each) for each in own] for kind, own in given.items()}
        files = study.petab.files
        fetch = partial(_fetched, files, study.source)
        new = petab_study(File(study.source, files[PETAB_FILE]), fetch, more=more)
        return replace(new, tightening=study.tightening)
    document: dict[str, Any] = dict(study.document)
    own = {key: File(document[key], study.files[document[key]]) for key in _FILES & {*document}}
    if conditions and "conditions" not in own and not document.get("experiments"):
        document["experiments"] = {each.name: {} for each in study.experiments}
    document, tables = _validated(document | {"conditions": None})
    earlier = [own["conditions"]] if "conditions" in own else []
    sources = Sources(
        own.get("model"), data or _data_files(study), [*earlier, *conditions], experiment
    )
    new = assemble(document, tables, sources, study.source, Variation({}, study.box, grows=True))
    return replace(new, tightening=study.tightening)


def _petab_table(given: object) -> File:
    if isinstance(given, str | os.PathLike):
        return read_file(Path(given), MAX_FILE_BYTES)
    if not isinstance(given, File):
        raise InputError("A PEtab problem takes its new tables as files. Give a path.")
    return given


def _fetched(files: Mapping[str, bytes], source: str, name: str) -> File:
    key = name if name in files else posixpath.normpath(name)
    if key not in files:
        raise InputError(
            f"{source}: {quoted(name)} is not among the files given."
            f"{suggestion(name, files)} Send the problem together with its tables."
        )
    return File(name, files[key])


def revised_study(study: Study, changes: Mapping[str, Any]) -> Study:
    """Return the study of its problem file with some entries replaced, or removed by None.

    `model`, `data` and `conditions` are replaced whole, and other tables entry by entry.
    """
    if study.petab:
        raise InputError(f"{study.source}: a PEtab problem is changed in its own tables.")
    document: dict[str, Any] = {**study.document, "data": _data_files(study) or None}
    for key in document.keys() & _FILES:
        document[key] = File(document[key], study.files[document[key]])
    for key, table in changes.items():
        is_merged = key not in ("data", "conditions") and hasattr(table, "items")
        document[key] = {**document.get(key, {}), **dict(table.items())} if is_merged else table
    data = document.pop("data")
    return build_study(document, data, study.source)


def _from_files(files: Mapping[str, bytes], source: str, variation: Variation | None) -> Study:
    fetch = partial(_fetched, files, source)
    if main_file(files) == PETAB_FILE:
        values = variation.values if variation else {}
        return petab_study(File(source, files[PETAB_FILE]), fetch, values)
    document, tables = _read(File(source, fetch(PROBLEM_FILE).content))
    sources = _sources(tables, fetch, lambda name: File(name, fetch(split_sheet(name)[0]).content))
    return assemble(document, tables, sources, source, variation)


def _read(file: File) -> tuple[dict[str, Any], ProblemTables]:
    file.check_size(MAX_BYTES)
    text = file.text()
    with within(file.name):
        return _validated(parse_toml(text))


def _validated(document: Mapping[str, Any]) -> tuple[dict[str, Any], ProblemTables]:
    plain = with_local_names(plain_document(document))
    return plain, validate_document(plain)


def _sources(
    tables: ProblemTables, fetch: Callable[[str], File], table: Callable[[str], object]
) -> Sources:
    model = None if tables.model is None else sbml_file(tables.model.replace("\\", "/"), fetch)
    data, conditions = (
        [table(name.replace("\\", "/")) for name in names]
        for names in (tables.data, tables.conditions)
    )
    return Sources(model, data, conditions)


def _several(given: object, source: str) -> Sequence[object]:
    if isinstance(given, list | tuple) and not given:
        raise InputError(f"{source}: there are 0 tables in the list. Give one or more, or None.")
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def _data_files(study: Study) -> list[File]:
    """Return the measurements as one long table, if there are any."""
    data = study.measurements
    if not len(data.value):
        return []
    columns: list[Sequence[Cell]] = [
        [study.experiments[index].name for index in data.experiment.tolist()],
        data.time.tolist(),
        [study.observables[index].name for index in data.observable.tolist()],
        _given_values(study),
        _given_sd(study),
    ]
    return [table_file("data", ROLES, columns)]


def _given_values(study: Study) -> Sequence[float | str]:
    values: list[float] = study.measurements.value.tolist()
    if study.likelihood is None or not study.likelihood.censored.any():
        return values
    signs = np.array(["<", "", ">"])[study.likelihood.censored + 1].tolist()
    return [f"{sign}{value!r}" for sign, value in zip(signs, values, strict=True)]


def _given_sd(study: Study) -> list[float | None]:
    """Return each sd, or None where loading will work out the same one from the values."""
    data = study.measurements
    if study.likelihood is not None:
        return list(np.where(study.likelihood.noise < 0, data.sd.astype(object), np.array(None)))
    if data.sd_given:
        return list(data.sd.tolist())
    logarithmic = np.array([each.transform != "linear" for each in study.observables])
    scales = curve_scales(data.experiment, data.observable, data.value, logarithmic)
    declared = study.document.get("observables", {})
    with_default = {
        name for name, table in declared.items() if isinstance(table, dict) and "sd" in table
    }
    scaled = np.array([each.name not in with_default for each in study.observables])
    starts = curve_starts(data.experiment, data.observable)
    whole = np.logical_and.reduceat((data.sd == scales) & scaled[data.observable], starts)
    derived = np.repeat(whole, np.diff(starts, append=len(scales)))
    return [None if blank else sd for blank, sd in zip(derived, data.sd.tolist(), strict=True)]
