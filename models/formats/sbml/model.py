"""An SBML model as plain data. Its formulas speak of the model's own ids and `TIME`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from skerry.models.core.errors import InputError
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.study.description import Event


@dataclass(frozen=True)
class Species:
    compartment: str | None  # None where the id stands for an amount, not a concentration
    conversion: Expression  # multiplies what reactions make of it; 0 on the boundary


@dataclass(frozen=True)
class Reaction:
    name: str
    stoichiometry: Mapping[str, Expression]


@dataclass(frozen=True)
class SbmlModel:
    """Every id is a key of either `initial` or `formulas`."""

    source: str
    initial: Mapping[str, Expression | None]  # None where the model gives no value
    formulas: Mapping[str, Expression]  # assignment rules, and the rates of reactions
    rates: Mapping[str, Expression]  # rate rules
    species: Mapping[str, Species]
    reactions: tuple[Reaction, ...]
    events: tuple[Event, ...]
    constraints: int = 0  # how many it has; they change no equation
    labels: Mapping[str, str] = field(default_factory=dict)  # for each name that one id has, the id
    seconds: float | None = None  # in its unit of time, if it declares one

    def __contains__(self, name: str) -> bool:
        return name in self.initial or name in self.formulas


def rate_of(argument: Expression) -> str:
    """Return the name that stands for an id's rate of change."""
    if not isinstance(argument, str) or argument == TIME or rate_target(argument):
        raise InputError("'rateOf' takes the id of a species, compartment or parameter.")
    return f"rateOf({argument})"


def rate_target(name: str) -> str | None:
    """Return the id of which a name is the rate, if it is one."""
    return name[7:-1] if name.startswith("rateOf(") else None
