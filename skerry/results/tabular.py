"""What predictions and posteriors share: a table, with a summary of it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import pyarrow as pa

from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import to_parquet
from skerry.loading import Location
from skerry.models.core.errors import InputError
from skerry.results.standing import present_record
from skerry.runs.findings import FINDINGS, Finding, findings_about
from skerry.runs.stored import encoded, read_record, read_table

Summary = TypeVar("Summary", bound=Finding)


@dataclass(frozen=True, repr=False)
class Tabular(Generic[Summary]):
    """It has the fields of its summary, and the columns and methods of its Arrow table."""

    summary: Summary
    table: pa.Table

    file: ClassVar[str]  # that holds the summary
    model: ClassVar[Any]
    command: ClassVar[str]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.summary if name in self.model.model_fields else self.table, name)

    def __getitem__(self, column: str) -> pa.ChunkedArray:
        return self.table[column]

    def __len__(self) -> int:
        return len(self.table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return str(self)

    @classmethod
    def load(cls, run: Location) -> Self:
        """Read that of the run in a folder."""
        store = RunStore(run)
        if (found := cls.current(store, present_record(store).identity)) is None:
            raise InputError(
                f"{store.location} has no {cls.file} of its present result. "
                f"Run `skerry {cls.command}`."
            )
        return found

    @classmethod
    def current(cls, store: RunStore, fit: str) -> Self | None:
        """Return that of the result with this identity, if there is one."""
        return cls.read(store) if cls.file in findings_about(store, fit) else None

    @classmethod
    def read(cls, store: RunStore) -> Self:
        summary = read_record(store, cls.file, cls.model)
        return cls(summary, read_table(store, FINDINGS[cls.file][0]))

    def write(self, store: RunStore) -> None:
        store.delete(self.file)  # so that a kill leaves no summary of another table
        store.write(FINDINGS[self.file][0], to_parquet(self.table))
        store.write(self.file, encoded(self.summary))
