"""Lays out the estimated parameters, with one copy per experiment of those that ask for it."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.formats.toml.experiments import Mentions, model_names
from skerry.models.formats.toml.network import Network
from skerry.models.formats.toml.reactions import Factors, power_factors
from skerry.models.formats.toml.schema import EstimateTable
from skerry.models.formulas.expression import Expression, names
from skerry.models.formulas.intervals import Interval, interval
from skerry.models.study.description import (
    Event,
    Experiment,
    Likelihood,
    Measurements,
    Observable,
    Study,
)


def lay_out_parameters(
    estimates: Mapping[str, EstimateTable],
    network: Network,
    experiments: Sequence[Experiment],
    measured: Sequence[frozenset[str]],
) -> tuple[Box, tuple[Experiment, ...]]:
    """Return the box, and the experiments in terms of its names.

    `measured` is the outcome of `measured_symbols`.
    """
    _refuse_unused(estimates, network, experiments)
    local = {name: table for name, table in estimates.items() if table.per_experiment}
    if not local:
        return _box(estimates), tuple(experiments)
    mentions = Mentions(local)
    felt = {
        experiment.name: mentions.behind(reached, experiment)
        for experiment, reached in _upstream(
            network, (), experiments, measured, bounds_of(estimates)
        )
    }
    entries: dict[str, EstimateTable] = {}
    for name, table in estimates.items():
        if name not in local:
            entries[name] = table
        elif owners := [each.name for each in experiments if name in felt[each.name]]:
            entries.update({f"{name}[{owner}]": table for owner in owners})
        else:
            raise InputError(
                f"parameters.{name}: no measurement depends on it in any experiment, so it "
                "cannot be estimated. Fix it at a number, or add data."
            )
    # Where no measurement depends on a copy, any value will do.
    nominal = dict(zip(local, _box(local).nominal().tolist(), strict=True))

    def localised(experiment: Experiment) -> Experiment:
        copies: dict[str, Expression] = {
            name: f"{name}[{experiment.name}]" if name in felt[experiment.name] else value
            for name, value in nominal.items()
        }
        return mentions.rewritten(experiment, copies)

    return _box(entries), tuple(map(localised, experiments))


def measured_symbols(
    experiments: int,
    observables: Sequence[Observable],
    data: Measurements,
    likelihood: Likelihood | None,
) -> list[frozenset[str]]:
    """Return, for each experiment, the symbols and fluxes that its measurements' formulas name."""
    formulas = [observable.formula for observable in observables]
    experiment, used = data.experiment, data.observable
    if likelihood is not None:
        noisy = likelihood.noise >= 0
        mean = np.where(likelihood.mean >= 0, len(formulas) + likelihood.mean, used)
        used = np.concatenate([mean, len(formulas) + likelihood.noise[noisy]])
        experiment = np.concatenate([experiment, experiment[noisy]])
        formulas += likelihood.formulas
    uses = [tuple(names(formula)) for formula in formulas]
    place, formula = np.divmod(np.unique(experiment * len(formulas) + used), len(formulas))

    @cache
    def symbols(own: tuple[int, ...]) -> frozenset[str]:
        return frozenset(name for index in own for name in uses[index])

    parts = np.split(formula, np.searchsorted(place, np.arange(1, experiments)))
    return [symbols(tuple(part.tolist())) for part in parts]


def unmeasured_parameters(study: Study) -> list[str]:
    """Return the estimated parameters from which no path leads to a measurement."""
    box, experiments = study.box, study.experiments
    measured = measured_symbols(
        len(experiments), study.observables, study.measurements, study.likelihood
    )
    network = Network(study.fluxes, {}, {}, frozenset([*study.states, *study.inputs]))
    bounds = {name: (box.lower[i], box.upper[i]) for i, name in enumerate(box.names)}
    return _left_over(box.names, _upstream(network, study.events, experiments, measured, bounds))


def bounds_of(estimates: Mapping[str, EstimateTable]) -> dict[str, Interval]:
    """Return the bounds of each estimated parameter."""
    return {name: (table.bounds[0], table.bounds[1]) for name, table in estimates.items()}


