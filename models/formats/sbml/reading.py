"""Reads an SBML file, and refuses by name what cannot be simulated."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from skerry.models.core.errors import InputError, within
from skerry.models.core.files import File
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formats.sbml.hierarchy import read_flat
from skerry.models.formats.sbml.mathml import Translator
from skerry.models.formats.sbml.model import Reaction, SbmlModel, Species, rate_of, rate_target
from skerry.models.formulas.algebra import apply, filled, symbols
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.formulas.functions import truth
from skerry.models.study.description import Event, Execution


def read_model(file: File) -> SbmlModel:
    """Read an SBML model of any level."""
    document = read_flat(file)  # it owns the model, so it must outlive the reader
    with within(file.name):
        return _Reader(document.getModel()).model(file.name)


class _Reader:
    def __init__(self, sbml: Any) -> None:
        self.sbml = sbml
        self.translate = Translator(sbml.getListOfFunctionDefinitions())
        self.initial: dict[str, Expression | None] = {}
        self.formulas: dict[str, Expression] = {}
        self.rates: dict[str, Expression] = {}
        self.used: dict[str, str] = {}  # each name in a formula, and where it first stands

    def model(self, source: str) -> SbmlModel:
        sbml = self.sbml
        for each in sbml.getListOfCompartments():
            self.declare(each.getId(), each.getSize() if each.isSetSize() else None)
        for each in sbml.getListOfParameters():
            self.declare(each.getId(), each.getValue() if each.isSetValue() else None)
        species = {each.getId(): self.species(each) for each in sbml.getListOfSpecies()}
        reactions = tuple(self.reaction(each, species) for each in sbml.getListOfReactions())
        for each in sbml.getListOfInitialAssignments():
            if each.isSetMath():
                name = self.target(each.getSymbol(), "an initial assignment")
                self.initial[name] = self.math(each, f"the initial assignment to {quoted(name)}")
        for each in sbml.getListOfRules():
            self.rule(each)
        for reaction in reactions:
            for name in reaction.stoichiometry:
                if name in self.formulas or name in self.rates:
                    raise InputError(
                        f"{quoted(name)} is changed both by a rule and by reaction "
                        f"{quoted(reaction.name)}. Make it a boundary species."
                    )
        events = self.events()
        for name, place in list(self.used.items()):
            if target := rate_target(name):
                with within(place):
                    self.formulas[name] = self.rate(target, species, reactions)
        model = SbmlModel(
            source, self.initial, self.formulas, self.rates, species, reactions, events
        )
        for name, place in self.used.items():
            if name != TIME and name not in model:
                raise InputError(
                    f"{place}: {quoted(name)} is not defined.{suggestion(name, self.initial)}"
                )
        return replace(
            model,
            constraints=sbml.getNumConstraints(),
            labels=self.labels(model),
            seconds=self.seconds(),
        )

    def labels(self, model: SbmlModel) -> dict[str, str]:
        sbml, ids = self.sbml, defaultdict(list)
        for each in (
            *sbml.getListOfSpecies(),
            *sbml.getListOfParameters(),
            *sbml.getListOfReactions(),
        ):
            if each.getName() and each.getName() not in model:
                ids[each.getName()].append(each.getId())
        return {name: own[0] for name, own in ids.items() if len(own) == 1}

    def seconds(self) -> float | None:
        """Return the unit of time. SBML's default says nothing of what the author meant."""
        name = self.sbml.getTimeUnits() if self.sbml.getLevel() > 2 else "time"
        if (definition := self.sbml.getUnitDefinition(name)) is None:
            return 1.0 if name == "second" else None
        if definition.getNumUnits() != 1 or not (unit := definition.getUnit(0)).isSecond():
            return None
        return float(unit.getMultiplier() * 10.0 ** min(unit.getScale(), 300))

    def declare(self, name: str, value: Expression | None) -> None:
        if name in self.initial or name in self.formulas:
            raise InputError(f"the id {quoted(name)} is used twice. Rename one.")
        self.initial[name] = value

    def target(self, name: str, setter: str) -> str:
        if name not in self.initial:
            cause = "a formula already defines" if name in self.formulas else "is not defined"
            raise InputError(f"{setter} sets {quoted(name)}, which {cause}. Remove it.")
        return name

    def math(self, element: Any, place: str, local: dict[str, str] | None = None) -> Expression:
        with within(place):
            if element is None or not element.isSetMath():
                raise InputError("there is no formula. Give one.")
            formula = self.translate(element.getMath())
            if local:
                formula = filled(formula, local | dict.fromkeys(map(rate_of, local), 0.0))
        self.used |= {name: place for name in symbols(formula) if name not in self.used}
        return formula

    def species(self, element: Any) -> Species:
        name, home = element.getId(), element.getCompartment()
        compartment = self.sbml.getCompartment(home)
        if compartment is None:
            raise InputError(f"species {quoted(name)} is in no known compartment. Name one.")
        flat = compartment.getSpatialDimensionsAsDouble() == 0
        is_amount = element.getHasOnlySubstanceUnits() or flat
        value: Expression | None = None
        if element.isSetInitialAmount():
            value = apply("/", element.getInitialAmount(), 1.0 if is_amount else home)
        elif element.isSetInitialConcentration():
            value = apply("*", element.getInitialConcentration(), home if is_amount else 1.0)
        self.declare(name, value)
        factor = element.getConversionFactor() or self.sbml.getConversionFactor()
        if factor:
            self.used[factor] = f"the conversion factor of {quoted(name)}"
        is_held = element.getBoundaryCondition() or element.getConstant()
        return Species(None if is_amount else home, 0.0 if is_held else factor or 1.0)

    def reaction(self, element: Any, species: dict[str, Species]) -> Reaction:
        name, law = element.getId(), element.getKineticLaw()
        place = f"reaction {quoted(name)}"
        if element.isSetFast() and element.getFast():
            raise InputError(f"{place}: fast reactions are not supported. Give it a high rate.")
        local = {}
        for each in map(law.getParameter, range(law.getNumParameters())) if law else ():
            local[each.getId()] = f"{name}.{each.getId()}"
            self.declare(local[each.getId()], each.getValue() if each.isSetValue() else None)
        self.declare(name, None)
        del self.initial[name]
        self.formulas[name] = self.math(law, f"the kinetic law of {place}", local)
        net: dict[str, Expression] = {}
        for sign, side in (
            (-1.0, element.getListOfReactants()),
            (1.0, element.getListOfProducts()),
        ):
            for each in side:
                if (made := each.getSpecies()) not in species:
                    raise InputError(f"{place}: {quoted(made)} is not a species. Define it.")
                count = apply("*", sign, self.count(each, place), species[made].conversion)
                net[made] = apply("+", net.get(made, 0.0), count)
        return Reaction(name, {made: count for made, count in net.items() if count != 0.0})

    def count(self, reference: Any, place: str) -> Expression:
        if reference.isSetStoichiometryMath():
            return self.math(reference.getStoichiometryMath(), f"a stoichiometry of {place}")
        is_set = reference.isSetStoichiometry() or reference.getLevel() < 3
        value = float(reference.getStoichiometry() / reference.getDenominator()) if is_set else None
        if reference.isSetId():
            self.declare(reference.getId(), value)
            return str(reference.getId())
        if value is None:
            raise InputError(
                f"{place}: {quoted(reference.getSpecies())} has no stoichiometry. Give one."
            )
        return value

    def rule(self, element: Any) -> None:
        if element.isAlgebraic():
            raise InputError(
                f"line {element.getLine()}: algebraic rules are not supported. Solve it for one "
                "variable, and write that as an assignment rule."
            )
        if not element.isSetMath():
            return
        name = self.target(element.getVariable(), "a rule")
        if name in self.rates:
            raise InputError(f"{quoted(name)} has two rules. Remove one.")
        formula = self.math(element, f"the rule for {quoted(name)}")
        if element.isRate():
            self.rates[name] = formula
        else:
            self.formulas[name] = formula
            del self.initial[name]

    def rate(
        self, name: str, species: dict[str, Species], reactions: tuple[Reaction, ...]
    ) -> Expression:
        """Return what `rateOf` gives."""
        if name not in self.initial:
            cause = "a formula defines it" if name in self.formulas else "it is not defined"
            raise InputError(f"SBML has no rateOf {quoted(name)}, as {cause}. Write the rate out.")
        if name in self.rates or name not in species:
            return self.rates.get(name, 0.0)
        terms = (apply("*", r.stoichiometry.get(name, 0.0), r.name) for r in reactions)
        made = apply("+", *terms)
        if (home := species[name].compartment) is None:
            return made
        diluted = apply("*", name, self.rate(home, species, reactions))
        return apply("/", apply("-", made, diluted), home)

    def events(self) -> tuple[Event, ...]:
        found = []
        for number, each in enumerate(self.sbml.getListOfEvents(), 1):
            name, trigger = each.getId() or f"event {number}", each.getTrigger()
            place = f"event {quoted(each.getId() or number)}"
            if trigger is None or not trigger.isSetMath():
                continue  # it can never fire
            priority, delay = (
                self.math(part, place) if part is not None and part.isSetMath() else None
                for part in (each.getPriority(), each.getDelay())
            )
            assign = {
                self.target(part.getVariable(), place): self.math(part, place)
                for part in each.getListOfEventAssignments()
                if part.isSetMath()
            }
            condition = truth(self.math(trigger, place))
            flags = trigger.getPersistent(), each.getUseValuesFromTriggerTime()
            rules = Execution(priority, *flags, delay or None)
            found.append(Event(name, condition, assign, not trigger.getInitialValue(), rules))
        # Stored fingerprints are of this order.
        return tuple(sorted(found, key=lambda event: -_number(event.execution.priority)))


def _number(formula: Expression | None) -> float:
    return formula if isinstance(formula, float) else 0.0
