"""Analyses of finished fits as a kind of work: see `kinds.WorkKind`."""

import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, ValidationError

from skerry.analysis.appraisal import planned_bytes
from skerry.analysis.refits import Refits
from skerry.analysis.running import AnalysisProgress
from skerry.analysis.tasks import AnalysisRequest
from skerry.analyzing import analyze_folder, subject_of
from skerry.cluster.storage.store import RunStore
from skerry.memory import MemoryPlan
from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import main_file, study_from_files
from skerry.models.problem import Problem
from skerry.results.uncertainty import Uncertainty
from skerry.runs.findings import REFITS, UNCERTAINTY
from skerry.runs.record import RESULT, Record
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import SETTINGS, Model, read_record
from skerry.service.kinds import REQUEST
from skerry.service.options import parse_options
from skerry.service.shares import Needs

PROGRESS = "progress.json"
PROGRESS_SECONDS = 1.0


def prepare(
    options: str, files: Mapping[str, bytes], store: RunStore, address: str | None
) -> Needs:
    request = parse_options(options, AnalysisRequest)
    recipe, record = _uploaded(files, SETTINGS, Recipe), _uploaded(files, RESULT, Record)
    own = {name: files[name] for name in files.keys() - {SETTINGS, RESULT, REFITS}}
    problem = Problem.from_study(study_from_files(own, main_file(own)))
    needed = _needs(problem, recipe, record, request)
    recipe, canonical = recipe.describing(problem)  # so the upload names no file that is written
    recipe.write(store, canonical)
    kept: dict[str, BaseModel] = {RESULT: record, REQUEST: request}
    if REFITS in files:
        kept[REFITS] = _uploaded(files, REFITS, Refits)
    for name, content in kept.items():
        store.write(name, content.model_dump_json().encode())
    return needed


def run(store: RunStore, share: Callable[[], int], address: str | None, needs: Needs) -> bool:
    due = -math.inf

    def note(now: AnalysisProgress) -> None:
        nonlocal due
        if now.tasks and (now.seconds >= due or now.tasks_done == now.tasks):
            due = now.seconds + PROGRESS_SECONDS
            store.write(PROGRESS, json.dumps({"format": 1, **asdict(now)}).encode())

    try:
        analyze_folder(store, read_record(store, REQUEST, AnalysisRequest), share, address, note)
    except KeyboardInterrupt:
        return False
    return True


def progress(store: RunStore) -> dict[str, Any]:
    status = json.loads(store.read(PROGRESS)) if store.exists(PROGRESS) else {}
    return {key: value for key, value in status.items() if key != "format"}


def saved(store: RunStore) -> int:
    return len(read_record(store, REFITS, Refits)) if store.exists(REFITS) else 0


def is_done(store: RunStore) -> bool:
    with suppress(InputError):
        return not read_record(store, UNCERTAINTY, Uncertainty).unfinished
    return False


def needs(store: RunStore) -> Needs:
    recipe, record = Recipe.read(store), read_record(store, RESULT, Record)
    return _needs(
        recipe.problem(store), recipe, record, read_record(store, REQUEST, AnalysisRequest)
    )


def inputs(options: str, store: RunStore) -> object:
    fit = read_record(store, RESULT, Record).identity
    return Recipe.read(store), fit, read_record(store, REQUEST, AnalysisRequest)


def _needs(problem: Problem, recipe: Recipe, record: Record, request: AnalysisRequest) -> Needs:
    subject = subject_of(record.as_fitted(problem), record, recipe.search)
    tasks, plan = request.tasks(subject), MemoryPlan.of(problem, recipe.search)
    held = planned_bytes(subject)
    worker = plan.worker + plan.populations * bool(request.seeds) + held * request.leave_out
    return Needs(cpus=max(1, len(tasks)), worker_bytes=worker, held_bytes=held)


def _uploaded(files: Mapping[str, bytes], name: str, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(files[name])
    except (KeyError, ValidationError):
        raise InputError(f"An analysis needs {name}, as it is in the fit's run folder.") from None
