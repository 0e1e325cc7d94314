"""Writes each routine of a model."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from skerry.models.compiled import unrolled
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.memory import Memory, Stores, assemble
from skerry.models.compiled.translation import Reading, Translation, find_switches
from skerry.models.expression import Expression
from skerry.models.kernel.compiled_law import Cell, Routine
from skerry.models.ode.elimination import eliminate
from skerry.models.study import Event, Flux

CHANGE = "change()"
"""The symbol that numbers the change with which a segment opens, from 1; 0 if there is none."""

_UNROLLED = 2500  # operations and entries of an LU; a larger one takes too long to compile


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
        self._switches = find_switches(formulas, set(states))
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
        rates = [self._reader(at.point, Reading.NONE)(flux.rate) for flux in fluxes]
        inputs = {graph.load(at.point + state): state for state in range(count)}
        gradients = graph.gradients(inputs, len(graph.nodes))
        slopes, turnover = [graph.zero] * count, [graph.zero] * count
        matrix = {(state, state): graph.load(Cell.SHIFT) for state in range(count)}
        for flux, rate in zip(fluxes, rates, strict=True):
            for name, weight in flux.stoichiometry.items():
                row, flow = self._index[name], graph.scaled(weight, rate)
                slopes[row] = graph.add(slopes[row], flow)
                turnover[row] = graph.add(turnover[row], graph.apply("abs", flow))
                for column, slope in gradients[rate].items():
                    entry = matrix.get((row, column), graph.zero)
                    matrix[row, column] = graph.add(entry, graph.scaled(-weight, slope))
        return {
            Routine.SLOPES: list(enumerate(slopes, at.slopes)),
            Routine.TURNOVER: list(enumerate(turnover, at.turnover)),
            **self._linear(matrix),
        }

    def _linear(self, by_state: Mapping[tuple[int, int], int]) -> dict[Routine, Stores]:
        graph, at = self._graph, self._at
        self.elimination = lu = eliminate(len(self._index), *np.array(list(by_state)).T)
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
        gaps = (
            graph.apply("abs", graph.subtract(read(switch.formula), latch))
            for switch, latch in self._latched.values()
            if switch.rate is None
        )
        return [(Cell.SIGNAL, graph.total(gaps))]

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
        fired, alarm = graph.zero, graph.number(math.inf)
        for address, event in enumerate(events, self._first_switch - len(events)):
            values[address] = graph.choose(read(event.trigger), graph.one, graph.zero)
            fires = graph.apply("<", graph.load(address), values[address])
            self._assign(values, fires, event.assign)
            fired = graph.add(fired, fires)
        for switch in self._switches:
            if switch.rate is not None:
                moment, now = read.moment(switch), graph.load(self._at.x + len(self._index) - 1)
                sooner = graph.apply("min", alarm, moment)
                alarm = graph.choose(graph.apply("<", now, moment), sooner, alarm)
        signal = graph.choose(graph.load(Cell.MASK), fired, graph.zero)
        return [(Cell.SIGNAL, signal), *self._masked(values | {Cell.ALARM: alarm})]

    def _assign(self, values: dict[int, int], when: int, assign: Mapping[str, Expression]) -> None:
        """Overwrite states with formulas of the states as they were."""
        graph = self._graph
        read = self._reader(self._at.x, Reading.ALL)
        for name, formula in assign.items():
            address = self._at.x + self._index[name]
            before = values.get(address, graph.load(address))
            values[address] = graph.choose(when, read(formula), before)

    def _masked(self, values: Mapping[int, int]) -> Stores:
        graph = self._graph
        mask = graph.load(Cell.MASK)
        return [(a, graph.choose(mask, node, graph.load(a))) for a, node in values.items()]
