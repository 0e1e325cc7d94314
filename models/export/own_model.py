"""Works out what a fit, and perhaps one experiment, change in the user's own SBML model."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.core.wording import listed, quoted
from skerry.models.export.editing import Edits, edited
from skerry.models.formats.sbml.equations import moving_ids
from skerry.models.formats.sbml.model import SbmlModel
from skerry.models.formats.sbml.reading import read_model
from skerry.models.formats.toml.doses import given_doses
from skerry.models.formats.toml.sbml_dynamics import extended_model, stated_values
from skerry.models.formats.toml.schema import validate_document
from skerry.models.formats.toml.symbols import Symbols
from skerry.models.formulas.algebra import apply, filled, symbols
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.ode.readout import Points
from skerry.models.problem import Problem
from skerry.models.study.description import Event, Experiment

_Moments = dict[float, dict[str, Expression]]  # what is set at each time


def own_sbml(problem: Problem, experiment: Experiment | None, x: Floats) -> bytes:
    """Return the problem's model with these parameters, and all else as its file has it."""
    values = dict(zip(problem.box.names, x.tolist(), strict=True))
    build = _from_petab if problem.study.petab else _from_problem_file
    return edited(*build(problem, experiment, values))


def _from_problem_file(
    problem: Problem, experiment: Experiment | None, values: Mapping[str, float]
) -> tuple[File, Edits]:
    study = problem.study
    file, tables = (
        File(study.source, study.files[study.document["model"]]),
        validate_document(study.document),
    )
    own = read_model(file)
    model = extended_model(tables, Symbols(tables, own), own)
    edits = Edits(
        rates={name: model.rates[name] for name in tables.derivatives},
        events=model.events[len(own.events) :],
    )
    added = symbols(*edits.rates.values(), *(f for each in edits.events for f in each.formulas()))
    wanted = [name for name in tables.parameters if name in own or name in added]
    copies = defaultdict(list)
    for name, value in values.items():
        copies[name.partition("[")[0]].append(value)
    model = _with(model, {name: some[0] for name, some in copies.items() if len(some) == 1})
    given = stated_values(model, wanted)
    if experiment is None:
        if open_ended := [name for name in wanted if name not in given]:
            raise InputError(
                f"{study.source}: each experiment has its own value of {listed(open_ended)}, and "
                "an SBML model holds one. Choose one with --experiment."
            )
        return file, replace(edits, values=given)

    def number(formula: Expression) -> Expression:
        return filled(formula, values)

    start = {name: number(value) for name, value in experiment.values.items()}
    moments: _Moments = defaultdict(dict)
    slopes: dict[str, Expression] = {}
    for name, schedule in experiment.schedules.items():
        start[name] = number(schedule.values[0])
        for knot, time in enumerate(schedule.times):
            moments[time][name] = number(schedule.values[knot])
            if schedule.interpolation == "linear":
                slopes[name] = slope = f"slope of {name}"
                moments[time][slope] = number(schedule.slope(knot))
    start |= dict.fromkeys(map(str, slopes.values()), 0.0) | moments.pop(0.0, {})
    names = {state: state.removeprefix("state(").removesuffix(")") for state in study.states}
    start |= {names[state]: number(value) for state, value in experiment.initial.items()}
    # What cannot be read off is simulated, and has then had any dose at time 0.
    held = [s[7:-1] for s in study.states if s.startswith("amount(")]
    running = [*names.values(), *held] if experiment.steady_state else held
    found = _at_start(problem, experiment, values, [name for name in running if name in model])
    for time, name, amount in given_doses(experiment, number):
        name = names.get(name, name)
        if time > 0:
            moments[time][name] = apply("+", moments[time].get(name, name), amount)
        elif name not in found:
            start[name] = apply("+", start[name], amount)
    new = {
        name: start[name]
        for name in (*wanted, *map(str, slopes.values()))
        if name not in own and name in start
    }
    edits = replace(edits, rates={**edits.rates, **slopes})
    return file, _running(edits, own, given | _numbers(new), start | found, moments, experiment)


