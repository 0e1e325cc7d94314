"""Turn what a user names into data that a service can be sent. Paths are read here, not there."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from skerry.cluster.storage.store import RunStore
from skerry.console.terminal import warn
from skerry.fitting import check_counts, option_layers
from skerry.islands.core.settings import merge_settings
from skerry.loading import Location, as_problem, check_keywords
from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import study_files
from skerry.models.problem import Problem
from skerry.parameters import Named, named_values, starting_point
from skerry.results.standing import present_record
from skerry.runs.findings import REFITS
from skerry.runs.record import RESULT
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import SETTINGS, encoded, read_file
from skerry.screening.inputs import screen_files

_THE_SERVICES = ("out", "workers", "address", "resume", "progress")


@dataclass(frozen=True)
class Upload:
    kind: str
    options: str  # JSON
    files: Mapping[str, bytes]


def fit_upload(
    problem: Problem | Location,
    seed: int | None = None,
    start_from: Named | None = None,
    checkpoint_epochs: int | None = None,
    **search: Any,
) -> Upload:
    _refuse_placement(search)
    check_keywords(search, fit_upload, option_layers)
    check_counts(seed=seed, checkpoint_epochs=checkpoint_epochs)
    problem = as_problem(problem)
    settings = merge_settings(*option_layers(problem, **search))
    options: dict[str, Any] = {
        "seed": seed,
        "search": settings.model_dump(mode="json", exclude_unset=True),
        "checkpoint_epochs": checkpoint_epochs,
    }
    if start_from is not None:
        _, report = starting_point(problem.box, start_from)
        warn(report)
        _, options["start_from"] = named_values(start_from)
    text = json.dumps(options, sort_keys=True, default=int)  # the default is for NumPy's integers
    return Upload("fit", text, study_files(problem.study))


def screen_upload(data: object, **options: Any) -> Upload:
    _refuse_placement(options)
    return Upload("screen", "{}", screen_files(data, **options))


def analysis_upload(run: Location, **options: Any) -> Upload:
    from skerry.analysis.tasks import AnalysisRequest  # loads SciPy

    _refuse_placement(options)
    check_keywords(options, AnalysisRequest.of)
    request, store = AnalysisRequest.of(**options), RunStore(run)
    recipe = Recipe.read(store)
    if store.is_locked():
        raise InputError(f"{store.location} is still being written. Wait for that to end.")
    recipe.problem(store)  # which refuses files that have been edited
    names = [*recipe.files, SETTINGS] + [REFITS] * store.exists(REFITS)
    files = {name: read_file(store, name) for name in names}
    files[RESULT] = encoded(present_record(store))
    return Upload("analysis", request.model_dump_json(), files)


def _refuse_placement(options: Mapping[str, Any]) -> None:
    if misplaced := [key for key in _THE_SERVICES if key in options]:
        raise InputError(
            f"{misplaced[0]} is not an option of a submission, since the service decides where "
            "and when it runs. Follow the run with `wait`, and collect it with `fetch`."
        )
