"""A study's fluxes, events and changes as one compiled system."""

from typing import Any

import numpy as np

from skerry.models.compiled.events import FIRST_DRAW
from skerry.models.compiled.graph import MAX_NODES, TooLargeError
from skerry.models.compiled.law import Routine
from skerry.models.compiled.model import CHANGE, Model
from skerry.models.compiled.routines import reached, routines
from skerry.models.compiled.slopes import jump_slopes, rate_slopes
from skerry.models.compiled.switching import integrate_switching
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.formulas.expression import TIME, Apply, Expression, names, substitute
from skerry.models.formulas.formula_set import FormulaSet
from skerry.models.integrator.floors import SHALLOW
from skerry.models.kernel.machine import Kernel, kernel, register_width
from skerry.models.ode.elimination import Elimination
from skerry.models.ode.slopes import Slopes
from skerry.models.ode.system import IntegratorOptions, Settings, System
from skerry.models.study.description import Experiment, Flux, Study

FLOOR = 1e-8
"""The share of its scale below which a state's error is usually absolute."""

_GIVEN = "given "  # marks a symbol to which a change gives its value
_DRAW, _AFRESH = "last draw", "no delays"
_HOP = 1e-13
"""A step may pass a pole in this share of the time so far, where states are signed: it may be a
mere 0 / 0, as in the rates of Hodgkin and Huxley."""

_LARGE = 15_000  # operations of a step
_WIDE = 600  # nodes, up to which two registers to a value are worth compiling


