"""Say where a simulation fails, and what in a valid problem is probably not meant."""

from bisect import bisect_left

import numpy as np

from skerry.islands.core.settings import SearchSettings
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import SimulationError
from skerry.models.core.objective import Status
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.toml.parameters import unmeasured_parameters
from skerry.models.likelihood.priors import Priors
from skerry.models.objectives.ode import system_of
from skerry.models.ode.readout import Points
from skerry.models.ode.runaway import runaway
from skerry.models.problem import Problem

_NOTES = 3


def first_failure(problem: Problem, x: Floats) -> str | None:
    """Name the earliest measurement that cannot be simulated, if there is one."""
    study, data = problem.study, problem.study.measurements
    order = np.argsort(data.time, kind="stable")

    def status(last: int) -> Status:
        return Problem.from_study(study.only(np.sort(order[: last + 1]))).evaluate(x).status

    if not problem.evaluate(x).status:
        return None
    for prior in study.likelihood.priors if study.likelihood else ():
        if np.isinf(Priors([prior], study.box).cost(x)):
            return f"the prior of {quoted(prior.parameter)} rules its value out"
    last = bisect_left(range(len(order) - 1), True, key=lambda last: bool(status(last)))
    row, cause = order[last], status(last)
    experiment = study.experiments[data.experiment[row]]
    observable = study.observables[data.observable[row]]
    place = f"experiment {quoted(experiment.name)}"
    failing, time = int(data.experiment[row]), float(data.time[row])
    text = f"{place} {cause.cause}" + f" by time {time:g}" * (time < np.inf)
    if cause != Status.UNDEFINED and experiment.steady_state:
        before = problem.experiment_names.index(experiment.steady_state)
        at_rest = Points(
            study.states, np.array([before]), np.zeros(1, np.int64), np.array([np.inf])
        )
        try:
            problem.values_at(x, at_rest)
        except SimulationError:
            text = f"{place} cannot start, as {quoted(experiment.steady_state)} {cause.cause}"
            failing, time = before, np.inf
    if cause == Status.UNDEFINED:
        text += f", where {quoted(observable.name)} is measured"
        if observable.transform != "linear":
            text += " on a log scale, which needs a simulated value above 0"
        if study.likelihood is not None and study.likelihood.noise[row] >= 0:
            text += "; its noise must be above 0 too"
    elif blame := str(runaway(study, system_of(study), x, failing, time)):
        text += f": {blame}"
    return text


def doubts(problem: Problem, search: SearchSettings) -> list[str]:
    """Return a sentence for each thing that is allowed, and yet is usually a slip."""
    study, found = problem.study, list(problem.study.notes)
    if search.sparsity and not problem.kinetic_orders.any():
        found.append("A sparse fit has nothing to prune: no kinetic order has 0 within its bounds.")
    priors = study.likelihood.priors if study.likelihood else ()
    held = {prior.parameter for prior in priors if prior.distribution != "uniform"}
    if loose := [name for name in unmeasured_parameters(study) if name not in held]:
        found.append(
            f"No measurement depends on {listed(loose)}, so any fitted value is arbitrary. "
            "Fix it at a number, or add data."
        )
    if notes := study.petab.notes if study.petab else ():
        more = f" Changes like these: {len(notes):,} in all." if len(notes) > _NOTES else ""
        found.append(" ".join(notes[:_NOTES]) + more)
    data = study.measurements
    ends = np.full(len(study.experiments), -np.inf)
    np.maximum.at(ends, data.experiment, data.time)
    early = [
        (experiment, name, schedule.times[0])
        for experiment in study.experiments
        for name, schedule in experiment.schedules.items()
        if schedule.interpolation == "step" and schedule.times[0] > experiment.start
    ]
    for experiment, name, time in early[:1]:
        found.append(
            f"In experiment {quoted(experiment.name)}, {quoted(name)} has its first value from "
            f"time 0, and not just from {time:g}. For a step then, give a value for time 0 too."
        )
    if late := [
        experiment.name
        for experiment, end in zip(study.experiments, ends, strict=True)
        if 0 <= end < min((dose.time for dose in experiment.doses), default=0)
    ]:
        found.append(f"Every dose in {listed(late)} comes after the data. Check the units of time.")
    return found
