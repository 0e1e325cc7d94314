"""Data beyond a limit are refused at the piece that passes it."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skerry.models.core.files import File
from skerry.models.formats.toml import data_tables
from skerry.models.tables import pieces
from skerry.models.tables.table import Limits, Table
from tests.models.decay import decay, refusal, rows

ROWS = 2000


def saved(form, **columns):
    if form == "frame":
        return columns
    if form == "parquet":
        pq.write_table(pa.table(columns), sink := io.BytesIO())
        return File("d.parquet", sink.getvalue())
    lines = [columns, *zip(*columns.values(), strict=True)]
    return File("d.csv", "".join(",".join(map(str, line)) + "\n" for line in lines).encode(form))


@pytest.fixture
def rows_read(monkeypatch):
    """Make pieces and limits small, and count the rows that are unpacked."""
    monkeypatch.setattr(pieces, "PIECE_BYTES", 500)
    monkeypatch.setattr(pieces, "PIECE_CELLS", 100)
    monkeypatch.setattr(data_tables, "MAX_MEASUREMENTS", 200)
    counts, trimmed = [], Table.trimmed
    monkeypatch.setattr(Table, "trimmed", lambda self: counts.append(len(self)) or trimmed(self))
    return counts


@pytest.mark.parametrize("form", ["parquet", "utf-8", "utf-16"])
@pytest.mark.parametrize("on_disk", [False, True])
def test_reading_stops_at_too_many_measurements(rows_read, tmp_path, form, on_disk):
    data = saved(form, time=np.arange(ROWS), A=np.ones(ROWS))
    (path := tmp_path / data.name).write_bytes(data.content)
    assert "may have 200 measurements" in refusal(path if on_disk else data)
    assert sum(rows_read) < 300


@pytest.mark.parametrize("form", ["parquet", "utf-8"])
def test_too_many_cells_are_refused_by_the_first_piece(rows_read, monkeypatch, form):
    monkeypatch.setattr(data_tables, "LIMITS", Limits(cells=ROWS))
    data = saved(form, time=np.arange(ROWS), A=np.full(ROWS, np.nan))
    assert "the limits are 2,000 cells" in refusal(data)
    assert len(rows_read) <= 1


@pytest.mark.parametrize("form", ["frame", "parquet", "utf-8"])
def test_missing_values_do_not_count_and_pieces_join_up(rows_read, form):
    time = np.arange(ROWS)
    study = decay(saved(form, time=time, A=np.where(time % 10, np.nan, time)))
    assert [row[2:4] for row in rows(study)] == [(each, each) for each in range(0, ROWS, 10)]


def test_the_decimal_mark_of_a_late_piece_holds_for_all(rows_read):
    data = File("d.csv", b"time\tA\n" + b"1\t1,250\n" * 150 + b"2\t0,5\n")
    assert {row[3] for row in rows(decay(data))} == {1.25, 0.5}


def test_far_too_many_experiments_are_refused_before_any_is_named(monkeypatch):
    monkeypatch.setattr(data_tables, "MAX_EXPERIMENTS", 5)
    data = saved("utf-8", experiment=np.arange(60), time=np.ones(60), A=np.ones(60))
    assert refusal(data).startswith("d.csv: there are at least 60 experiments")