class CompiledSystem(System):
    """If anything speaks of the time, the last state is a clock."""

    def __init__(self, study: Study) -> None:
        timed = not study.states or any(TIME in names(formula) for formula in study.formulas())
        super().__init__(study, (Flux(TIME, {TIME: 1.0}, ()),) * timed)
        self._events = study.events
        # Changes that differ only in their numbers, as a series of doses does, are compiled once.
        shapes: dict[tuple[tuple[str, Expression], ...], float] = {}
        self._changes: dict[tuple[str, float], dict[str, Expression]] = {}  # by experiment and time
        for experiment in study.experiments:
            for change in experiment.changes:
                own = self._changes[experiment.name, change.time] = {}
                shape = tuple((n, self._shape(each, own)) for n, each in change.assign.items())
                own[CHANGE] = shapes.setdefault(shape, len(shapes) + 1.0)
        changes = [dict(shape) for shape in shapes]
        formulas = [
            *(flux.rate for flux in self.reactions),
            *(each for event in study.events for each in event.formulas()),
            *(each for assign in changes for each in assign.values()),
            CHANGE if changes else 0.0,
        ]
        symbols = dict.fromkeys(n for each in formulas for n in names(each) if n not in self.index)
        self._numbers = numbers = _numbers(study)
        self._assignments = [
            pair
            for assign in (*(e.assign for e in study.events), *changes)
            for pair in assign.items()
        ]
        self._symbols = tuple(name for name in symbols if name not in numbers)
        self.coefficients = self._symbols
        own_symbols = (name for name in self._symbols if name.startswith(_GIVEN))
        self._no_change: dict[str, Expression] = dict.fromkeys([*own_symbols, CHANGE], 0.0)
        try:
            self._model = Model(
                self.states, self._symbols, numbers, self.reactions, study.events, changes
            )
        except TooLargeError:
            raise InputError(
                f"{study.source}: the rates and their derivatives come to more than {MAX_NODES:,} "
                "operations, which is the limit for a model that is compiled. Make it smaller, or "
                "give a total that many rates use a state of its own."
            ) from None
        self.latches, self._slopes = self._model.latches, dict[bytes, tuple[Slopes, Slopes]]()
        remembered = [_DRAW, *map(_trigger, range(len(study.events)))]
        remembered += [_AFRESH] * bool(study.events)
        self.index |= {name: place for place, name in enumerate(remembered, len(self.states))}
        program = self._model.program
        self._lengths = [
            len(reached(program.nodes, [place for _, place in stores]))
            for stores in program.routines
        ]

    @property
    def elimination(self) -> Elimination:
        return self._model.elimination

    def step_operations(self, stiff: bool) -> float:
        count, lu, lengths = len(self.states), self.elimination, self._lengths
        checks = lengths[Routine.CHECK] + sum(
            watched * (25 * len(self._model.read) + lengths[routine])
            for routine, watched in (
                (Routine.PROBE, self._model.watches),
                (Routine.PULSE, lengths[Routine.PULSE] > 0),
            )
        )
        if not stiff:
            return 6.0 * (10 * count + lengths[Routine.SLOPES] + 40) + checks
        solve = lengths[Routine.SOLVE] if self._model.unrolled else 5 * len(lu.keys)
        factor = lengths[Routine.MATRIX] + (0 if self._model.unrolled else 5 * lu.operations)
        return 8.0 * (14 * count + lengths[Routine.SLOPES] + solve + 40) + factor + checks

    def lanes(self, jobs: int, stiff: bool) -> int:
        """A large model's vectors outgrow the cache, so that idle lanes are not free."""
        width = register_width()
        if 2 * jobs <= width > 4 and self.step_operations(stiff) > _LARGE:
            return width // 2
        return width * (2 if jobs > width and len(self._model.program.nodes) <= _WIDE else 1)

    def integrator(self, options: IntegratorOptions) -> tuple[Kernel, dict[str, Any]]:
        model, count, timed = self._model, len(self.states), TIME in self.index
        unsigned = np.arange(count) < (0 if self.signed else count - timed)
        return kernel(integrate_switching, options.lanes, options.method), {
            "routines": kernel(routines, options.lanes, model.program).address,
            "states": count,
            "own_states": count - timed,
            "clock": count - 1 if timed else -1,
            "coefficients": len(self.coefficients),
            "constants": model.constants,
            "unrolled": int(model.unrolled),
            "watches": int(model.watches),
            "pulses": self._lengths[Routine.PULSE],
            "read": len(model.read),
            "read_state": np.array(model.read, np.int64),
            "events": len(self._events),
            "smooth": int(model.is_smooth),
            "hop": 0.0 if unsigned.any() else _HOP,
            "checks": self._lengths[Routine.CHECK],
            "guard": unsigned / options.scale,
            "shallow": SHALLOW,
            "error_floor": options.scale * FLOOR,
        }

    def slopes(self, varied: Ints, scale: Floats) -> tuple[Slopes, Slopes]:
        if (key := varied.tobytes()) not in self._slopes:
            dynamics = self._model.dynamics
            self._slopes[key] = rate_slopes(dynamics, varied), jump_slopes(dynamics, varied)
        return self._slopes[key]

    def rates(self, coefficients: Floats, states: Floats) -> Floats:
        return self._sizes([flux.rate for flux in self.reactions], coefficients, states)

    def assigned(self, coefficients: Floats, states: Floats) -> tuple[Ints, Floats]:
        targets = np.array([self.index[state] for state, _ in self._assignments], np.int64)
        return targets, self._sizes([each for _, each in self._assignments], coefficients, states)

    def opening(
        self, experiment: Experiment, time: float, first: bool
    ) -> tuple[dict[str, Expression], Settings]:
        values = self._no_change | self._changes.get((experiment.name, time), {})
        settings: Settings = [(TIME, False, time)] if TIME in self.index else []
        settings += [(_DRAW, False, FIRST_DRAW), (_AFRESH, False, 1.0)] * (
            first and bool(self._events)
        )
        for number, event in enumerate(self._events if first else ()):
            settings.append((_trigger(number), False, float(not event.fires_at_start)))
        return values, settings

    def _sizes(self, formulas: list[Expression], coefficients: Floats, states: Floats) -> Floats:
        """Take the states that have no scale as empty, and try several times of the clock."""
        known = np.broadcast_to(
            np.where(states < np.inf, states, 0.0), (len(coefficients), len(states))
        )
        rows = np.hstack([known, coefficients])
        if TIME in self.index:
            shares = np.linspace(0, 1, 9)
            rows = rows.repeat(len(shares), axis=0)
            rows[:, self.index[TIME]] *= np.tile(shares, len(coefficients))
        sizes = self._formulas(formulas)(rows)
        largest = np.where(np.isfinite(sizes), np.abs(sizes), 0.0).max(axis=0)
        return np.where(largest > 0, largest, np.inf)

    def _formulas(self, formulas: list[Expression]) -> FormulaSet:
        column = {name: [place] for place, name in enumerate((*self.states, *self._symbols))}
        fixed = {name: value for name, value in self._numbers.items() if name not in column}
        return FormulaSet(
            (substitute(formula, lambda name: fixed.get(name, name)), [place], column.__getitem__)
            for place, formula in enumerate(formulas)
        )

    def _shape(self, formula: Expression, given: dict[str, Expression]) -> Expression:
        """Put symbols in the place of a change's numbers and parameters, which go to `given`."""
        if isinstance(formula, Apply):
            # A whole power is defined below 0 only if it is compiled as one.
            kept = formula.operator == "^" and isinstance(formula.arguments[1], float)
            parts = [self._shape(part, given) for part in formula.arguments[: 1 if kept else None]]
            return Apply(formula.operator, (*parts, *formula.arguments[len(parts) :]))
        if formula in self.index:
            return formula
        given[symbol := f"{_GIVEN}{len(given)}"] = formula
        return symbol


def _trigger(number: int) -> str:
    return f"trigger {number}"


def _numbers(study: Study) -> dict[str, float]:
    """Find the symbols that are the same number everywhere."""
    return {
        name: value
        for name, value in study.experiments[0].values.items()
        if isinstance(value, float) and all(e.values.get(name) == value for e in study.experiments)
    }
