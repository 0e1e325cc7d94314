"""What each kind of run gives back, and the files that it is read from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from skerry.analysis.findings import UNCERTAINTY
from skerry.analysis.uncertainty import Uncertainty
from skerry.cluster.store import RunStore
from skerry.record import RESULT, Record
from skerry.result import Result
from skerry.screening.results import TABLE
from skerry.screening.summary import SUMMARY, ScreenSummary
from skerry.stored import read_record, read_table
from skerry.summary import summarise


@dataclass(frozen=True)
class Output:
    files: tuple[str, ...]
    read: Callable[[RunStore], Any]


RESULTS: Mapping[str, Output] = {
    "fit": Output(
        (RESULT, "history.parquet", "migrations.parquet", "fitted.parquet"),
        lambda store: Result.load(store.location),
    ),
    "screen": Output((TABLE,), lambda store: read_table(store, TABLE)),
    "analysis": Output((UNCERTAINTY,), lambda store: read_record(store, UNCERTAINTY, Uncertainty)),
}
SUMMARIES: Mapping[str, Output] = {
    "fit": Output((RESULT,), lambda store: summarise(read_record(store, RESULT, Record))),
    "screen": Output((SUMMARY,), lambda store: str(read_record(store, SUMMARY, ScreenSummary))),
    "analysis": Output((UNCERTAINTY,), lambda store: str(RESULTS["analysis"].read(store))),
}