def _from_petab(
    problem: Problem, experiment: Experiment | None, values: Mapping[str, float]
) -> tuple[File, Edits]:
    from skerry.models.formats.petab.stored import StoredProblem  # needs more than libsbml

    assert problem.study.petab
    stored = StoredProblem(problem.study.petab.files)
    file, model = stored.manifest.model, stored.model
    table = {name: filled(value, values) for name, value in stored.table.items()}
    given = _numbers({name: value for name, value in table.items() if name in model})
    if experiment is None:
        return file, Edits(values=given)
    design, origin = stored.experiment(experiment.name)
    start = {name: filled(value, values) for name, value in origin.items()}
    outside = {name: value for name, value in table.items() if name not in model}
    moments: _Moments = {
        period.time: {n: filled(v, outside) for n, v in period.settings.items() if n in model}
        for period in design.periods
    }
    opening = moments.pop(experiment.start)
    if design.equilibration:
        start |= {name: filled(value, start) for name, value in opening.items()}
        start |= _at_start(
            problem, experiment, values, [*model.species, *moving_ids(model), *opening]
        )
    sizes = {each.compartment for each in model.species.values()}
    if resized := [name for assign in moments.values() for name in assign if name in sizes]:
        raise InputError(
            f"{problem.study.source}: the experiment resizes {quoted(resized[0])} and keeps its "
            "concentrations, which an event of SBML does not. Leave out --experiment."
        )
    return file, _running(Edits(), model, given, start, moments, experiment)


def _running(
    edits: Edits,
    model: SbmlModel,
    given: dict[str, float],
    start: Mapping[str, Expression],
    moments: _Moments,
    experiment: Experiment,
) -> Edits:
    """Add an experiment. An initial assignment stays if it gives the right value by itself."""
    wanted = _numbers({name: value for name, value in start.items() if name in model.initial})
    given = given | {name: wanted[name] for name in given if name in wanted}
    while True:
        own = stated_values(_with(model, given), wanted)
        wrong = [
            n for n, v in wanted.items() if not math.isclose(own.get(n, math.nan), v, rel_tol=1e-12)
        ]
        if not (wrong := [name for name in wrong if name not in given]):
            break
        plain = [
            name for name in wrong if set(symbols(model.initial[name] or 0.0)).isdisjoint(wrong)
        ]
        given |= {name: wanted[name] for name in plain or wrong}
    timed = (
        Event(f"at {time:g}", apply("<=", time, TIME), moments[time], False)
        for time in sorted(moments)
        if moments[time]
    )
    is_settled = experiment.steady_state is not None
    return replace(edits, values=given, events=(*timed, *edits.events), is_settled=is_settled)


def _shown(problem: Problem) -> dict[str, Expression]:
    study = problem.study
    return {each.name: each.formula for each in study.observables} | {s: s for s in study.states}


def _at_start(
    problem: Problem, experiment: Experiment, values: Mapping[str, float], ids: list[str]
) -> dict[str, Expression]:
    """Simulate those of the ids that the study shows, at the start of the experiment."""
    shown = _shown(problem)
    if not (ids := [name for name in ids if name in shown]):
        return {}
    place = problem.experiment_names.index(experiment.name)
    count, formulas = len(ids), tuple(shown[name] for name in ids)
    points = Points(
        formulas, np.full(count, place), np.arange(count), np.full(count, experiment.start)
    )
    found = problem.values_at(np.array(list(values.values())), points)
    return dict(zip(ids, found.tolist(), strict=True))


def _with(model: SbmlModel, values: Mapping[str, float]) -> SbmlModel:
    return replace(model, initial={**model.initial, **values})


def _numbers(values: Mapping[str, Expression]) -> dict[str, float]:
    return {name: value for name, value in values.items() if isinstance(value, float)}
