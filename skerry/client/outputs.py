"""What each kind of run gives back, and the files that it is read from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from skerry.cluster.storage.store import RunStore
from skerry.reporting.summary import summarise
from skerry.results.posterior import Posterior
from skerry.results.prediction import Prediction
from skerry.results.result import Result
from skerry.results.standing import present_record
from skerry.results.uncertainty import Uncertainty
from skerry.runs.findings import DRAWS, POSTERIOR, PREDICTED, PREDICTIONS, UNCERTAINTY
from skerry.runs.record import RESULT
from skerry.runs.stored import SETTINGS, read_record, read_table
from skerry.screening.results import TABLE
from skerry.screening.summary import SUMMARY, ScreenSummary


@dataclass(frozen=True)
class Output:
    files: tuple[str, ...]
    read: Callable[[RunStore], Any]
    has_checkpoints: bool = False  # which may be ahead of those files, if the run has not finished


RESULTS: Mapping[str, Output] = {
    "fit": Output(
        (SETTINGS, RESULT, "history.parquet", "migrations.parquet", "fitted.parquet"),
        lambda store: Result.load(store.location).detached(),
        has_checkpoints=True,
    ),
    "screen": Output((TABLE,), lambda store: read_table(store, TABLE)),
    "analysis": Output((UNCERTAINTY,), lambda store: read_record(store, UNCERTAINTY, Uncertainty)),
    "prediction": Output((PREDICTIONS, PREDICTED), Prediction.read),
    "posterior": Output((POSTERIOR, DRAWS), Posterior.read),
}
SUMMARIES: Mapping[str, Output] = {
    "fit": Output((RESULT,), lambda store: summarise(present_record(store)), has_checkpoints=True),
    "screen": Output((SUMMARY,), lambda store: str(read_record(store, SUMMARY, ScreenSummary))),
    "analysis": Output((UNCERTAINTY,), lambda store: str(RESULTS["analysis"].read(store))),
    "prediction": Output((PREDICTIONS, PREDICTED), lambda store: str(Prediction.read(store))),
    "posterior": Output((POSTERIOR, DRAWS), lambda store: str(Posterior.read(store))),
}
