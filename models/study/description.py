"""A calibration after validation: the model, its experiments and their measurements.

Names are of two kinds. A flux, an event or an observable speaks of *symbols*: states, inputs,
`TIME` and the parameters of the model. An experiment gives each symbol a value, as an expression
of numbers and *estimated parameters*, which are the names of the box, such as `x2_start[low]`.
No estimated parameter has the name of a state.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.box import Box
from skerry.models.formulas.expression import TIME, Apply, Expression

Transform: TypeAlias = Literal["linear", "log", "log10"]
_LOG_BASES = {"linear": 0.0, "log": 1.0, "log10": np.log(10)}


@dataclass(frozen=True)
class Flux:
    """A rate: the product of base ^ order over its factors.

    In a *power law*, a base is a state, an input, or an expression of numbers and parameters; an
    order is an expression of numbers and parameters; and a state or an input is the base of one
    factor at most. Any other rate law is the one factor (formula of symbols, 1.0).
    """

    name: str
    stoichiometry: Mapping[str, float]  # the net change of each state; none is zero
    factors: tuple[tuple[Expression, Expression], ...]

    @property
    def rate(self) -> Expression:
        return product(self.factors)


def product(factors: Iterable[tuple[Expression, Expression]]) -> Expression:
    """Multiply out pairs of base and order."""
    powers = tuple(base if order == 1.0 else Apply("^", (base, order)) for base, order in factors)
    return Apply("*", powers) if len(powers) > 1 else powers[0] if powers else 1.0


@dataclass(frozen=True)
class Execution:
    """When an event that has been triggered takes its turn, and what it then does."""

    priority: Expression | None = None  # worked out anew at each turn; the highest goes first
    persistent: bool = True  # else it is dropped if its trigger turns 0 before its turn
    uses_trigger_values: bool = True  # else its formulas read the states at its turn
    delay: Expression | None = None  # until its turn, worked out when it is triggered


@dataclass(frozen=True)
class Event:
    """Sets states at the moment when its trigger turns from 0 to 1.

    Events at one time are executed one by one, and every trigger is tested again after each.
    Equal priorities are drawn by lot. Without any, the event that was triggered first goes first,
    and then the one that is listed first. A measurement at the same time sees the outcome.
    """

    name: str
    trigger: Expression
    assign: Mapping[str, Expression]  # state to formula of symbols
    fires_at_start: bool  # if the trigger is 1 from the beginning
    execution: Execution = Execution()

    def formulas(self) -> tuple[Expression, ...]:
        rules = self.execution
        waiting = () if rules.delay is None else (rules.delay, TIME)
        return self.trigger, rules.priority or 0.0, *self.assign.values(), *waiting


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

    def slope(self, knot: int) -> Expression:
        """Return the rate of change after one of the times, or after none of them if it is -1."""
        if self.interpolation == "step" or not 0 <= knot < len(self.times) - 1:
            return 0.0
        rise = Apply("-", (self.values[knot + 1], self.values[knot]))
        return Apply("/", (rise, self.times[knot + 1] - self.times[knot]))


@dataclass(frozen=True)
class Dose:
    """Amounts added to states. A measurement at the same time sees them."""

    time: float
    add: Mapping[str, Expression]


@dataclass(frozen=True)
class Change:
    """States that an experiment sets, all at once, after any dose and before any event.

    A formula speaks of estimated parameters, `TIME`, and the states as they were just before.
    """

    time: float
    assign: Mapping[str, Expression]


@dataclass(frozen=True)
class Experiment:
    """The conditions of one time course.

    `values` holds every parameter symbol and every input that has no schedule. `initial` holds
    every state, unless the experiment starts from the steady state of another, named in
    `steady_state`: it then holds only the states that are set anew. That other experiment has
    no schedules, doses, changes or `steady_state` of its own.
    """

    name: str
    initial: Mapping[str, Expression]
    values: Mapping[str, Expression]
    schedules: Mapping[str, Schedule]
    doses: tuple[Dose, ...]
    steady_state: str | None
    # Per-experiment initial values, from which this experiment's own equilibration begins.
    origin: Mapping[str, Expression]
    start: float = 0.0  # no measurement is earlier; the clock of an equilibration starts at 0
    changes: tuple[Change, ...] = ()  # at different times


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


@dataclass(frozen=True)
class Prior:
    """What is known of an estimated parameter beforehand. Distributions have PEtab 2's names."""

    parameter: str
    distribution: str
    arguments: tuple[float, ...]
    scale: Transform = "linear"  # the density is that of the parameter on this scale
    truncated: bool = False  # whether it is renormalised over the bounds


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Makes the cost a negative log-likelihood, plus the negative log-prior.

    Each array has an entry per measurement. The width of its noise, on the scale of the
    observable's transform, is `Measurements.sd` times its noise formula.
    """

    formulas: tuple[Expression, ...]  # of symbols and fluxes
    mean: Ints  # the formula that stands in for the observable's own, or -1
    noise: Ints  # the noise formula, or -1 for none
    laplace: Bools  # else the noise is normal
    censored: Ints  # -1 where the truth is only known to be below the value, 1 above, else 0
    priors: tuple[Prior, ...]


@dataclass(frozen=True, eq=False)
class Origin:
    """The PEtab problem that a study was read from."""

    files: Mapping[str, bytes]  # from which the same study loads
    rows: Ints  # the row of each measurement, counted through the measurement tables
    notes: tuple[str, ...]  # where the box is not what the parameter table says
    fixed: Mapping[str, float]  # the parameters that it does not estimate
    described: "Study | None" = None  # by the fingerprint, where that is not the study itself


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that a problem's files say."""

    source: str  # how messages name the problem
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    fluxes: tuple[Flux, ...]
    observables: tuple[Observable, ...]  # those declared, then the states and fluxes measured
    experiments: tuple[Experiment, ...]
    box: Box
    measurements: Measurements
    document: Mapping[str, Any]  # the problem file's tables, `search` among them, for saving
    events: tuple[Event, ...] = ()
    signed: bool = False  # whether states may be negative
    likelihood: Likelihood | None = None  # without one, the cost is a sum of squares
    petab: Origin | None = None
    tightening: int = 0  # each level integrates a hundred times as exactly, with capped steps
    solves_totals: bool = True  # in closed form, where they divide an observable
    notes: tuple[str, ...] = ()  # what reading passed over or left out
    variable: str = "time"  # what users call `TIME`, as a study without states may be of a dose
    files: Mapping[str, bytes] = field(default_factory=dict)  # that `document` names, for saving
    # The defaults that are formulas of other names, and those names' own, before any experiment.
    definitions: Mapping[str, Expression] = field(default_factory=dict)

    def formulas(self) -> Iterator[Expression]:
        """Yield every formula that may speak of states or of the time."""
        yield from (flux.rate for flux in self.fluxes)
        yield from (observable.formula for observable in self.observables)
        yield from self.likelihood.formulas if self.likelihood else ()
        for event in self.events:
            yield from event.formulas()
        for experiment in self.experiments:
            yield from (each for change in experiment.changes for each in change.assign.values())

    def resting(self) -> list[int]:
        """Return the experiments whose steady state is measured, or is another's start."""
        data, starts = self.measurements, {each.steady_state for each in self.experiments}
        measured = set(data.experiment[np.isinf(data.time)].tolist())
        return [
            i for i, each in enumerate(self.experiments) if i in measured or each.name in starts
        ]

    def log_bases(self) -> Floats:
        """Return the natural log of the base of each measurement's transform; 0 if it is linear."""
        bases: Floats = np.array([_LOG_BASES[each.transform] for each in self.observables])
        return bases[self.measurements.observable]

    def only(self, rows: Ints | Bools) -> "Study":
        """Return the study with some of its measurements, which must stay in order."""
        likelihood = self.likelihood and rows_of(self.likelihood, rows)
        return replace(self, measurements=rows_of(self.measurements, rows), likelihood=likelihood)


_Columns = TypeVar("_Columns", Measurements, Likelihood)


def rows_of(columns: _Columns, rows: Ints | Bools) -> _Columns:
    cut: dict[str, Any] = {
        k: v[rows] for k, v in vars(columns).items() if isinstance(v, np.ndarray)
    }
    return replace(columns, **cut)
