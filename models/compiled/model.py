"""Writes each routine of a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from skerry.models.compiled import domain, unrolled
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.memory import Memory, Stores, assemble
from skerry.models.compiled.switches import Survey
from skerry.models.compiled.translation import Reading, Translation
from skerry.models.expression import TIME, Expression
from skerry.models.kernel.compiled_law import Cell, Routine
from skerry.models.ode.elimination import eliminate
from skerry.models.study import Event, Flux

CHANGE = "change()"
"""The symbol that numbers the change with which a segment opens, from 1; 0 if there is none."""

_UNROLLED = 2500  # operations and entries of an LU; a larger one takes too long to compile
_MARGIN = 100.0  # times the tolerance: the most error that a state is believed to have
_PULSE_STEPS = 64  # at least, over the time that the measurements span
_RADIANS = 0.5  # of a wave in time, in one step at most


class Model:
    """The latches are the events' triggers, and then the switches."""

    def __init__(
        self,
        states: Sequence[str],
        coefficients: Sequence[str],
        numbers: Mapping[str, float],
        fluxes: Sequence[Flux],
        events: Sequence[Event],
        changes: Sequence[Mapping[str, Expression]],
    ) -> None:
        """Each symbol is a state, a coefficient, or among the `numbers`."""
        self._graph = graph = Graph()
        self._index = {name: place for place, name in enumerate(states)}
        formulas = [flux.rate for flux in fluxes] + [event.trigger for event in events]
        self._survey = Survey(formulas, self._index)
        self._switches = list(self._survey.switches.values())
        self.watches = any(not switch.line for switch in self._switches)
        self.latches = len(events) + len(self._switches)
        self._at = at = Memory(len(coefficients), len(states), self.latches)
        self._fixed = {name: graph.number(value) for name, value in numbers.items()} | {
            name: graph.load(at.coefficients + place, varying=False)
            for place, name in enumerate(coefficients)
        }
        self._first_switch = at.x + len(states) + len(events)
        self._latched = {
            switch.formula: (switch, graph.load(self._first_switch + place))
            for place, switch in enumerate(self._switches)
        }
        routines = self._stepping(fluxes) | {
            Routine.PROBE: self._probe(),
            Routine.ENTER: self._masked(self._changed(changes)),
            Routine.REACT: self._react(events),
        }
        free = at.matrix + len(self.elimination.keys)
        self.program, self.constants = assemble(graph, routines, free)
        self.size = free + self.constants

    def _reader(self, first: int, reading: Reading) -> Translation:
        def meaning(name: str) -> int:
            index = self._index.get(name)
            return self._fixed[name] if index is None else self._graph.load(first + index)

        return Translation(self._graph, meaning, self._latched, reading)

    def _stepping(self, fluxes: Sequence[Flux]) -> dict[Routine, Stores]:
        graph, at, count = self._graph, self._at, len(self._index)
        read = self._reader(at.point, Reading.NONE)
        rates = [read(flux.rate) for flux in fluxes]
        gradients = self._gradients(at.point, rates)
        flows: list[list[int]] = [[] for _ in range(count)]
        matrix = {(state, state): graph.load(Cell.SHIFT) for state in range(count)}
        for flux, rate in zip(fluxes, rates, strict=True):
            for name, weight in flux.stoichiometry.items():
                flows[row := self._index[name]].append(graph.scaled(weight, rate))
                for column, slope in gradients[rate].items():
                    # A rate may have a value where its derivative has none: 1 / (1 + K / 0).
                    slope = graph.choose(graph.is_finite(slope), slope, graph.zero)
                    entry = matrix.get((row, column), graph.zero)
                    matrix[row, column] = graph.add(entry, graph.scaled(-weight, slope))
        slopes = [graph.total(terms) for terms in flows]
        turnover = [graph.total(graph.apply("abs", each) for each in terms) for terms in flows]
        earlier = {graph.load(at.point + state): graph.load(at.x + state) for state in range(count)}
        checks: Stores = [
            (Cell.POLE, domain.past_pole(graph, rates, earlier)),
            (Cell.UNDEFINED, domain.undefined(graph, rates, gradients, self._margin)),
        ]
        return {
            Routine.SLOPES: list(enumerate(slopes, at.slopes)),
            Routine.TURNOVER: list(enumerate(turnover, at.turnover)),
            Routine.CHECK: [(cell, node) for cell, node in checks if node != graph.zero],
            **self._linear(matrix),
        }

    def _gradients(self, first: int, roots: list[int]) -> dict[int, dict[int, int]]:
        inputs = {self._graph.load(first + state): state for state in self._index.values()}
        return self._graph.gradients(inputs, roots)

    def _margin(self, state: int) -> int:
        graph, at = self._graph, self._at
        size = graph.add(graph.load(at.scale + state), graph.load(at.peak + state))
        return graph.multiply(graph.scaled(_MARGIN, graph.load(Cell.TOLERANCE)), size)

    def _linear(self, by_state: Mapping[tuple[int, int], int]) -> dict[Routine, Stores]:
        graph, at = self._graph, self._at
        self.elimination = lu = eliminate(len(self._index), *np.array(list(by_state)).T)
        graph.spend(len(lu.keys))
        order = np.argsort(lu.rank).tolist()
        matrix: unrolled.Entries = {
            (i, j): by_state.get((order[i], order[j]), graph.zero) for i, j in unrolled.pattern(lu)
        }
        self.unrolled, solve = lu.operations + len(lu.keys) <= _UNROLLED, []
        if self.unrolled:
            matrix = unrolled.factors(graph, matrix)
            stored = {key: graph.load(address) for address, key in enumerate(matrix, at.matrix)}
            addresses = [at.vector + state for state in order]
            solved = unrolled.solution(graph, stored, [graph.load(each) for each in addresses])
            solve = list(zip(addresses, solved, strict=True))[::-1]
        return {Routine.MATRIX: list(enumerate(matrix.values(), at.matrix)), Routine.SOLVE: solve}

    def _probe(self) -> Stores:
        graph, read = self._graph, self._reader(self._at.point, Reading.UNTIMED)

        def changed(new: int, latch: int) -> int:
            """One that stays undefined, as in a branch that is not taken, has not changed."""
            defined = graph.add(graph.apply("==", new, new), graph.apply("==", latch, latch))
            return graph.choose(graph.apply("==", new, latch), graph.zero, defined)

        watched = [(s.formula, latch) for s, latch in self._latched.values() if not s.line]
        return [(Cell.SIGNAL, graph.total(changed(read(f), latch) for f, latch in watched))]

    def _changed(self, changes: Sequence[Mapping[str, Expression]]) -> dict[int, int]:
        graph, values = self._graph, dict[int, int]()
        for number, assign in enumerate(changes, 1):
            self._assign(
                values, graph.apply("==", self._fixed[CHANGE], graph.number(number)), assign
            )
        return values

    def _react(self, events: Sequence[Event]) -> Stores:
        graph, read = self._graph, self._reader(self._at.x, Reading.ALL)
        values = {a: read(s.formula) for a, s in enumerate(self._switches, self._first_switch)}
        fired, alarm = graph.zero, graph.infinity
        for address, event in enumerate(events, self._first_switch - len(events)):
            values[address] = graph.choose(read(event.trigger), graph.one, graph.zero)
            fires = graph.apply("<", graph.load(address), values[address])
            self._assign(values, fires, event.assign)
            fired = graph.add(fired, fires)
        for switch in self._switches:
            if switch.line:
                alarm = graph.apply("min", alarm, read.on_clock(switch)[1])
        values[Cell.ALARM], values[Cell.LONGEST] = alarm, self._longest(read)
        signal = graph.choose(graph.load(Cell.MASK), fired, graph.zero)
        return [(Cell.SIGNAL, signal), *self._masked(values)]

    def _longest(self, read: Translation) -> int:
        """Limit the steps of a model at rest, lest they pass over an input that comes and goes."""
        graph, longest = self._graph, self._graph.infinity
        if self._survey.pulses:  # the clock's scale is the span
            longest = graph.scaled(1 / _PULSE_STEPS, graph.load(self._at.scale + self._index[TIME]))
        step = graph.apply("/", graph.number(_RADIANS), read(self._survey.pace))
        return graph.choose(graph.apply("<", step, longest), step, longest)

    def _assign(self, values: dict[int, int], when: int, assign: Mapping[str, Expression]) -> None:
        """Overwrite states with formulas of the states as they were."""
        graph = self._graph
        read = self._reader(self._at.x, Reading.ALL)
        for name, formula in assign.items():
            address = self._at.x + self._index[name]
            before = values.get(address, graph.load(address))
            roots = [read(formula)]
            fault = domain.undefined(graph, roots, self._gradients(self._at.x, roots), self._margin)
            values[address] = graph.choose(when, graph.choose(fault, graph.nan, *roots), before)

    def _masked(self, values: Mapping[int, int]) -> Stores:
        graph = self._graph
        mask = graph.load(Cell.MASK)
        return [(a, graph.choose(mask, node, graph.load(a))) for a, node in values.items()]
