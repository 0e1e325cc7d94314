"""`sample`: draw from the posterior of a fit."""

from collections.abc import Callable

import numpy as np

from skerry.analysis.mcmc.density import Density
from skerry.analysis.mcmc.sampler import Sampler, blocks_for
from skerry.analysis.mcmc.summary import summarised
from skerry.analysis.noise_level import NoiseLevel
from skerry.analysis.running import AnalysisError, AnalysisProgress
from skerry.analysis.subject import Subject
from skerry.cluster.storage.tables import table
from skerry.cluster.workers.cores import Workers
from skerry.fitting import check_counts
from skerry.loading import validated
from skerry.models.core.errors import InputError
from skerry.results.opening import FitSource, OpenFit, opened
from skerry.results.posterior import Posterior
from skerry.runs.posterior import USUAL_CHAINS, USUAL_DRAWS, SampleRequest, column_of
from skerry.runs.record import Record
from skerry.supervisor import supervised

MOST_PARAMETERS, MOST_VALUES = 2_000, 50_000_000


def sample(
    fit: FitSource,
    result: Record | None = None,
    *,
    draws: int = USUAL_DRAWS,
    chains: int = USUAL_CHAINS,
    seed: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    progress: bool | Callable[[AnalysisProgress], None] = False,
) -> Posterior:
    """Return draws of the posterior, with their diagnostics. Check that they have `converged`.

    Give a run folder, a result, or a problem and its result. `draws` counts those that are kept, of
    all chains, and `seed` is by default the fit's. The folder or the result keeps the chains, so
    a call goes on from an earlier one that was stopped or that asked for fewer draws.
    """
    check_counts(workers=workers)
    request = sample_request(draws, chains, seed)
    with opened(fit, result) as found:
        return sample_fit(found, request, workers, address, progress)


def sample_request(
    draws: int = USUAL_DRAWS, chains: int = USUAL_CHAINS, seed: int | None = None
) -> SampleRequest:
    check_counts(draws=draws, chains=chains, seed=seed)
    return validated(SampleRequest, {"draws": draws, "chains": chains, "seed": seed})


def density_for(subject: Subject, request: SampleRequest) -> Density:
    """Refuse a fit that cannot be sampled."""
    density, size = Density(subject), len(subject.x)
    if size > MOST_PARAMETERS or size * request.draws > MOST_VALUES:
        raise InputError(
            f"Sampling is limited to {MOST_PARAMETERS:,} parameters, and to {MOST_VALUES:,} "
            "parameters times draws. Ask for fewer draws, or use `skerry predict`."
        )
    if not len(density.box):
        raise InputError("Every parameter is pruned, so there is nothing to sample.")
    if not density.knows_noise and len(subject.sd) <= size:
        NoiseLevel.at(subject, lambda: None)  # which refuses data that say nothing of their noise
    return density


def sample_fit(
    fit: OpenFit,
    request: SampleRequest,
    workers: Workers,
    address: str | None,
    progress: bool | Callable[[AnalysisProgress], None],
) -> Posterior:
    density, record, chains = density_for(fit.subject, request), fit.record, request.chains
    seed, blocks = (
        record.seed if request.seed is None else request.seed,
        blocks_for(request.draws, chains),
    )
    outlying = record.uncertainty.outlying_fits if record.uncertainty else ()
    known = [each.x for each in (*record.other_optima, *outlying)]
    with supervised(progress, AnalysisError) as show:

        def report(done: int, workers: int) -> None:
            show(AnalysisProgress(blocks * chains, done, 0.0, workers, "block"))

        sampler = Sampler(density, known, record.identity, seed, chains, fit.store, report)
        unit = sampler.run(blocks, workers, address)
        summary = summarised(density, record, unit, request.draws, seed)
    draw, chain = np.meshgrid(np.arange(unit.shape[1]), np.arange(chains))
    kept = draw * chains + chain < request.draws
    values = zip(map(column_of, record.parameters), density.parameters(unit[kept]).T, strict=True)
    posterior = Posterior(
        summary, table({"chain": chain[kept], "draw": draw[kept], **dict(values)})
    )
    posterior.write(fit.store)
    return posterior
