"""Turn what a user names into data that a service can be sent. Paths are read here, not there."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from skerry.console.terminal import warn
from skerry.fitting import check_counts, option_layers
from skerry.islands.core.settings import merge_settings
from skerry.loading import ProblemSource, as_problem, check_keywords
from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import study_files
from skerry.models.tables.reading import table_bytes
from skerry.parameters import Named, named_values, starting_point
from skerry.results.standing import present_record
from skerry.runs.findings import REFITS
from skerry.runs.record import RESULT
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import SETTINGS, encoded, read_file
from skerry.screening.inputs import screen_files

_THE_SERVICES = ("out", "workers", "address", "resume", "progress")
T = TypeVar("T")


@dataclass(frozen=True)
class Upload:
    kind: str
    options: str  # JSON
    files: Mapping[str, bytes]


def fit_upload(
    problem: ProblemSource,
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


def analysis_upload(fit: object, **options: Any) -> Upload:
    from skerry.analysis.tasks import AnalysisRequest  # loads SciPy

    request = _requested(AnalysisRequest.of, options)
    return Upload("analysis", request.model_dump_json(), _fit_files(fit))


def prediction_upload(fit: object, **options: Any) -> Upload:
    from skerry.predicting import prediction_request

    request, tables = _requested(prediction_request, options)
    files = _fit_files(fit)
    for key, names in request.attachments().items():
        files |= zip(names, map(table_bytes, tables[key]), strict=True)
    return Upload("prediction", request.model_dump_json(), files)


def posterior_upload(fit: object, **options: Any) -> Upload:
    from skerry.sampling import sample_request

    request = _requested(sample_request, options)
    return Upload("posterior", request.model_dump_json(), _fit_files(fit))


def _requested(request: Callable[..., T], options: Mapping[str, Any]) -> T:
    _refuse_placement(options)
    check_keywords(options, request)
    return request(**options)


def _fit_files(fit: object) -> dict[str, bytes]:
    from skerry.results.opening import run_store

    recipe = Recipe.read(store := run_store(fit))
    if store.is_locked():
        raise InputError(f"{store.location} is still being written. Wait for that to end.")
    recipe.problem(store)  # which refuses files that have been edited
    names = [*recipe.files, SETTINGS] + [REFITS] * store.exists(REFITS)
    return {name: read_file(store, name) for name in names} | {
        RESULT: encoded(present_record(store))
    }


def _refuse_placement(options: Mapping[str, Any]) -> None:
    if misplaced := [key for key in _THE_SERVICES if key in options]:
        raise InputError(
            f"{misplaced[0]} is not an option of a submission, since the service decides where "
            "and when it runs. Follow the run with `wait`, and collect it with `fetch`."
        )
