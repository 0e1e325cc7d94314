"""The history and the migration log, which grow by an epoch at a time."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import from_parquet, table, to_parquet

HISTORY = np.dtype(
    [
        ("epoch", "i8"),
        ("island", "i4"),
        ("best_cost", "f8"),
        ("median_cost", "f8"),
        ("generations", "i8"),
        ("evaluations", "i8"),
        ("seconds", "f8"),
    ]
)
MIGRATIONS = np.dtype(
    [("epoch", "i8"), ("source", "i4"), ("destination", "i4"), ("cost", "f8"), ("accepted", "?")]
)
BLOCK_ROWS = 50_000


class Journal:
    """Rows in epoch order. With a store, only the newest block stays in memory.

    Each block is a Parquet file named after its first epoch. The newest is rewritten until full.
    """

    def __init__(self, name: str, row: np.dtype[Any], store: RunStore | None) -> None:
        self.name = name
        self._row = row
        self._store = store
        self._folder = f"journal/{name}"
        self._block = bytearray()

    def add(self, rows: Sequence[tuple[Any, ...]]) -> None:
        self._block += np.array(rows, self._row).tobytes()

    def flush(self) -> None:
        if self._store and self._block:
            rows = self._rows()
            name = self._file(int(rows["epoch"][0]))
            self._store.write(name, to_parquet(self._table(rows)))
            if len(rows) >= BLOCK_ROWS:
                self._block.clear()

    def rewind(self, epochs: int) -> None:
        """Go back to a checkpoint, dropping the rows that will be made again."""
        assert self._store
        for name in reversed(self._files()):
            if name < self._file(epochs) and len(rows := self._stored(name)):
                self._block += rows[rows["epoch"] < epochs].tobytes()
                return
            self._store.delete(name)

    def read(self, epochs: float = np.inf) -> pa.Table:
        """Return the first epochs. The table of the last stop stands in for lost blocks."""
        rows, names = self._rows(), list[str]()
        with suppress(OSError):
            names = self._files()
        if len(rows):
            names = [name for name in names if name < self._file(int(rows["epoch"][0]))]
        rows = np.concatenate([*map(self._stored, names), rows])
        if len(np.unique(rows["epoch"])) < epochs:
            spare = self._stored(f"{self.name}.parquet")
            rows = np.concatenate([rows, spare[~np.isin(spare["epoch"], rows["epoch"])]])
            rows = rows[np.argsort(rows["epoch"], kind="stable")]
        return self._table(rows[rows["epoch"] < epochs])

    def _stored(self, name: str) -> NDArray[Any]:
        """Return a file's rows, of which a missing or damaged one has none."""
        if self._store:
            with suppress(ValueError, OSError, KeyError):
                block = from_parquet(self._store.read(name))
                rows = np.empty(len(block), self._row)
                for column in self._row.names or ():
                    rows[column] = block[column].to_numpy()
                return rows
        return np.empty(0, self._row)

    def _rows(self) -> NDArray[Any]:
        return np.frombuffer(bytes(self._block), self._row)

    def _table(self, rows: NDArray[Any]) -> pa.Table:
        return table({name: rows[name] for name in self._row.names or ()})

    def _file(self, epoch: int) -> str:
        return f"{self._folder}/{epoch:010d}.parquet"

    def _files(self) -> list[str]:
        names = self._store.names(self._folder) if self._store else []
        return [f"{self._folder}/{name}" for name in names if name[:10].isdigit()]


def read_history(store: RunStore) -> pa.Table:
    """Return a row per island and epoch, up to the last checkpoint of a run in any state."""
    return Journal("history", HISTORY, store).read()
