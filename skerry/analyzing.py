"""`analyze`: settle which fit is meant, and hand it to an `Analysis`."""

from collections.abc import Callable, Sequence

import numpy as np

from skerry.analysis.running import Analysis, AnalysisProgress
from skerry.analysis.subject import Subject
from skerry.analysis.tasks import AnalysisRequest
from skerry.cluster.storage.store import RunStore
from skerry.fitting import check_counts
from skerry.islands.core.settings import SearchSettings, merge_settings
from skerry.loading import Location, as_problem, search_layers
from skerry.models.core.errors import InputError
from skerry.models.objectives.calibration import Calibration
from skerry.models.problem import Problem
from skerry.results.recovery import bring_up_to_date
from skerry.results.result import Result
from skerry.results.uncertainty import Uncertainty
from skerry.runs.record import Record
from skerry.runs.run_folder import Recipe


def analyze(
    fit: Location | Result | Problem,
    result: Record | None = None,
    *,
    profiles: bool | str | Sequence[str] = False,
    bootstrap: int = 0,
    seeds: int = 0,
    leave_out: bool = False,
    workers: int | None = None,
    address: str | None = None,
    progress: bool | Callable[[AnalysisProgress], None] = False,
) -> Uncertainty:
    """Say how far a fit can be trusted.

    Give a run folder, a result that `fit` or `curve_fit` has just returned, or a problem and its
    result. Only a folder is written to, and there a second call adds to the first. `profiles` is
    True, or the names of some parameters. The other keywords are the options of `skerry analyze`.

    Ctrl-C raises `KeyboardInterrupt`. In a folder, the same call then goes on where it stopped.
    """
    check_counts(workers=workers)
    request = AnalysisRequest.of(profiles, bootstrap, seeds, leave_out)
    if isinstance(fit, Result) and result is None:
        if (origin := fit.origin) is None:
            raise InputError(
                "This result was loaded or copied, so it does not know its problem. Give its run "
                "folder, or the problem and then the result."
            )
        result, (objective, settings) = fit, origin
    elif isinstance(fit, Result) or not isinstance(result, Record | None):
        raise InputError("Give the problem first, and then the `Result` of its fit.")
    elif result is not None:
        objective = problem = result.as_fitted(as_problem(fit))
        origin = result.origin if isinstance(result, Result) else None
        settings = origin[1] if origin else merge_settings(*search_layers(problem, None, None, {}))
    elif isinstance(fit, Problem):
        raise InputError("A problem has no fit of its own. Give its `Result` too.")
    else:
        return analyze_folder(RunStore(fit), request, workers, address, progress)
    subject = subject_of(objective, result, settings)
    analysis = Analysis(subject, result, settings, None, workers, address)
    return Uncertainty(**dict(analysis.run(request, progress)))


def analyze_folder(
    store: RunStore,
    request: AnalysisRequest,
    workers: int | Callable[[], int] | None,
    address: str | None,
    progress: bool | Callable[[AnalysisProgress], None],
) -> Uncertainty:
    Recipe.read(store)  # before the lock writes into what may be no run
    with store.lock():
        recipe, record = Recipe.read(store), bring_up_to_date(store)
        subject = subject_of(record.as_fitted(recipe.problem(store)), record, recipe.search)
        analysis = Analysis(subject, record, recipe.search, store, workers, address)
        return Uncertainty(**dict(analysis.run(request, progress)))


def subject_of(objective: Calibration, record: Record, settings: SearchSettings) -> Subject:
    """Refuse a result that is not this objective's."""
    if not record.parameters:
        raise InputError("The fit has no parameters yet. Resume it, and then analyse it.")
    box, subject = objective.box, Subject(objective, record.x, bool(settings.sparsity))
    if not (
        tuple(record.parameters) == box.names
        and np.all((box.lower <= record.x) & (record.x <= box.upper))
        and np.isclose(subject.cost, record.cost, 1e-3, (100 * subject.resolution) ** 2)
    ):
        raise InputError(
            "The result is not a fit of this problem: its parameters, its bounds or its cost "
            "differ. Give the problem and the data that were fitted. If an earlier skerry "
            "simulated it differently, `skerry resume` brings the run up to date."
        )
    return subject
