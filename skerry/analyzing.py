"""`analyze`: settle which fit is meant, and hand it to an `Analysis`."""

from collections.abc import Callable, Sequence

from skerry.analysis.refits import Refits
from skerry.analysis.running import Analysis, AnalysisProgress
from skerry.analysis.tasks import AnalysisRequest
from skerry.cluster.workers.cores import Workers
from skerry.fitting import check_counts
from skerry.results.opening import FitSource, OpenFit, opened
from skerry.results.uncertainty import Uncertainty
from skerry.runs.memory_store import MemoryStore
from skerry.runs.record import Record


def analyze(
    fit: FitSource,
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

    Give a run folder, a result, or a problem and its result. Only a folder is written to, and there
    a second call adds to the first. `profiles` is True, or the names of some parameters. The other
    keywords are the options of `skerry analyze`.

    Ctrl-C raises `KeyboardInterrupt`. In a folder, the same call then goes on where it stopped.
    """
    check_counts(workers=workers)
    request = AnalysisRequest.of(profiles, bootstrap, seeds, leave_out)
    with opened(fit, result) as found:
        return analyze_fit(found, request, workers, address, progress)


def analyze_fit(
    fit: OpenFit,
    request: AnalysisRequest,
    workers: Workers,
    address: str | None,
    progress: bool | Callable[[AnalysisProgress], None],
) -> Uncertainty:
    analysis = Analysis(fit.subject, fit.record, fit.settings, fit.store, workers, address)
    refits = Refits.read(fit.store, fit.record.identity)
    if isinstance(fit.store, MemoryStore):  # only in a folder does one call add to another
        refits = Refits(fit=refits.fit, members=refits.members)
    return Uncertainty(**dict(analysis.run(request, refits, progress)))
