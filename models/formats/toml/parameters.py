"""Lays out the estimated parameters, with one copy per experiment of those that ask for it."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.formats.toml.changes import equilibrated
from skerry.models.formats.toml.experiments import Design
from skerry.models.formats.toml.network import Network
from skerry.models.formats.toml.reactions import Factors, power_factors
from skerry.models.formats.toml.schema import EstimateTable, ProblemTables, key_path
from skerry.models.formulas.algebra import symbols
from skerry.models.formulas.expression import Expression, names
from skerry.models.formulas.intervals import Interval, interval
from skerry.models.study.description import (
    Event,
    Experiment,
    Flux,
    Likelihood,
    Measurements,
    Observable,
    Study,
)
from skerry.models.study.mentions import Mentions

_COLUMNS = ("lower", "upper", "log", "start")


def lay_out_parameters(
    tables: ProblemTables,
    network: Network,
    design: Design,
    measured: Sequence[frozenset[str]],
) -> Box:
    """Return the box. `measured` is the outcome of `measured_symbols`."""
    events = (part for each in design.events for part in each.formulas())
    _refuse_unused(tables.estimates, set(symbols(*network.formulas(), *events)), design.experiments)
    copies = _copies(tables, network, design, measured)
    for name in (name for name, own in copies.items() if not own):
        raise InputError(
            f"parameters.{name}: no measurement depends on it in any experiment, so it "
            "cannot be estimated. Fix it at a number, or add data."
        )
    return _box({copy: tables.estimates[name] for name, own in copies.items() for copy in own})


def with_missing(
    box: Box,
    tables: ProblemTables,
    network: Network,
    design: Design,
    measured: Sequence[frozenset[str]],
) -> Box:
    """Return the box, followed by the parameters that it lacks for such measurements."""
    copies, known = _copies(tables, network, design, measured), set(box.names)
    more = _box(
        {c: tables.estimates[n] for n, own in copies.items() for c in own if c not in known}
    )
    columns = (np.append(getattr(box, key), getattr(more, key)) for key in _COLUMNS)
    return Box(box.names + more.names, *columns)


def _copies(
    tables: ProblemTables, network: Network, design: Design, measured: Sequence[frozenset[str]]
) -> dict[str, list[str]]:
    """Return the names under which each parameter is estimated."""
    estimates, experiments = tables.estimates, design.experiments
    local = {name: table for name, table in estimates.items() if table.per_experiment}
    if not local:
        return {name: [name] for name in estimates}
    mentions, model = Mentions(local), (network.dynamics.fluxes, design.events, network.variables)
    felt = {
        experiment.name: mentions.behind(reached, experiment)
        for experiment, reached in _upstream(*model, experiments, measured, tables.bounds)
    }
    return {
        name: [f"{name}[{e.name}]" for e in experiments if name in felt[e.name]]
        if name in local
        else [name]
        for name in estimates
    }


def localised(tables: ProblemTables, design: Design, box: Box) -> tuple[Experiment, ...]:
    """Return the experiments in terms of the names of the box."""
    local = {name: table for name, table in tables.estimates.items() if table.per_experiment}
    # Where no measurement depends on a copy, any value will do.
    nominal = dict(zip(local, _box(local).nominal().tolist(), strict=True))
    mentions, estimated = Mentions(local), set(box.names)

    def copies(owner: str) -> dict[str, Expression]:
        owner = equilibrated(owner) if owner not in owners else owner
        return {n: c if (c := f"{n}[{owner}]") in estimated else v for n, v in nominal.items()}

    owners = {name.partition("[")[2][:-1] for name in box.names}
    return tuple(mentions.rewritten(e, copies(e.name)) if local else e for e in design.experiments)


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
    pairs = np.sort(experiment * len(formulas) + used, kind="stable")
    place, formula = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], len(formulas))

    @cache
    def named(own: tuple[int, ...]) -> frozenset[str]:
        return frozenset(name for index in own for name in uses[index])

    parts = np.split(formula, np.searchsorted(place, np.arange(1, experiments)))
    return [named(tuple(part.tolist())) for part in parts]


def unmeasured_parameters(study: Study) -> list[str]:
    """Return the estimated parameters from which no path leads to a measurement."""
    box, experiments = study.box, study.experiments
    measured = measured_symbols(
        len(experiments), study.observables, study.measurements, study.likelihood
    )
    model = study.fluxes, study.events, frozenset([*study.states, *study.inputs])
    bounds = {name: (box.lower[i], box.upper[i]) for i, name in enumerate(box.names)}
    return _left_over(box.names, _upstream(*model, experiments, measured, bounds))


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
    estimates: Mapping[str, EstimateTable], used: set[str], experiments: Sequence[Experiment]
) -> None:
    for name in _left_over(estimates, ((each, used) for each in experiments)):
        cause = "every experiment replaces it" if name in used else "nothing uses it"
        raise InputError(
            f"{key_path('parameters', name)}: {cause}, so it cannot be estimated. Use it in a "
            "rate, an observable or an initial value, or remove it."
        )


def _left_over(
    parameters: Collection[str], reached: Iterable[tuple[Experiment, Container[str]]]
) -> list[str]:
    """Return the parameters that are behind none of the symbols that any experiment reaches."""
    mentions = Mentions(parameters)
    for experiment, own in reached:
        if found := mentions.behind(own, experiment):
            mentions.forget(found)
        if not mentions.parameters:
            break
    return [name for name in parameters if name in mentions.parameters]


def _upstream(
    rates: Sequence[Flux],
    events: Sequence[Event],
    variables: frozenset[str],
    experiments: Sequence[Experiment],
    measured: Sequence[frozenset[str]],
    bounds: Mapping[str, Interval],
) -> Iterator[tuple[Experiment, frozenset[str]]]:
    """Yield each experiment with the symbols through which it can move a measurement."""
    feeds: dict[str, list[str]] = {}
    for flux in rates:
        feeds[flux.name] = [name for pair in flux.factors for tree in pair for name in names(tree)]
        for state in flux.stoichiometry:
            feeds.setdefault(state, []).append(flux.name)
    for event in events:
        timing = event.execution.delay or 0.0, event.execution.priority or 0.0
        for state, formula in event.assign.items():
            feeds.setdefault(state, []).extend(symbols(event.trigger, formula, *timing))
    for change in (change for each in experiments for change in each.changes):
        for state, formula in change.assign.items():
            feeds.setdefault(state, []).extend(set(names(formula)) & variables)
    wanted = {each.name: own for each, own in zip(experiments, measured, strict=True)}
    fluxes = {flux.name: power_factors(flux.factors, variables) for flux in rates}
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
