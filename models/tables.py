"""Reads tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv


def read_table(data):
    if isinstance(data, str | Path):
        return pa.csv.read_csv(data)
    return pa.table(data)
