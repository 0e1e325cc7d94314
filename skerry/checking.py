"""Say what a problem holds and what fitting it will take, without fitting it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.cluster.search.scaling import projected_gain
from skerry.cluster.workers.cores import usable_cores
from skerry.console.wording import count, printable, size
from skerry.diagnosis import doubts, first_failure
from skerry.islands.core.settings import merge_settings
from skerry.islands.plan import resolve, useful_workers
from skerry.loading import Location, ProblemSource, as_problem, search_layers
from skerry.memory import MemoryPlan, machine_bytes
from skerry.models.core.errors import InputError
from skerry.models.core.objective import Status
from skerry.models.core.wording import listed
from skerry.models.ode.stoichiometry import blocked_fluxes, conserved_pools
from skerry.reporting.summary import failure_causes

TRIALS = 32
TRIAL_SIZE = 500  # states times experiments; in larger problems a random candidate can take seconds
_NAMED = 8


@dataclass(frozen=True)
class Check:
    """A valid problem's contents, and the plan for its search. It prints as a report."""

    source: str
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    fluxes: tuple[str, ...]
    parameters: tuple[str, ...]  # those estimated
    experiments: tuple[str, ...]
    observables: tuple[str, ...]  # those measured
    measurements: int
    pools: tuple[dict[str, float], ...]  # the weight of each state in a sum that no flux changes
    blocked: tuple[str, ...]  # fluxes that are 0 at any steady state, in some experiment or in all
    start_cost: float  # at the start values, or else the middle of the bounds
    trials: int  # random candidates evaluated
    trial_failures: dict[str, int]  # by cause
    islands: int
    cores: int
    workers: int  # that the search can keep busy on those cores
    gain: float | None  # the projected speed on them over that on one, if `cores` is above 1
    method: str  # of the local search
    worker_bytes: int
    memory_bytes: int  # of the whole run, on those workers
    advice: tuple[str, ...]

    def __str__(self) -> str:
        failed = sum(self.trial_failures.values())
        trial = f"{self.trials - failed} of {self.trials} random candidates succeeded"
        if failed:
            trial += f"; {failure_causes(self.trial_failures)}"
        gain = f", for about {self.gain:.0f} times the speed of one" if self.gain else ""
        facts = [
            ("States", _names(self.states)),
            ("Inputs", _names(self.inputs)),
            ("Fluxes", _names(self.fluxes)),
            *(("" if place else "Conserved", text) for place, text in enumerate(_sums(self.pools))),
            ("Parameters", _names(self.parameters)),
            ("Experiments", _names(self.experiments)),
            ("Observables", _names(self.observables)),
            ("Data", count(self.measurements, "measurement")),
            ("Start cost", f"{self.start_cost:.7g}"),
            *([("Trial", trial)] if self.trials else []),
            ("Search", f"{count(self.islands, 'island')}; local search: {self.method}"),
            ("Cores", f"{self.workers:,} of {self.cores:,} used{gain}"),
            ("Memory", f"about {size(self.memory_bytes)}, with {size(self.worker_bytes)} a worker"),
            *(("Note", text) for text in self.advice),
        ]
        lines = [f"{self.source} is valid.", *(f"{label:<13}{text}" for label, text in facts)]
        return printable("\n".join(lines))


