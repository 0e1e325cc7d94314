"""Simulated tables of doses and responses, and ways to look at what was read from them."""

import io

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from skerry.screening.inputs import POINTS, screen_files

DOSES = [0.002, 0.008, 0.03, 0.12, 0.5, 2.0, 8.0, 32.0]


def hill(dose, start=100.0, end=10.0, ec50=0.4, slope=1.3):
    return end + (start - end) / (1 + (np.asarray(dose) / ec50) ** slope)


def curve(name, doses=DOSES, spread=1.0, **shape):
    """Two replicates, `spread` either side of the truth, which is thus the least-squares fit."""
    dose = np.repeat(doses, 2)
    response = hill(dose, **shape) + np.tile([-spread, spread], len(doses))
    return pd.DataFrame({"curve": name, "dose": dose, "response": response})


def many_curves(count):
    rng = np.random.default_rng(1)
    numbers = np.repeat(np.arange(count), len(DOSES))
    dose, ec50 = np.tile(DOSES, count), 10 ** rng.uniform(-1.5, 0.5, count)[numbers]
    response = rng.normal(hill(dose, end=100 * (numbers % 2), ec50=ec50), 2).round(2)
    return pd.DataFrame({"curve": [f"C{n}" for n in numbers], "dose": dose, "response": response})


def points(data, **options):
    """Return each curve's (dose, response) pairs, with None for what is missing."""
    rows = pq.read_table(io.BytesIO(screen_files(data, **options)[POINTS])).to_pylist()
    return {
        row["curve"]: [
            tuple(None if np.isnan(value) else round(value, 9) for value in pair)
            for pair in zip(row["dose"], row["response"], strict=True)
        ]
        for row in rows
    }


def by_curve(table):
    return {row["curve"]: row for row in table.to_pylist()}
