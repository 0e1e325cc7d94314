"""The part of a problem that all experiments share: its equations and its observables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.toml.dynamics import Dynamics, written_dynamics
from skerry.models.formats.toml.sbml_dynamics import sbml_dynamics
from skerry.models.formats.toml.schema import ProblemTables, key_path
from skerry.models.formats.toml.symbols import RUNNING, NamedFormulas, Symbols
from skerry.models.formulas.algebra import nodes
from skerry.models.formulas.algebra import symbols as names_in
from skerry.models.formulas.expression import Apply, Expression
from skerry.models.study.description import Observable


@dataclass(frozen=True)
class Network:
    dynamics: Dynamics
    # All that can be measured: those declared, the model's other formulas, states and fluxes.
    observables: Mapping[str, Observable]
    noise: Mapping[str, Expression]  # the observables whose sd is a formula, and that formula

    @cached_property
    def variables(self) -> frozenset[str]:
        """The states and inputs."""
        return frozenset([*self.dynamics.state_of.values(), *self.dynamics.inputs])

    def formulas(self) -> Iterator[Expression]:
        """Yield every formula of symbols."""
        for flux in self.dynamics.fluxes:
            yield from (tree for factor in flux.factors for tree in factor)
        for event in self.dynamics.events:
            yield from event.formulas()
        yield from (observable.formula for observable in self.observables.values())
        yield from self.noise.values()


def build_network(tables: ProblemTables, symbols: Symbols) -> Network:
    """Parse the equations and the observables."""
    formulas, noise = _observable_formulas(tables, symbols)
    assigned = {name: symbols.assigned.formulas[name] for name in tables.assignments}
    if symbols.model is None:
        dynamics = written_dynamics(tables, symbols)
    else:
        observed = names_in(*formulas.values(), *noise.values(), *assigned.values())
        dynamics = sbml_dynamics(tables, symbols, symbols.model, observed)
    _refuse_equality(tables, dynamics)
    observables = {
        name: Observable(name, dynamics.running(formulas[name]), table.transform)
        for name, table in tables.observables.items()
    }
    own = [*dynamics.state_of.values(), *(flux.name for flux in dynamics.fluxes)]
    others = {name: dynamics.running(tree) for name, tree in assigned.items()}
    for name, formula in (*others.items(), *dynamics.shown.items(), *zip(own, own, strict=True)):
        observables.setdefault(name, Observable(name, formula, "linear"))
    return Network(dynamics, observables, {n: dynamics.running(f) for n, f in noise.items()})


def _refuse_equality(tables: ProblemTables, dynamics: Dynamics) -> None:
    """A state that flows is equal to a value only for an instant, which no step would land on."""
    flowing = {state for flux in dynamics.fluxes for state in flux.stoichiometry}
    for event in dynamics.events[len(dynamics.events) - len(tables.events) :]:
        parts = nodes([event.trigger])
        sides = {p.arguments for p in parts if isinstance(p, Apply) and p.operator == "<="}
        for pair in sides:
            if pair[::-1] in sides and (moving := flowing.intersection(names_in(*pair))):
                raise InputError(
                    f"{key_path('events', event.name)}.when: {quoted(min(moving))} changes "
                    "smoothly, so == would never be seen to hold. Use >= or <=."
                )


def _observable_formulas(
    tables: ProblemTables, symbols: Symbols
) -> tuple[dict[str, Expression], dict[str, Expression]]:
    """Return the declared observables' formulas and their sd's, with observables written out."""
    parsed, restated = {}, {}
    for name, table in tables.observables.items():
        key = key_path("observables", name)
        if symbols.table_of[name] != "observables":
            restated[name] = symbols.assigned.formulas.get(name, name)
        elif table.formula is None:
            near = symbols.nearest(name, [other for other in symbols.table_of if other != name])
            raise InputError(
                f"{key}: 'formula' is missing. Add it, or name a state or a flux."
                + f" Did you mean {quoted(near)}?" * bool(near)
            )
        else:
            parsed[name] = symbols.parse(table.formula, key, *RUNNING, "observables")
    named = NamedFormulas("observables")
    named.define(parsed)
    noise = {}
    for name, table in tables.observables.items():
        if isinstance(table.sd, str):
            key = key_path("observables", name, "sd")
            noise[name] = named.written_out(
                symbols.parse(table.sd, key, *RUNNING, "observables"), key
            )
    return named.formulas | restated, noise
