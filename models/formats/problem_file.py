"""Turns a problem file and its tables, or the same given in Python, into a study, and back."""

import os
import posixpath
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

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
from skerry.models.formats.toml.conditions import conditions_file, read_conditions, with_conditions
from skerry.models.formats.toml.document import MAX_BYTES, format_toml, parse_toml, plain_document
from skerry.models.formats.toml.experiments import build_experiments
from skerry.models.formats.toml.layout import ROLES
from skerry.models.formats.toml.measurements import MAX_TABLES, read_measurements
from skerry.models.formats.toml.network import Symbols, build_network
from skerry.models.formats.toml.noise_and_priors import (
    declared_priors,
    noise_model,
    with_relative_sd,
)
from skerry.models.formats.toml.parameters import bounds_of, lay_out_parameters, measured_symbols
from skerry.models.formats.toml.schema import (
    FORMAT,
    EstimateTable,
    ProblemTables,
    validate_document,
)
from skerry.models.formats.toml.signs import check_signs
from skerry.models.study.curve_scales import curve_scales, curve_starts
from skerry.models.study.description import Study
from skerry.models.tables.reading import split_sheet
from skerry.models.tables.writing import Cell, table_file

PROBLEM_FILE = "problem.toml"


class _Inputs(NamedTuple):
    """The tables that a problem names, as paths, files or values in memory."""

    data: Sequence[object]
    conditions: Sequence[object]


def load_study(path: str | os.PathLike[str]) -> Study:
    """Read a problem file, or a PEtab problem's YAML file, and the files that it names."""
    path = Path(path)
    if path.suffix.lower() in SUFFIXES:
        file = read_file(path, MAX_YAML_BYTES)
        return petab_study(file, lambda name: read_file(path.parent / name, MAX_FILE_BYTES))
    if path.suffix.lower() in (".xml", ".sbml"):
        raise InputError(
            f"{path}: this is a model without data. Give the YAML file of a PEtab problem that "
            "names it."
        )
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise InputError(
            f"{path}: this is a data table. Give the problem file (.toml) that describes the "
            f"model and names the table, as in data = {quoted(path.name)}."
        )
    inside = [path / PROBLEM_FILE, *sorted(path.glob("*.yaml"))] if os.path.isdir(path) else []
    if meant := next(filter(os.path.isfile, inside), None):
        raise InputError(f"{path}: this is a folder. Did you mean {meant}?")
    document, tables = _read(read_file(path, MAX_BYTES))
    return _study(document, tables, _inputs(tables, str(path), path.parent.joinpath), str(path))


def build_study(document: Mapping[str, Any], data: object, source: str = "problem") -> Study:
    """Build a study from the tables of a problem file, given as Python values.

    `data` and the document's `conditions` are each a path, an Arrow table, a data frame, a
    mapping of column names to arrays, or a list of those.
    """
    conditions = document.get("conditions")
    with within(source):
        plain = plain_document({**document, "conditions": None})
        tables = validate_document(plain)
    return _study(plain, tables, _Inputs(_several(data), _several(conditions)), source)


def _several(given: object) -> Sequence[object]:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def main_file(names: Container[str]) -> str:
    """Return which of a problem's files names the others."""
    return PETAB_FILE if PETAB_FILE in names and PROBLEM_FILE not in names else PROBLEM_FILE


def study_from_files(files: Mapping[str, bytes], source: str) -> Study:
    """Build a study from `problem.toml` or `problem.yaml`. It reads nothing but `files`."""

    def content(name: str) -> bytes:
        key = name if name in files else posixpath.normpath(name)
        if key not in files:
            raise InputError(
                f"{source}: {quoted(name)} is not among the files given."
                f"{suggestion(name, files)} Send the problem together with its tables."
            )
        return files[key]

    if main_file(files) == PETAB_FILE:
        return petab_study(File(source, files[PETAB_FILE]), lambda name: File(name, content(name)))
    document, tables = _read(File(source, content(PROBLEM_FILE)))
    inputs = _inputs(tables, source, lambda name: File(name, content(split_sheet(name)[0])))
    return _study(document, tables, inputs, source)


