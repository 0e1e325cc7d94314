"""PEtab's simulation table: the measurement table, with what the model gives for each row."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Floats
from skerry.models.core.files import File
from skerry.models.study.description import Study
from skerry.models.tables.headers import Names
from skerry.models.tables.reading import read_table

_HEADERS = ("observableId", "time", "measurement")


def simulation_table(study: Study, simulated: Floats) -> pa.Table:
    """Return the rows in their files' order. `simulated` is in the study's order."""
    origin = study.petab
    assert origin is not None
    tables = [
        read_table(File(name, content), _HEADERS, empty=True)
        for name, content in origin.files.items()
        if name.startswith("petab-measurements")
    ]
    names = Names(_HEADERS)
    parts = [
        {
            name: table.text(index).to_pylist()
            for index, name in enumerate(names.spelt(table.headers))
            if name not in ("", "simulation")
        }
        for table in tables
    ]
    places = np.argsort(origin.rows)
    numbers = {"time": study.measurements.time[places], "measurement": simulated[places]}
    columns = {}
    for header in dict.fromkeys(header for part in parts for header in part):
        cells = [
            cell or None
            for part, table in zip(parts, tables, strict=True)
            for cell in part.get(header, [None] * len(table))
        ]
        column = pa.array(numbers[header]) if header in numbers else pa.array(cells, pa.string())
        if header.endswith("Parameters"):
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.float64())
        columns["simulation" if header == "measurement" else header] = column
    return pa.table(columns)
