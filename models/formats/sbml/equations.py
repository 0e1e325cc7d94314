"""Writes an SBML model as the states, fluxes and events of a study."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.sbml.model import SbmlModel
from skerry.models.formats.sbml.rate_laws import factorised, multiplied
from skerry.models.formulas.algebra import Expansion, apply, filled, operands, symbols
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.study.description import Event, Flux


def moving_ids(model: SbmlModel) -> set[str]:
    """Return the ids that reactions, rate rules or events change."""
    reacting = (name for reaction in model.reactions for name in reaction.stoichiometry)
    return {*reacting, *model.rates, *(name for event in model.events for name in event.assign)}


def held_as_amounts(model: SbmlModel, moving: Collection[str]) -> set[str]:
    """Return the species that are concentrations in a compartment whose size can change."""
    expand = Expansion(model.formulas.get)
    return {
        name
        for name, species in model.species.items()
        if species.compartment is not None
        and name in model.initial
        and name not in model.rates
        and any(each == TIME or each in moving for each in symbols(expand(species.compartment)))
    }


class Equations:
    """The model in terms of symbols.

    `moving` holds the ids that become states. Of those, `amounts` are held as amounts, and
    `estimated` have a namesake in the box, so their states get other names. `symbol` gives what
    stands for any other id that has no formula: itself, or its value if that is always the same.
    """

    def __init__(
        self,
        model: SbmlModel,
        moving: Collection[str],
        amounts: Collection[str],
        estimated: Collection[str],
        inputs: Collection[str],
        symbol: Callable[[str], Expression],
    ) -> None:
        self._model = model
        renamed = {n: f"state({n})" for n in estimated} | {n: f"amount({n})" for n in amounts}
        self.state_of = {name: renamed.get(name, name) for name in model.initial if name in moving}
        self._home = {name: str(model.species[name].compartment) for name in sorted(amounts)}
        self._variables = {*self.state_of.values(), *inputs}
        concentrations = {n: apply("/", self.state_of[n], home) for n, home in self._home.items()}
        states = set(self.state_of.values())

        def leaf(name: str) -> Expression:
            if name in self.state_of:
                return self.state_of[name]
            return name if name == TIME or name in states else symbol(name)

        self.expand = Expansion({**model.formulas, **concentrations}.get, leaf)
        """Turns a formula of ids into one of symbols."""

    def fluxes(self, format_1: bool) -> Iterator[Flux]:
        """Yield a flux for each rate rule and reaction.

        A stoichiometry is a number, so whatever else multiplies a reaction's effect on a species
        goes into the rate. The reaction is split where that differs between its species.
        """
        for reaction in self._model.reactions:
            groups: dict[tuple[Expression, Expression], dict[str, float]] = defaultdict(dict)
            for name, count in reaction.stoichiometry.items():
                home = None if name in self._home else self._model.species[name].compartment
                above, multiplier = _number_and_rest(self.expand(count))
                below, size = _number_and_rest(self.expand(home or 1.0))
                if not below:
                    raise InputError(f"compartment {quoted(home)} has size 0. Give it a size.")
                if above:
                    groups[multiplier, size][self.state_of[name]] = above / below
            rate = self.expand(reaction.name)
            for (multiplier, size), changes in groups.items():
                whole = multiplier == size == 1.0
                name = reaction.name if whole else f"{reaction.name}({next(iter(changes))})"
                scaled = multiplied(rate, multiplier, size)
                yield Flux(name, changes, factorised(scaled, self._variables, format_1))
        for name, rule in self._model.rates.items():
            factors = factorised(self.expand(rule), self._variables, format_1)
            yield Flux(f"rate({name})", {self.state_of[name]: 1.0}, factors)

    def events(self) -> Iterator[Event]:
        """Yield the events. One that resizes a compartment leaves the amounts in it as they are."""
        for event in self._model.events:
            # SBML turns a concentration into an amount with the size from before the event.
            assign = {
                self.state_of[name]: self.expand(apply("*", value, self._home.get(name, 1.0)))
                for name, value in event.assign.items()
            }
            own = dict(assign)
            for name, species in self._model.species.items():
                if species.compartment is not None and name in self._model.rates:
                    before = self.expand(species.compartment)
                    after = filled(before, own)
                    if after != before:
                        state = self.state_of[name]
                        amount = apply("*", own.get(state, state), before)
                        assign[state] = apply("/", amount, after)
            priority, delay = event.execution.priority, event.execution.delay
            rules = replace(
                event.execution,
                priority=priority and self.expand(priority),
                delay=(delay and self.expand(delay)) or None,
            )
            yield replace(event, trigger=self.expand(event.trigger), assign=assign, execution=rules)

    def setting(
        self, values: Mapping[str, Expression], before: Callable[[str], Expression]
    ) -> dict[str, Expression]:
        """Return the states' new values when ids are set from outside the model.

        `before` gives each id's value until then. Unlike an event, this leaves concentrations as
        they are when it resizes a compartment.
        """
        after = Expansion(
            self._model.formulas.get, lambda name: values[name] if name in values else before(name)
        )
        assign = {self.state_of[n]: value for n, value in values.items() if n in self.state_of}
        for name, home in self._home.items():
            if name in values or after(home) != before(home):
                assign[self.state_of[name]] = apply("*", after(name), after(home))
        return assign


def _number_and_rest(expression: Expression) -> tuple[float, Expression]:
    first, *others = operands(expression, "*")
    return (first, apply("*", *others)) if isinstance(first, float) else (1.0, expression)