def study_files(study: Study) -> dict[str, bytes]:
    """Return PEtab's files, or a problem file and its tables: they load as the same study."""
    if study.petab:
        return dict(study.petab.files)
    data = study.measurements
    columns: list[Sequence[Cell]] = [
        [study.experiments[index].name for index in data.experiment.tolist()],
        data.time.tolist(),
        [study.observables[index].name for index in data.observable.tolist()],
        _given_values(study),
        _given_sd(study),
    ]
    table = table_file("data", ROLES, columns)
    document = {"format": FORMAT, "data": table.name, **study.document}
    return {PROBLEM_FILE: format_toml(document), table.name: table.content, **study.files}


def _read(file: File) -> tuple[dict[str, Any], ProblemTables]:
    file.check_size(MAX_BYTES)
    text = file.text()
    with within(file.name):
        document = plain_document(parse_toml(text))
        return document, validate_document(document)


def _inputs(tables: ProblemTables, source: str, find: Callable[[str], object]) -> _Inputs:
    if not tables.data:
        raise InputError(
            f"{source}: 'data' is missing. Write data = \"data.csv\" above the first [table]."
        )
    named = tables.data, tables.conditions
    return _Inputs(*([find(name.replace("\\", "/")) for name in each] for each in named))


def _named(data: Sequence[object], source: str, key: str = "data") -> list[tuple[str, object]]:
    if not 0 < len(data) <= MAX_TABLES:
        raise InputError(
            f"{source}: {key}: there are {len(data):,} tables. Give 1 to {MAX_TABLES:,}."
        )
    seen = set()
    for item in data:
        name = item.name if isinstance(item, File) else item
        if isinstance(name, str | os.PathLike):
            if (path := os.path.normpath(name)) in seen:
                raise InputError(
                    f"{source}: {key}: {quoted(os.path.basename(path))} is listed twice"
                    f"{', which would double its weight' * (key == 'data')}. List it once."
                )
            seen.add(path)
    return [(f"{key}[{i}]" if len(data) > 1 else key, item) for i, item in enumerate(data)]


def _study(
    document: Mapping[str, Any], tables: ProblemTables, inputs: _Inputs, source: str
) -> Study:
    with within(source):
        symbols = Symbols(tables)
        network = build_network(tables, symbols)
    # What says where the tables were and how they were laid out is spent once they are read.
    spent = ("format", "data", "conditions", "columns")
    kept = {key: table for key, table in document.items() if key not in spent}
    files, notes = {}, list[str]()
    if inputs.conditions:
        named = _named(inputs.conditions, source, "conditions")
        conditions, notes = read_conditions(named, tables, symbols)
        tables, file = with_conditions(tables, conditions), conditions_file(conditions)
        kept["conditions"], files[file.name] = file.name, file.content
    found = read_measurements(_named(inputs.data, source), tables, network.observables, source)
    with within(source):
        likelihood = noise_model(tables, network, found)
        tables, network = with_relative_sd(tables, network, found, likelihood)
        estimates = {
            name: each
            for name, each in tables.parameters.items()
            if isinstance(each, EstimateTable)
        }
        experiments = build_experiments(tables, symbols, network, found.experiments)
        check_signs(network, tables.inputs, experiments, bounds_of(estimates))
        measured = measured_symbols(
            len(experiments), found.observables, found.measurements, likelihood
        )
        box, laid_out = lay_out_parameters(estimates, network, experiments, measured)
        if likelihood is not None:
            likelihood = replace(likelihood, priors=declared_priors(estimates, box))
    return Study(
        source=source,
        states=tuple(tables.states),
        inputs=tuple(tables.inputs),
        fluxes=network.fluxes,
        observables=found.observables,
        experiments=laid_out,
        box=box,
        measurements=found.measurements,
        document=kept | {"search": tables.search},
        likelihood=likelihood,
        notes=(*notes, *found.notes),
        files=files,
        variable=tables.variable or "time",
    )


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
