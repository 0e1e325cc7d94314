"""Edits an SBML file through libsbml, which keeps its names, units, notes and annotations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import tostring

import libsbml

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.export.ids import Ids
from skerry.models.export.notation import mathml
from skerry.models.formats.sbml.hierarchy import read_flat
from skerry.models.formulas.algebra import symbols
from skerry.models.formulas.expression import Expression, substitute
from skerry.models.study.description import Event


@dataclass(frozen=True)
class Edits:
    """Names are ids, local parameters such as `r.k`, and new parameters, which need a value."""

    values: Mapping[str, float] = field(default_factory=dict)  # at the start
    rates: Mapping[str, Expression] = field(default_factory=dict)
    events: Sequence[Event] = ()
    is_settled: bool = False  # whether the values are of a model whose first events have fired


def edited(file: File, edits: Edits) -> bytes:
    """Return the model with these values, rate rules and events."""
    document = read_flat(file)
    formulas = [*edits.rates.values(), *(part for each in edits.events for part in each.formulas())]
    # Earlier levels lack some functions, and events that fire at the start.
    is_old = (document.getLevel(), document.getVersion()) != (3, 2)
    if formulas and is_old and not document.setLevelAndVersion(3, 2, False):
        raise InputError(
            f"{file.name}: libsbml cannot convert the model to Level 3 Version 2, which its "
            "new events or rules need. Convert it in the tool that made it."
        )
    editor = _Editor(document.getModel())
    changing = [*edits.rates, *(name for each in edits.events for name in each.assign)]
    for name in (*changing, *symbols(*formulas)):
        editor.make_global(name)
    for name, value in edits.values.items():
        editor.set_value(name, value)
    for name in changing:
        editor.element(name).setConstant(False)
    for name, rate in edits.rates.items():
        rule = editor.model.createRateRule()
        rule.setVariable(editor.element(name).getId())
        editor.set_math(rule, rate)
    for event in edits.events:
        editor.add_event(event)
    for each in editor.model.getListOfEvents() if edits.is_settled else ():
        if each.isSetTrigger():
            each.getTrigger().setInitialValue(True)
    return str(libsbml.writeSBMLToString(document)).encode()


class _Editor:
    def __init__(self, model: Any) -> None:
        self.model = model
        self._elements: dict[str, Any] = {}
        for group in (
            model.getListOfCompartments(),
            model.getListOfSpecies(),
            model.getListOfParameters(),
        ):
            self._elements |= {each.getId(): each for each in group}
        for reaction in model.getListOfReactions():
            parts = (*reaction.getListOfReactants(), *reaction.getListOfProducts())
            self._elements |= {each.getId(): each for each in (reaction, *parts) if each.isSetId()}
            law = reaction.getKineticLaw()
            for each in map(law.getParameter, range(law.getNumParameters())):
                self._elements[f"{reaction.getId()}.{each.getId()}"] = each
        self._ids = Ids(())
        taken = (*model.getListOfEvents(), *model.getListOfFunctionDefinitions(), model)
        self._ids.names |= {each.getId(): "" for each in (*self._elements.values(), *taken)}
        self._ids.names |= dict.fromkeys(
            (rule.getVariable() for rule in model.getListOfRules()), ""
        )

    def element(self, name: str) -> Any:
        """Return what has this name, or else a new parameter."""
        if name not in self._elements:
            self._elements[name] = new = self.model.createParameter()
            new.setId(self._ids.new(name, "parameter"))
            new.setConstant(True)
        return self._elements[name]

    def make_global(self, name: str) -> None:
        """Move a local parameter out of its reaction, so that other formulas can name it."""
        reaction, _, own = name.partition(".")
        law = (
            self.model.getReaction(reaction).getKineticLaw()
            if own and name in self._elements
            else None
        )
        if law is None or law.getParameter(own) is None:
            return
        local = self._elements.pop(name)
        new = self.element(name)
        if local.isSetValue():
            new.setValue(local.getValue())
        new.setUnits(local.getUnits())
        law.removeLocalParameter(own)
        law.renameSIdRefs(own, new.getId())

    def set_value(self, name: str, value: float) -> None:
        element = self.element(name)
        if "." not in name:
            self.model.removeInitialAssignment(element.getId())
        if isinstance(element, libsbml.Species):
            home = self.model.getCompartment(element.getCompartment())
            is_amount = (
                element.getHasOnlySubstanceUnits() or home.getSpatialDimensionsAsDouble() == 0
            )
            if self.model.getLevel() == 1:  # which has only amounts
                element.setInitialAmount(value * home.getVolume())
            else:
                (element.setInitialAmount if is_amount else element.setInitialConcentration)(value)
        elif isinstance(element, libsbml.Compartment):
            element.setSize(value)
        elif isinstance(element, libsbml.SpeciesReference):
            element.setStoichiometry(value)
        else:
            element.setValue(value)

    def set_math(self, owner: Any, formula: Expression, is_condition: bool = False) -> None:
        known = self._elements
        meant = substitute(formula, lambda name: known[name].getId() if name in known else name)
        text = tostring(mathml(meant, is_condition), encoding="unicode")
        owner.setMath(libsbml.readMathMLFromStringWithNamespaces(text, self.model.getNamespaces()))

    def add_event(self, event: Event) -> None:
        element = self.model.createEvent()
        element.setId(self._ids.new(event.name, "event"))
        element.setUseValuesFromTriggerTime(True)
        trigger = element.createTrigger()
        trigger.setInitialValue(not event.fires_at_start)
        trigger.setPersistent(True)
        self.set_math(trigger, event.trigger, is_condition=True)
        if event.execution.delay is not None:
            self.set_math(element.createDelay(), event.execution.delay)
        for name, value in event.assign.items():
            part = element.createEventAssignment()
            part.setVariable(self.element(name).getId())
            self.set_math(part, value)