def check(
    problem: ProblemSource,
    *,
    cores: int | None = None,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Check:
    """Validate a problem and its search settings, and plan for `cores` or for this machine."""
    if cores is not None and cores < 1:
        raise InputError(f"cores cannot be {cores}. Make it 1 or more.")
    problem = as_problem(problem)
    search = resolve(
        merge_settings(*search_layers(problem, config, settings, {})), problem.searched
    )
    study, box, data = problem.study, problem.box, problem.study.measurements
    available = cores or usable_cores()
    workers = min(available, useful_workers(search, problem.searched))
    gain = projected_gain(problem.searched, search, workers) if cores and cores > 1 else None
    plan = MemoryPlan.of(problem, search)
    is_small = len(study.states) * len(study.experiments) <= TRIAL_SIZE
    trials = TRIALS if is_small and len(box) else 0
    drawn = box.from_unit(np.random.default_rng(0).random((trials, len(box))))
    trial = problem.assess(np.vstack([box.nominal(), drawn]))
    failures = Counter(Status(status).name.lower() for status in trial.status[1:] if status)
    with_data = set(data.experiment.tolist())
    starting = {experiment.steady_state for experiment in study.experiments}
    idle = tuple(
        experiment.name
        for index, experiment in enumerate(study.experiments)
        if index not in with_data and experiment.name not in starting
    )
    where = first_failure(problem, box.nominal()) if is_small else None
    blocked = list(blocked_fluxes(study))
    advice = {
        **{_blockage(*each): True for each in blocked[:_NAMED]},
        "No parameter is estimated: `evaluate` and `simulate` work, and `fit` will refuse it.": (
            not len(box)
        ),
        f"At the start values, {where}.": where,
        **dict.fromkeys(doubts(problem, search), True),
        "Some curves have no sd, so a fit will estimate their noise from its residuals.": (
            not data.sd_given and search.fit_noise
        ),
        "The cost is a negative log-likelihood, so it may be below 0.": problem.is_likelihood,
        f"Experiments without data: {_names(idle)}.": idle,
        "There are more parameters than measurements, so many fits will be equally good.": (
            len(box) > len(data.value)
        ),
        "No random candidate succeeded. Start values or narrower bounds will help the search.": (
            failures.total() == TRIALS
        ),
        f"--islands {available} would use every core, for a wider search in the same time.": (
            workers < available
        ),
        f"This machine allows {size(machine_bytes())}, and even one process needs "
        f"{size(plan.total(0))}: `fit` will refuse it here.": plan.total(0) > machine_bytes(),
    }
    return Check(
        source=study.source,
        states=study.states,
        inputs=study.inputs,
        fluxes=tuple(flux.name for flux in study.fluxes),
        parameters=box.names,
        experiments=tuple(experiment.name for experiment in study.experiments),
        observables=tuple(study.observables[index].name for index in np.unique(data.observable)),
        measurements=len(data.value),
        pools=tuple(conserved_pools(study)),
        blocked=tuple(dict.fromkeys(name for fluxes, _ in blocked for name in fluxes)),
        start_cost=float(trial.costs[0]),
        trials=trials,
        trial_failures=dict(failures),
        islands=search.islands or 1,
        cores=available,
        workers=workers,
        gain=gain,
        method="stored Jacobian" if problem.layout.stored else "matrix-free",
        worker_bytes=plan.total(0) - plan.populations,
        memory_bytes=plan.total(workers if workers > 1 else 0),
        advice=tuple(text for text, applies in advice.items() if applies),
    )


def _blockage(fluxes: list[str], experiments: list[str]) -> str:
    cause = f"What is set to 0 in {listed(experiments)}" if experiments else "The stoichiometry"
    return (
        f"{cause} blocks {listed(fluxes)} at any steady state, so some state must empty or run "
        "away. If that is not meant, add the missing source or drain."
    )


def _sums(pools: tuple[dict[str, float], ...]) -> list[str]:
    def written(pool: dict[str, float]) -> str:
        terms = [f"{weight:+.4g} {name}" for name, weight in list(pool.items())[:_NAMED]]
        text = " ".join(f"{t[0]} {t[1:].removeprefix('1 ')}" for t in terms).removeprefix("+ ")
        return text + f" ... ({len(pool):,} states)" * (len(pool) > _NAMED)

    more = len(pools) - 2 * _NAMED
    return [*map(written, pools[: 2 * _NAMED]), *[f"and {more:,} more"] * (more > 0)]


def _names(names: tuple[str, ...]) -> str:
    shown = ", ".join(names if len(names) <= _NAMED else [*names[: _NAMED // 2], "..."])
    return f"{len(names):,} ({shown})" if names else "0"
