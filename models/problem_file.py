"""Turns a problem file and its tables, or the same given in Python, into a study."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skerry.models.document import parse_toml, plain_document
from skerry.models.experiments import build_experiments
from skerry.models.network import Symbols, build_network
from skerry.models.noise import curve_scales
from skerry.models.parameters import bounds_of, lay_out_parameters
from skerry.models.schema import EstimateTable, validate_document
from skerry.models.signs import check_signs
from skerry.models.study import Measurements, Study
from skerry.models.tables import read_table


def load_study(path: str | PathLike[str]) -> Study:
    """Read a problem file and the tables that it names."""
    document = parse_toml(Path(path).read_bytes())
    return build_study(document, Path(path).parent / document["data"], str(path))


def build_study(document: Mapping[str, Any], data: object, source: str = "problem") -> Study:
    """Build a study from the tables of a problem file and one long table of data."""
    document = plain_document(document)
    tables = validate_document(document)
    symbols = Symbols(tables)
    network = build_network(tables, symbols)
    rows = read_table(data).to_pydict()
    labels = rows.get("experiment") or [next(iter(tables.experiments), "default")] * len(
        rows["time"]
    )
    order = list(tables.experiments) or sorted(set(labels))
    seen = set(rows["observable"]) | set(tables.observables)
    observables = [each for name, each in network.observables.items() if name in seen]
    index = {each.name: i for i, each in enumerate(observables)}
    experiment = np.array([order.index(label) for label in labels])
    observable = np.array([index[name] for name in rows["observable"]])
    time, value = np.array(rows["time"], float), np.array(rows["value"], float)
    rank = np.lexsort((value, time, observable, experiment))
    experiment, observable, time, value = (a[rank] for a in (experiment, observable, time, value))
    logarithmic = np.array([each.transform != "linear" for each in observables])
    if "sd" in rows:
        sd = np.array(rows["sd"], float)[rank]
    else:
        sd = curve_scales(experiment, observable, value, logarithmic)
    measured: dict[str, set[str]] = {}
    for label, name in zip(labels, rows["observable"], strict=True):
        measured.setdefault(label, set()).add(name)
    experiments = build_experiments(tables, symbols, network, order)
    estimates = {n: t for n, t in tables.parameters.items() if isinstance(t, EstimateTable)}
    bounds = bounds_of(estimates)
    for each in experiments:
        check_signs(network.fluxes, tables.inputs, each, bounds, f" in experiment {each.name!r}")
    box, laid_out = lay_out_parameters(estimates, network, experiments, measured)
    return Study(
        source,
        tuple(tables.states),
        tuple(tables.inputs),
        network.fluxes,
        tuple(observables),
        laid_out,
        box,
        Measurements(experiment, observable, time, value, sd, "sd" in rows),
        {"search": {}} | document,
    )
