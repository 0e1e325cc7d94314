"""Writes SBML Level 3 Version 2. All species are in one compartment of size 1."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skerry.models.core.arrays import Floats
from skerry.models.export.notation import mathml
from skerry.models.export.translation import ExportedStudy, Period
from skerry.models.formats.toml.reactions import is_reversible
from skerry.models.formulas.expression import TIME, Apply, Expression, names
from skerry.models.problem import Problem
from skerry.models.study.description import Event, Experiment, Flux

_CORE = "http://www.sbml.org/sbml/level3/version2/core"
_FLAG = {True: "true", False: "false"}


def experiment_sbml(problem: Problem, experiment: Experiment, x: Floats) -> bytes:
    """Return a model that runs one experiment by itself, with events for what happens later."""
    study = problem.study
    if experiment.steady_state is not None:
        experiment = _from_numbers(problem, experiment, x)
        study = replace(study, events=tuple(replace(e, fires_at_start=False) for e in study.events))
    model = ExportedStudy(study, [experiment], x)
    outputs = {
        model.ids.new(each.name, "observable"): model.formula(each.formula)
        for each in study.observables
        if each.formula != each.name
    }
    opening, *later = model.courses[experiment.name]
    return sbml(model, {**model.shared, **opening.assign}, outputs, later)


def _from_numbers(problem: Problem, experiment: Experiment, x: Floats) -> Experiment:
    """SBML cannot say that a model starts from a steady state, so give the state itself."""
    found = {
        row["observable"]: row["value"]
        for row in problem.simulate(x, [0.0]).to_pylist()
        if row["experiment"] == experiment.name
    }
    return replace(
        experiment,
        initial={state: found[state] for state in problem.study.states},
        doses=tuple(dose for dose in experiment.doses if dose.time > 0),
        steady_state=None,
    )


def sbml(
    model: ExportedStudy,
    initial: Mapping[str, Expression],
    outputs: Mapping[str, Expression],
    events: Sequence[Period],
) -> bytes:
    """Return the model with these initial assignments, assignment rules and timed events."""
    root = Element("sbml", xmlns=_CORE, level="3", version="2")
    body = SubElement(root, "model", id=model.ids.new("model", "sbml"))
    lists: dict[str, Element] = {}

    def add(kind: str, tag: str, id: str = "", **attributes: str) -> Element:
        if kind not in lists:
            lists[kind] = SubElement(body, f"listOf{kind}")
        named = {"id": id, "name": model.ids.names[id]} if id else {}
        return SubElement(lists[kind], tag, named | attributes)

    place = model.ids.new("compartment", "sbml")
    add("Compartments", "compartment", place, spatialDimensions="3", size="1", constant="true")
    for state in model.states:
        add(
            "Species",
            "species",
            state,
            compartment=place,
            initialConcentration=repr(model.start[state]),
            hasOnlySubstanceUnits="false",
            boundaryCondition="false",
            constant="false",
        )
    states = set(model.states)
    changed = {
        target for course in model.courses.values() for p in course[1:] for target in p.assign
    }
    for name, value in (model.values | model.start).items():
        if name not in states:
            fixed = name not in changed and name not in model.slopes
            add("Parameters", "parameter", name, value=repr(value), constant=_FLAG[fixed])
    for name in outputs:
        add("Parameters", "parameter", name, constant="false")
    for name, formula in initial.items():
        if not isinstance(formula, float):
            add("InitialAssignments", "initialAssignment", symbol=name).append(mathml(formula))
    for name, slope in model.slopes.items():
        add("Rules", "rateRule", variable=name).append(mathml(slope))
    for name, formula in outputs.items():
        add("Rules", "assignmentRule", variable=name).append(mathml(formula))
    for flux in model.study.fluxes:
        written = model.study.document.get("fluxes", {}).get(flux.name)
        both_ways = written is None or is_reversible(written["reaction"])
        element = add(
            "Reactions", "reaction", model.reactions[flux.name], reversible=_FLAG[both_ways]
        )
        _fill_reaction(element, flux, model, states)
    timed = [Event(f"at {p.time:g}", Apply("<=", (p.time, TIME)), p.assign, True) for p in events]
    for event in (*timed, *model.events):
        _fill_event(add("Events", "event", model.ids.new(event.name, "event")), event)
    indent(root)
    document: bytes = tostring(root, encoding="UTF-8", xml_declaration=True)
    return document + b"\n"


def _fill_reaction(element: Element, flux: Flux, model: ExportedStudy, states: set[str]) -> None:
    changes = {model.symbols[state]: amount for state, amount in flux.stoichiometry.items()}
    for kind, sign in (("listOfReactants", -1), ("listOfProducts", 1)):
        if side := {state: abs(amount) for state, amount in changes.items() if amount * sign > 0}:
            listed = SubElement(element, kind)
            for state, amount in side.items():
                SubElement(
                    listed,
                    "speciesReference",
                    species=state,
                    stoichiometry=repr(amount),
                    constant="true",
                )
    rate = model.rates[flux.name]
    if others := sorted(states.intersection(names(rate)) - changes.keys()):
        listed = SubElement(element, "listOfModifiers")
        for state in others:
            SubElement(listed, "modifierSpeciesReference", species=state)
    SubElement(element, "kineticLaw").append(mathml(rate))


def _fill_event(element: Element, event: Event) -> None:
    rules = event.execution
    element.set("useValuesFromTriggerTime", _FLAG[rules.uses_trigger_values])
    flags = {"initialValue": _FLAG[not event.fires_at_start], "persistent": _FLAG[rules.persistent]}
    SubElement(element, "trigger", flags).append(mathml(event.trigger, is_condition=True))
    for tag, formula in (("priority", rules.priority), ("delay", rules.delay)):
        if formula is not None:
            SubElement(element, tag).append(mathml(formula))
    listed = SubElement(element, "listOfEventAssignments")
    for target, value in event.assign.items():
        SubElement(listed, "eventAssignment", variable=target).append(mathml(value))
