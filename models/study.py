"""A calibration after validation: the model, its experiments and their measurements.

Names are of two kinds. A flux or an observable speaks of *symbols*: states, inputs and the
parameters of the problem file. An experiment gives each symbol a value, as an expression of
numbers and *estimated parameters*, which are the names of the box, such as `x2_start[low]`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from skerry.models.arrays import Floats, Ints
from skerry.models.box import Box
from skerry.models.expression import Expression

Transform: TypeAlias = Literal["linear", "log", "log10"]


@dataclass(frozen=True)
class Flux:
    """A power law: the product of base ^ order over its factors.

    A base is a state, an input, or an expression of numbers and parameters. An order is an
    expression of numbers and parameters. A state or an input is the base of one factor at most.
    """

    name: str
    stoichiometry: Mapping[str, float]  # the net change of each state; none is zero
    factors: tuple[tuple[Expression, Expression], ...]


@dataclass(frozen=True)
class Observable:
    """A formula of symbols and fluxes. It names no other observable."""

    name: str
    formula: Expression
    transform: Transform


@dataclass(frozen=True)
class Schedule:
    """An input that changes with time. Times rise strictly, and the end values are held."""

    times: tuple[float, ...]
    values: tuple[Expression, ...]
    interpolation: Literal["step", "linear"]


@dataclass(frozen=True)
class Dose:
    """Amounts added to states. A measurement at the same time sees them."""

    time: float
    add: Mapping[str, Expression]


@dataclass(frozen=True)
class Experiment:
    """The conditions of one time course, which starts at time 0.

    `values` holds every parameter symbol and every input that has no schedule. `initial` holds
    every state, unless the experiment starts from the steady state of another, named in
    `steady_state`: it then holds only the states that are set anew. That other experiment has
    no schedules, doses or `steady_state` of its own.
    """

    name: str
    initial: Mapping[str, Expression]
    values: Mapping[str, Expression]
    schedules: Mapping[str, Schedule]
    doses: tuple[Dose, ...]
    steady_state: str | None
    # Per-experiment initial values, from which this experiment's own equilibration begins.
    origin: Mapping[str, Expression]


@dataclass(frozen=True, eq=False)
class Measurements:
    """One entry per measured value, sorted by experiment, observable, time, value and sd.

    `value` is on the linear scale, and `sd` on the scale of the observable's transform.
    """

    experiment: Ints  # index into Study.experiments
    observable: Ints  # index into Study.observables
    time: Floats  # inf is a steady state
    value: Floats
    sd: Floats  # given, or else the scale of the curve
    sd_given: bool  # whether every sd came from the user


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that a problem file and its tables say."""

    source: str  # how messages name the problem
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    fluxes: tuple[Flux, ...]
    observables: tuple[Observable, ...]  # those declared, then the states and fluxes measured
    experiments: tuple[Experiment, ...]
    box: Box
    measurements: Measurements
    document: Mapping[str, Any]  # the problem file's tables, `search` among them, for saving
