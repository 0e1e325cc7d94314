"""Puts the tables of a problem file, and the files that they name, together as a study."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skerry.models.core.box import Box
from skerry.models.core.errors import InputError, within
from skerry.models.core.files import File
from skerry.models.core.wording import quoted
from skerry.models.formats.sbml.loading import sbml_model
from skerry.models.formats.toml.changes import with_values
from skerry.models.formats.toml.conditions import (
    all_experiments,
    conditions_file,
    read_conditions,
    with_conditions,
)
from skerry.models.formats.toml.experiments import build_experiments
from skerry.models.formats.toml.measurements import MAX_TABLES, no_measurements, read_measurements
from skerry.models.formats.toml.network import build_network
from skerry.models.formats.toml.noise_and_priors import (
    declared_priors,
    noise_model,
    with_relative_sd,
)
from skerry.models.formats.toml.parameters import (
    lay_out_parameters,
    localised,
    measured_symbols,
    with_missing,
)
from skerry.models.formats.toml.sbml_dynamics import stated_values
from skerry.models.formats.toml.schema import ProblemTables, validate_document
from skerry.models.formats.toml.signs import check_signs, may_turn_negative
from skerry.models.formats.toml.symbols import Symbols
from skerry.models.formats.toml.variants import Conditions
from skerry.models.formulas.algebra import symbols as symbols_in
from skerry.models.study.description import Study

MODEL_FILE = "model.xml"


@dataclass(frozen=True)
class Sources:
    """What a problem names. Tables are paths, files or values in memory."""

    model: File | None
    data: Sequence[object]
    conditions: Sequence[object]
    experiment: str | None = None  # of data that name none


@dataclass(frozen=True)
class Variation:
    """Other values for a study's names, under which it keeps its box."""

    values: Mapping[str, float]
    box: Box
    grows: bool = False  # whether the box gains what any state, flux or observable depends on


def assemble(
    document: Mapping[str, Any],
    tables: ProblemTables,
    sources: Sources,
    source: str,
    variation: Variation | None = None,
) -> Study:
    """Build the study. `tables` is the document once it is validated."""
    model = sbml_model(sources.model) if sources.model else None
    with within(source):
        symbols = Symbols(tables, model)
    conditions, notes, spent = Conditions(), list[str](), list[str]()
    if sources.conditions:
        named = _named(sources.conditions, source, "conditions")
        conditions, notes, spent = read_conditions(named, tables, symbols)
    with within(source):
        if variation and variation.values:
            document, conditions = with_values(document, conditions, variation.values, symbols)
            tables = validate_document(document)
        tables = with_conditions(tables, conditions)
        stated = stated_values(model, tables.estimates) if model else {}
        tables = _starting_at(tables, stated)
        network = build_network(tables, symbols)
    found = no_measurements(tables, network.observables)
    if sources.data:
        data, declared = _named(sources.data, source), all_experiments(document, conditions)
        read = partial(read_measurements, data, tables, symbols, meant=sources.experiment)
        found = read(network.observables, declared, source, spent)
        if found.conditions is not None:
            conditions = found.conditions
            document = {key: table for key, table in document.items() if key != "experiments"}
            tables = with_conditions(tables.model_copy(update={"experiments": {}}), conditions)
            with within(source):
                network, before = build_network(tables, symbols), network
            if network.observables != before.observables:  # as when the data size a compartment
                found = read(network.observables, declared, source, spent)
    with within(source):
        likelihood = noise_model(tables, network, found) if sources.data else None
        tables, network = with_relative_sd(tables, network, found, likelihood)
        design = build_experiments(tables, symbols, network, found.experiments)
        check_signs(network, design.experiments, tables.bounds, bool(model))
        signed = may_turn_negative(network, design, tables.bounds, bool(model))
        count = len(design.experiments)
        if sources.data:
            measured = measured_symbols(count, found.observables, found.measurements, likelihood)
        else:
            measured = [frozenset(symbols_in(*network.formulas()))] * count
        box = variation.box if variation else lay_out_parameters(tables, network, design, measured)
        if variation and variation.grows:
            everything = [frozenset(symbols_in(*network.formulas()))] * count
            box = with_missing(box, tables, network, design, everything)
        if likelihood is not None:
            likelihood = replace(likelihood, priors=declared_priors(tables.estimates, box))
    if stated and not variation:
        own = np.array([stated.get(name.partition("[")[0], np.nan) for name in box.names])
        box = replace(box, stated=np.where(np.isnan(box.start), own, box.start))
    if model and model.constraints:
        notes.append("The model's constraints change no equation, and are not checked.")
    # What says where the tables were and how they were laid out is spent once they are read.
    places = ("format", "model", "data", "conditions", "columns")
    stored = {
        "model": sources.model and File(MODEL_FILE, sources.model.content),
        "conditions": conditions_file(conditions) if conditions else None,
    }
    files = {key: file for key, file in stored.items() if file}
    kept = {key: table for key, table in document.items() if key not in places}
    return Study(
        source=source,
        states=design.states,
        inputs=network.dynamics.inputs,
        fluxes=network.dynamics.fluxes,
        observables=found.observables,
        experiments=localised(tables, design, box),
        box=box,
        measurements=found.measurements,
        document={key: file.name for key, file in files.items()} | kept | {"search": tables.search},
        events=design.events,
        signed=signed,
        likelihood=likelihood,
        notes=(*notes, *found.notes),
        variable=tables.variable or "time",
        files={file.name: file.content for file in files.values()},
        definitions=network.dynamics.definitions(),
    )


def _starting_at(tables: ProblemTables, values: Mapping[str, float]) -> ProblemTables:
    """Give estimated parameters that have no start these values, where they are within bounds."""
    starts = {
        name: table.model_copy(update={"start": values[name]})
        for name, table in tables.estimates.items()
        if table.start is None and table.bounds[0] <= values.get(name, np.nan) <= table.bounds[1]
    }
    return tables.model_copy(update={"parameters": tables.parameters | starts})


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
