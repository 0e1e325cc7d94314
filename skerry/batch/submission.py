"""`skerry.slurm`, and the handle on the job that it returns."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from time import monotonic, sleep
from typing import Any

from skerry.batch.sbatch import SCRIPT, Request, script_for
from skerry.batch.ticket import TICKET, NoAnswer, SlurmTicket, follow, read_ticket, write_state
from skerry.cluster.storage.store import RunStore
from skerry.console.terminal import warn
from skerry.console.wording import count
from skerry.fitting import check_counts, continued, new_recipe, option_layers, started
from skerry.islands.plan import useful_workers
from skerry.loading import Location, ProblemSource, as_problem, check_keywords
from skerry.models.core.errors import InputError
from skerry.parameters import Named
from skerry.results.result import Result
from skerry.runs.run_folder import claim
from skerry.runs.stored import SETTINGS

LONGEST_POLL_SECONDS = 30.0  # Slurm's controller serves everyone


class SlurmJob:
    """The job of the run in a folder. It holds nothing else, so any process can make one."""

    def __init__(self, run: Location) -> None:
        self._store = RunStore(_absolute(run))
        self.run = self._store.location
        self.id = self._ticket().job

    def __repr__(self) -> str:
        return f"SlurmJob({self.run!r})"

    def status(self) -> dict[str, Any]:
        """Return what `skerry status --json` prints."""
        return follow(self._store)

    def cancel(self) -> None:
        """End the job. A running search saves itself first, and can be continued."""
        self._ticket().cancel()

    def result(self, timeout: float | None = None) -> Result:
        """Wait until the run has finished, over any number of allocations.

        Raises `TimeoutError`, or `RuntimeError` if the job ends and the run has not finished.
        """
        deadline, pause = monotonic() + (inf if timeout is None else timeout), 0.5
        while self._is_active():
            if monotonic() >= deadline:
                raise TimeoutError(f"{self.run} is still {self.status()['state']}.")
            sleep(max(0, min(pause, deadline - monotonic())))
            pause = min(1.5 * pause, LONGEST_POLL_SECONDS)
        if (status := self.status())["state"] != "finished":
            cause = status.get("error", "Submit it with resume=True to continue.")
            raise RuntimeError(f"{self.run} has ended as {status['state']}. {cause}")
        return Result.load(self.run)

    def _is_active(self) -> bool:
        state = self.status()["state"]
        if state in ("queued", "running") or self._store.is_locked():
            return True
        with suppress(NoAnswer):
            return state != "finished" and bool(self._ticket().state())  # about to requeue
        return False

    def _ticket(self) -> SlurmTicket:
        if not (ticket := read_ticket(self._store)):
            raise InputError(f"{self.run} has no {TICKET}. Give a folder that `skerry slurm` made.")
        return ticket


def slurm(
    problem: ProblemSource,
    *,
    out: Location,
    nodes: int,
    time: str | int,
    sbatch: Sequence[str] = (),
    seed: int | None = None,
    start_from: Named | None = None,
    checkpoint_epochs: int | None = None,
    resume: bool = False,
    **search: Any,
) -> SlurmJob:
    """Submit a fit as a Slurm job that requeues itself until the run has finished.

    `time` is the limit of each allocation, in any form that sbatch takes, and `sbatch` holds more
    of its options. Other keywords are those of `fit`, apart from `workers`, `address` and
    `progress`. The problem and its data are copied into `out` now, so later edits change nothing.
    """
    check_keywords(search, slurm, option_layers)
    options = shlex.split(sbatch) if isinstance(sbatch, str) else [str(word) for word in sbatch]
    request = Request(nodes, str(time), options)
    check_counts(seed=seed, checkpoint_epochs=checkpoint_epochs)
    problem, run = as_problem(problem), _absolute(out)
    layers = option_layers(problem, **search)
    recipe, files = new_recipe(problem, layers, seed, checkpoint_epochs).describing(problem)
    script = script_for(run)
    # The job waits for this lock, so nothing need be written until Slurm has accepted it.
    with claim(run, resume=resume) as store:
        if earlier := read_ticket(store):
            _refuse_second_job(run, earlier)
        is_new = not store.exists(SETTINGS)
        recipe = recipe if is_new else continued(store, recipe, seed, layers)
        recipe = started(recipe, problem, start_from, warn, is_new)
        ticket = request.submit(script, store.path)
        recipe.write(store, files)
        store.write(SCRIPT, script)
        ticket.write(store)
        write_state(store, "queued")
    cores = useful_workers(recipe.search, problem.searched)
    warn(f"This search can keep {count(cores, 'core')} busy. More islands would use more.")
    return SlurmJob(run)


def _refuse_second_job(run: str, earlier: SlurmTicket) -> None:
    try:
        state = earlier.state()
    except NoAnswer as error:
        raise InputError(
            f"{run} may still have Slurm job {earlier.job}, and Slurm cannot be asked: {error}. "
            f"Try again or, if the run comes from another site, delete its {TICKET}."
        ) from None
    if state:
        raise InputError(
            f"{run} has Slurm job {earlier.job} in the queue, as {state}. "
            f"Wait for it, or end it with `scancel {earlier.job}`."
        )


def _absolute(run: Location) -> str:
    return os.fspath(RunStore(run).path or run)
