"""A handle on one run of a service."""

import json
import math
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skerry.client.connection import Connection, ServiceError
from skerry.client.unpacking import check_vacant, unpack
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.service.protocol import RunStatus, check_id

if TYPE_CHECKING:
    import pyarrow as pa

    from skerry.client.outputs import Output
    from skerry.results.result import Result

SPOOL_BYTES = 2**28  # an archive up to this size can be fetched while the temporary folder is full
_OF_A_FIT = ("analysis", "prediction", "posterior")


class RunError(ServiceError):
    """A run failed or was cancelled. `result` holds its best so far, if it has one."""

    def __init__(self, status: RunStatus, result: "Result | None" = None) -> None:
        how = f"failed: {status.error}" if status.state == "failed" else "was cancelled."
        super().__init__(f"Run {status.id} {how}")
        self.status = status
        self.result = result


class Run:
    """It holds only the id, so `Client.attach` makes an equal one anywhere."""

    def __init__(self, connection: Connection, id: str) -> None:
        self.id = check_id(id)
        self._connection = connection
        self._path = f"/runs/{id}"

    def __repr__(self) -> str:
        return f"<Run {self.id} at {self._connection.url}>"

    def status(self) -> RunStatus:
        return self._ask("GET", "")

    def history(self) -> "pa.Table":
        """Return `epoch`, `cost`, `evaluations` and `seconds`, up to the last checkpoint."""
        import pyarrow as pa

        columns = {"epoch": "int64", "cost": "float64", "evaluations": "int64", "seconds": "double"}
        rows = self._connection.ask("GET", f"{self._path}/history", json.loads)
        return pa.Table.from_pylist(rows, pa.schema(columns.items()))

    def wait(
        self, timeout: float | None = None, progress: bool | Callable[[RunStatus], None] = False
    ) -> RunStatus:
        """Return the status once the run has ended in any way, or raise `TimeoutError`.

        `progress` shows the run on standard error, or is a function to call with each status.
        """
        if timeout is not None and not timeout >= 0:
            raise InputError(f"timeout cannot be {timeout}. Give seconds, from 0.")
        from skerry.client.display import Ticker

        watch = Ticker() if progress is True else progress
        began = time.monotonic()
        deadline = math.inf if timeout is None else began + timeout
        while not (status := self._ask("GET", "", deadline)).has_ended:
            if callable(watch):
                watch(status)
            if (now := time.monotonic()) >= deadline:
                raise TimeoutError(f"Run {self.id} is still {status.state} after {timeout:g} s.")
            time.sleep(min(0.03 + (now - began) / 20, 2.0, deadline - now))
        return status

    def result(
        self, timeout: float | None = None, progress: bool | Callable[[RunStatus], None] = False
    ) -> Any:
        """Wait, and return what the local function would, or raise `RunError`."""
        from skerry.client.outputs import RESULTS

        status = self.wait(timeout, progress)
        result = self._read(RESULTS, status)
        if status.state != "finished":
            raise RunError(status, result)
        return result

    def summary(self) -> str | None:
        """Wait, and return what the local command would print, if the run has come that far."""
        from skerry.client.outputs import SUMMARIES

        text: str | None = self._read(SUMMARIES, self.wait())
        return text

    def fetch(self, out: str | PathLike[str]) -> None:
        """Copy the run folder, as it is now, to a new or empty folder or its URI.

        An analysis, a prediction or a posterior can also be fetched into the folder of its fit.
        """
        store = RunStore(out)
        if not store.is_empty() and (kind := self.status().kind) in _OF_A_FIT:
            from skerry.results.adoption import adopt

            with tempfile.TemporaryDirectory() as folder:
                self._download(theirs := RunStore(folder), ())
                return adopt(theirs, store, kind)
        check_vacant(store)
        self._download(store, ())

    def cancel(self) -> RunStatus:
        """Stop the run, and return its status once it has saved its best result so far."""
        status = self._ask("POST", "/cancel")
        return status if status.has_ended else self.wait()

    def resume(self) -> RunStatus:
        """Queue a cancelled or failed run again, to go on from its last checkpoint."""
        return self._ask("POST", "/resume")

    def delete(self) -> None:
        """Remove a run that has ended, and its folder, from the service."""
        self._connection.ask("DELETE", self._path, bytes)

    def _ask(self, method: str, action: str, deadline: float = math.inf) -> RunStatus:
        parse = RunStatus.model_validate_json
        return self._connection.ask(method, self._path + action, parse, deadline)

    def _read(self, outputs: Mapping[str, "Output"], status: RunStatus) -> Any:
        from skerry.runs.memory_store import copy_files
        from skerry.runs.stored import SETTINGS

        if not (output := outputs.get(status.kind)):
            raise InputError(f"This skerry cannot read a {status.kind!r}. Use `fetch` instead.")
        is_finished = status.state == "finished"
        only = output.files if is_finished or not output.has_checkpoints else ()
        with tempfile.TemporaryDirectory() as folder:
            self._download(store := RunStore(Path(folder, self.id)), only)
            if SETTINGS in only:  # which names the files of the problem
                names = json.loads(store.read(SETTINGS))["files"]
                self._download(problem := RunStore(Path(folder, f"{self.id}.problem")), names)
                copy_files(problem.names(), problem, store)
            try:
                return output.read(store)
            except InputError:
                if is_finished:
                    raise
                return None  # it did not come that far

    def _download(self, store: RunStore, only: Sequence[str]) -> None:
        with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as file:
            self._connection.download(f"{self._path}/archive", file, params={"only": only})
            unpack(file, store)
