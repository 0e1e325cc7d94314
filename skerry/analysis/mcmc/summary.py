"""What the draws say, and whether they can be believed."""

from collections.abc import Iterator

import numpy as np

from skerry.analysis.judgement import some
from skerry.analysis.mcmc.convergence import diagnostics
from skerry.analysis.mcmc.density import Density
from skerry.analysis.mcmc.modes import around
from skerry.models.core.arrays import Floats
from skerry.runs.findings import LEVEL, Optimum
from skerry.runs.posterior import Marginal, OptimumShare, PosteriorSummary
from skerry.runs.record import Record

_LEVELS = (1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2
_NEAR = 0.1  # of an interval's width: an end this close to a bound is taken to be held by it
_CHECKED = 200  # draws, among which a better fit is looked for


def summarised(
    density: Density, record: Record, unit: Floats, draws: int, seed: int
) -> PosteriorSummary:
    """`unit` is (chains, draws, coordinates). Of a round that is not whole, no draw is used."""
    unit = unit[:, : draws // len(unit)]
    x, pooled = density.box.from_unit(unit), unit.reshape(-1, unit.shape[2])
    marginals = {}
    for j, name in enumerate(density.box.names):
        own = x[:, :, j]
        rhat, bulk, tail = (each if np.isfinite(each) else None for each in diagnostics(own))
        lower, median, upper = np.quantile(own, _LEVELS)
        marginals[name] = Marginal(
            mean=own.mean(),
            sd=own.std(ddof=1),
            median=median,
            lower=lower,
            upper=upper,
            rhat=rhat,
            ess_bulk=bulk,
            ess_tail=tail,
            prior=_prior(density, j),
        )
    return PosteriorSummary(
        fit=record.identity,
        draws=draws,
        chains=len(unit),
        seed=seed,
        converged=all(each.is_mixed and each.is_enough for each in marginals.values()),
        parameters=marginals,
        prior=_priors(density),
        optima=_shares(density, record, pooled),
        notes=tuple(_notes(density, record, pooled)),
    )


def _prior(density: Density, j: int) -> str:
    box = density.box
    span = f"{box.lower[j]:g} to {box.upper[j]:g}"
    if (prior := density.priors.get(box.names[j])) is None:
        return f"{'log-uniform' if box.log[j] else 'uniform'}, {span}"
    scale = f" of its {prior.scale}" * (prior.scale != "linear")
    return f"{prior.distribution}({', '.join(f'{a:g}' for a in prior.arguments)}){scale}, {span}"


def _priors(density: Density) -> str:
    flat = "uniform between the bounds, in the logarithm where the scale is log"
    if priors := list(density.priors):
        rest = f"; for the others, {flat}" * (len(priors) < len(density.box))
        flat = f"as stated for {some(priors)}, within the bounds{rest}"
    noise = "; the noise has its fitted shape, and a size with the prior 1/sd"
    return flat + noise * (not density.knows_noise)


def _shares(density: Density, record: Record, unit: Floats) -> tuple[OptimumShare, ...]:
    """Give each draw to the optimum that is the fewest of its own standard errors away."""
    if not record.other_optima:
        return ()
    optima = (Optimum(parameters=record.parameters, cost=record.cost), *record.other_optima)
    distances = np.full((len(optima), len(unit)), np.inf)
    for row, each in enumerate(optima):
        if mode := around(density, density.unit(each.x)):
            distances[row] = mode.distances(unit)[0]
    shares = np.bincount(distances.argmin(axis=0), minlength=len(optima)) / len(unit)
    return tuple(
        OptimumShare(parameters=each.parameters, cost=each.cost, share=share)
        for each, share in zip(optima, shares, strict=True)
    )


def _notes(density: Density, record: Record, unit: Floats) -> Iterator[str]:
    lower, _, upper = np.quantile(unit, _LEVELS, axis=0)
    is_held = np.minimum(lower, 1 - upper) < _NEAR * (upper - lower)
    if held := np.array(density.box.names)[is_held].tolist():
        yield f"The draws reach the bounds of {some(held)}, so the results depend on them."
    if record.uncertainty and record.uncertainty.goodness.poor:
        yield "The fit is poor. The posterior takes the model, and any stated sd, to be right."
    checked = density.parameters(unit[:: -(-len(unit) // _CHECKED)])
    if (least := density.subject.objective.assess(checked).costs.min()) < density.cost_above(-1.0):
        yield f"A draw has a cost of {least:.7g}, which is below the fit's. Search on."
