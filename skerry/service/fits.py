"""Calibration as a kind of work: see `kinds.WorkKind`."""

import math
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from skerry.cluster.search.journal import read_history
from skerry.cluster.search.outcome import UNFINISHED
from skerry.cluster.search.status import NAME as STATUS
from skerry.cluster.search.status import read_status
from skerry.cluster.storage.store import RunStore
from skerry.console.terminal import warn
from skerry.fitting import new_recipe
from skerry.islands.plan import useful_workers
from skerry.loading import search_layers
from skerry.memory import MemoryPlan, affordable_workers
from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import main_file, study_from_files
from skerry.models.problem import Problem
from skerry.parameters import starting_point
from skerry.runner import Runner
from skerry.runs.record import RESULT, Record
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import read_record
from skerry.service.disk import tells_of_full_disk
from skerry.service.options import parse_options
from skerry.service.protocol import Epoch
from skerry.service.shares import Needs
from skerry.supervisor import Supervisor

_PROGRESS = ("epoch", "checkpoint_epoch", "cost", "evaluations", "seconds", "workers")


class FitOptions(BaseModel):
    """No field can name a file."""

    model_config = ConfigDict(extra="forbid", strict=True)

    seed: Annotated[int, Field(ge=0)] | None = None
    search: dict[str, Any] = {}
    checkpoint_epochs: Annotated[int, Field(ge=1)] | None = None
    start_from: dict[str, float] | None = None


class _Supervisor(Supervisor):
    def notify(self, text: str) -> None:
        """Stop when a checkpoint finds the disk full, rather than do work that would be lost."""
        super().notify(text)
        if tells_of_full_disk(text):
            signal.raise_signal(signal.SIGTERM)


def prepare(
    options: str, files: Mapping[str, bytes], store: RunStore, address: str | None
) -> Needs:
    asked = parse_options(options, FitOptions)
    problem = Problem.from_study(study_from_files(files, main_file(files)))
    layers = search_layers(problem, None, asked.search, {})
    recipe = new_recipe(problem, layers, asked.seed, asked.checkpoint_epochs)
    if asked.start_from is not None:
        start, _ = starting_point(problem.box, asked.start_from)
        recipe = recipe.model_copy(update={"start": start})
    affordable_workers(problem, recipe.search, 0, address, warn)  # or refuse it
    recipe, canonical = recipe.describing(problem)
    recipe.write(store, canonical)
    return _needs(problem, recipe)


def run(store: RunStore, share: Callable[[], int], address: str | None, needs: Needs) -> bool:
    with store.lock():
        recipe, here = Recipe.read(store), needs.starts_here(bool(address))
        runner = Runner(recipe.problem(store), share, address, _Supervisor(False), start_here=here)
        return runner.run(recipe, store).stop_reason != "interrupted"


def progress(store: RunStore) -> dict[str, Any]:
    if not store.exists(STATUS):
        return {"epoch": 0}
    status = read_status(store)
    return {key: status[key] for key in (*_PROGRESS, "stop_reason") if key in status}


def saved(store: RunStore) -> int:
    return progress(store).get("checkpoint_epoch") or 0


def history(store: RunStore) -> list[Epoch]:
    rows = read_history(store)
    epochs, firsts = np.unique(rows["epoch"].to_numpy(), return_index=True)
    costs = np.minimum.reduceat(rows["best_cost"].to_numpy(), firsts)
    evaluations = np.add.reduceat(rows["evaluations"].to_numpy(), firsts)
    totals = zip(epochs, costs, evaluations, rows["seconds"].to_numpy()[firsts], strict=True)
    return [
        Epoch(epoch=epoch, cost=cost if cost < math.inf else None, evaluations=n, seconds=seconds)
        for epoch, cost, n, seconds in totals
    ]


def is_done(store: RunStore) -> bool:
    with suppress(InputError):
        return read_record(store, RESULT, Record).stop_reason not in UNFINISHED
    return False


def needs(store: RunStore) -> Needs:
    recipe = Recipe.read(store)
    return _needs(recipe.problem(store), recipe)


def inputs(options: str, store: RunStore) -> object:
    is_drawn = parse_options(options, FitOptions).seed is None
    return Recipe.read(store).model_dump(exclude={"seed"} if is_drawn else None)


def _needs(problem: Problem, recipe: Recipe) -> Needs:
    plan = MemoryPlan.of(problem, recipe.search)
    return Needs(
        cpus=useful_workers(recipe.search, problem.searched),
        worker_bytes=plan.worker,
        held_bytes=plan.populations,
    )