def _box(entries: Mapping[str, EstimateTable]) -> Box:
    tables = entries.values()
    return Box(
        names=tuple(entries),
        lower=np.array([table.bounds[0] for table in tables], dtype=np.float64),
        upper=np.array([table.bounds[1] for table in tables], dtype=np.float64),
        log=np.array([table.scale == "log" for table in tables], dtype=np.bool_),
        start=np.array([np.nan if table.start is None else table.start for table in tables]),
    )


def _refuse_unused(
    estimates: Mapping[str, EstimateTable], network: Network, experiments: Sequence[Experiment]
) -> None:
    symbols = model_names(network)
    for name in _left_over(estimates, ((each, symbols) for each in experiments)):
        cause = "every experiment replaces it" if name in symbols else "nothing uses it"
        raise InputError(
            f"parameters.{name}: {cause}, so it cannot be estimated. Use it in a rate, an "
            "observable or an initial value, or remove it."
        )


def _left_over(
    parameters: Collection[str], symbols: Iterable[tuple[Experiment, Container[str]]]
) -> list[str]:
    """Return the parameters that are behind none of the symbols in any of the experiments."""
    mentions = Mentions(parameters)
    for experiment, own in symbols:
        if found := mentions.behind(own, experiment):
            mentions.forget(found)
        if not mentions.parameters:
            break
    return [name for name in parameters if name in mentions.parameters]


def _upstream(
    network: Network,
    events: Sequence[Event],
    experiments: Sequence[Experiment],
    measured: Sequence[frozenset[str]],
    bounds: Mapping[str, Interval],
) -> Iterator[tuple[Experiment, frozenset[str]]]:
    """Yield each experiment with the symbols through which it can move a measurement."""
    feeds: dict[str, list[str]] = {}
    for flux in network.fluxes:
        feeds[flux.name] = [name for pair in flux.factors for tree in pair for name in names(tree)]
        for state in flux.stoichiometry:
            feeds.setdefault(state, []).append(flux.name)
    for event in events:
        for state, formula in event.assign.items():
            feeds.setdefault(state, []).extend([*names(event.trigger), *names(formula)])
    for change in (change for each in experiments for change in each.changes):
        for state, formula in change.assign.items():
            feeds.setdefault(state, []).extend(set(names(formula)) & network.variables)
    wanted = {each.name: symbols for each, symbols in zip(experiments, measured, strict=True)}
    fluxes = {flux.name: power_factors(flux.factors, network.variables) for flux in network.fluxes}
    bases = {base for factors in fluxes.values() for base, _ in factors if isinstance(base, str)}

    @lru_cache(maxsize=16)
    def reach(start: frozenset[str], off: frozenset[str]) -> frozenset[str]:
        reached, pending = set(start), list(start)
        while pending:
            if (name := pending.pop()) not in off:
                pending += (new := set(feeds.get(name, ())) - reached)
                reached |= new
        return frozenset(reached)

    # Those that start from a steady state come first, since they add to what its owner must give.
    for experiment in sorted(experiments, key=lambda each: each.steady_state is None):
        has_zero = any(value == 0.0 and key in bases for key, value in experiment.values.items())
        off = [name for name in fluxes if has_zero and _is_off(fluxes[name], experiment, bounds)]
        reached = reach(wanted[experiment.name], frozenset(off))
        yield experiment, reached
        if experiment.steady_state is not None:
            others = experiment.initial, experiment.values, experiment.schedules, fluxes
            wanted[experiment.steady_state] |= reached.difference(*others)


def _is_off(factors: Factors, experiment: Experiment, bounds: Mapping[str, Interval]) -> bool:
    """Whether an input or a rate constant of zero holds the flux at zero throughout."""
    return any(
        isinstance(base, str)
        and experiment.values.get(base) == 0.0
        and interval(order, {n: interval(experiment.values[n], bounds) for n in names(order)})[0]
        > 0
        for base, order in factors
    )
