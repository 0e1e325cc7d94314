"""Writes each routine of a model."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial, reduce

import numpy as np

from skerry.models.compiled import domain, unrolled
from skerry.models.compiled.enclosure import Bounds, enclose
from skerry.models.compiled.events import emptied, latches, turn
from skerry.models.compiled.gradients import Gradients
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.law import Cell, Routine
from skerry.models.compiled.memory import Addresses, Stores, assemble
from skerry.models.compiled.pulses import Pulses, marked, moving
from skerry.models.compiled.routines import reached
from skerry.models.compiled.sliding import Sliding, thresholds
from skerry.models.compiled.slopes import Dynamics
from skerry.models.compiled.switches import Survey
from skerry.models.compiled.translation import Reading, Translation
from skerry.models.formulas.expression import TIME, Expression, names
from skerry.models.ode.elimination import eliminate
from skerry.models.study.description import Event, Flux

CHANGE = "change()"
"""The symbol that numbers the change with which a segment opens, from 1; 0 if there is none."""

_UNROLLED = 2500  # operations and entries of an LU; a larger one takes too long to compile
_MARGIN = 100.0  # times the tolerance: the most error that a state is believed to have
_NEAR = 1e-3  # of that error: how near a threshold the states must be to slide along it
_HARMLESS = 1e-2  # times the tolerance: the most that a pulse which is passed over may do


class Model:
    """The latches are a random draw, and what events, switches and thresholds remember."""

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
        self._fluxes, self._numbers = fluxes, numbers
        self._changes = [
            {self._index[name]: weight for name, weight in flux.stoichiometry.items()}
            for flux in fluxes
        ]
        formulas = [flux.rate for flux in fluxes] + [event.trigger for event in events]
        self._flowing = {state for flux in fluxes for state in flux.stoichiometry}
        self._survey = Survey(formulas, self._index, self._flowing)
        self._at = at = Addresses(len(coefficients), len(states))
        self._free = itertools.count(at.latches)
        self._draw = next(self._free)
        self._events, afresh = latches(events, self._free)
        self._switches = {next(self._free): each for each in self._survey.switches.values()}
        self.watches = any(not switch.line for switch in self._switches.values())
        self._fixed = {name: graph.number(value) for name, value in numbers.items()} | {
            name: graph.load(at.coefficients + place, varying=False)
            for place, name in enumerate(coefficients)
        }
        self._latched = {s.formula: (s, graph.load(a)) for a, s in self._switches.items()}
        self._between = Gradients(graph, self._states(at.x))
        read = self._reader(at.point, Reading.NONE)
        rates = [read(flux.rate) for flux in fluxes]
        is_timed = TIME in self._index and read(TIME) in reached(graph.nodes, rates)
        self.is_smooth = not (is_timed or self.watches or events)
        """Whether, once the last switch on the clock has changed, only the states matter."""
        self._slides: dict[int, int] = {}  # for the address of each flag, whether sliding begins
        self._shares: list[int] = []
        self._held: dict[int, int] = {}  # for a switch's latch, the flag of its threshold
        blended = self._blended(read, rates)
        self._matrix = next(self._free)
        self.latches = self._matrix - at.latches
        cleared = dict.fromkeys(self._slides, graph.zero) | emptied(graph, self._events, afresh)
        routines = self._stepping(rates, blended)
        entering, (reacting, executed) = self._changed(changes), self._react(events)
        signal = graph.choose(graph.load(Cell.MASK), executed, graph.zero)
        routines |= {
            Routine.PROBE: self._probe(),
            Routine.PULSE: self._pulse(),
            Routine.ENTER: self._masked(entering | cleared),
            Routine.REACT: [(Cell.SIGNAL, signal), *self._masked(reacting)],
            Routine.SLIDE: self._masked(self._slides),
        }
        self.read = self._read([*routines[Routine.PROBE], *routines[Routine.PULSE]])
        """The states on which switches and pulses depend."""
        free, listed = self._matrix + len(self.elimination.keys), [routines[r] for r in Routine]
        self.program, self.constants = assemble(graph, listed, Routine.ENTER, free)
        self.dynamics = Dynamics(
            graph,
            at,
            self._matrix,
            self._index.get(TIME, -1),
            blended,
            self._changes,
            [node for _, node in routines[Routine.SLOPES]],
            entering,
            reacting,
            [address for each in self._events for address in each.amounts()],
            self._crossed_gap(),
        )

    def _reader(self, first: int, reading: Reading) -> Translation:
        def meaning(name: str) -> int:
            index = self._index.get(name)
            return self._fixed[name] if index is None else self._graph.load(first + index)

        return Translation(self._graph, meaning, self._latched, reading)

    def _blended(self, read: Translation, rates: list[int]) -> list[int]:
        """Allow for sliding, on each threshold whose switches act on the states that it names."""
        graph, at = self._graph, self._at
        moved: dict[Expression, set[str]] = {}
        for flux in self._fluxes:
            for switch in self._survey.holds(flux.rate):
                moved.setdefault(switch, set()).update(flux.stoichiometry)
        switches = [
            each.formula
            for each in self._switches.values()
            if not each.line and not moved.get(each.formula, set()).isdisjoint(names(each.formula))
        ]
        if not (surfaces := thresholds(graph, read, switches)):
            return rates
        addresses = [next(self._free) for _ in surfaces]
        flags = [graph.load(address) for address in addresses]
        sliding = Sliding(graph, rates, self._changes, self._states(at.point), surfaces, flags)
        begins = sliding.begins(lambda state: graph.scaled(_NEAR, self._margin(state)))
        at_start = graph.replaced(self._earlier(), begins)
        self._slides = {a: at_start[each] for a, each in zip(addresses, begins, strict=True)}
        self._held = {a: f for each, f in zip(surfaces, flags, strict=True) for a in each.lower}
        blended, self._shares = sliding.blend()
        return blended

    def _stepping(self, plain: list[int], rates: list[int]) -> dict[Routine, Stores]:
        graph, at, count = self._graph, self._at, len(self._index)
        gradients = Gradients(graph, self._states(at.point))
        flows: list[list[int]] = [[] for _ in range(count)]
        matrix = {(state, state): graph.load(Cell.SHIFT) for state in range(count)}
        for changes, rate in zip(self._changes, rates, strict=True):
            for row, weight in changes.items():
                flows[row].append(graph.scaled(weight, rate))
                for column, slope in gradients[rate].items():
                    # A rate may have a value where its derivative has none: 1 / (1 + K / 0).
                    slope = graph.choose(graph.is_finite(slope), slope, graph.zero)
                    entry = matrix.get((row, column), graph.zero)
                    matrix[row, column] = graph.add(entry, graph.scaled(-weight, slope))
        slopes = [graph.total(terms) for terms in flows]
        turnover = [graph.total(graph.apply("abs", each) for each in terms) for terms in flows]
        checks: Stores = [
            (Cell.POLE, domain.past_pole(graph, plain, self._earlier())),
            (Cell.UNDEFINED, domain.undefined(graph, plain, gradients, self._margin)),
        ]
        return {
            Routine.SLOPES: list(enumerate(slopes, at.slopes)),
            Routine.TURNOVER: list(enumerate(turnover, at.turnover)),
            Routine.CHECK: [(cell, node) for cell, node in checks if node != graph.zero],
            **self._linear(matrix),
        }

    def _states(self, first: int) -> dict[int, int]:
        return {self._graph.load(first + state): state for state in self._index.values()}

    def _read(self, stores: Stores) -> list[int]:
        graph, at = self._graph, self._at
        nodes = {graph.nodes[each] for each in reached(graph.nodes, [node for _, node in stores])}
        firsts = at.point, at.low, at.high
        return [n for n in self._index.values() if any(("load", a + n) in nodes for a in firsts)]

    def _earlier(self) -> dict[int, int]:
        """Map each state's node to that of its value at the start of the step."""
        at = self._at
        return {node: self._graph.load(at.x + n) for node, n in self._states(at.point).items()}

    def _ranges(self) -> dict[int, Bounds]:
        """Map each state's node to those of its bounds."""
        graph, at = self._graph, self._at
        states = self._states(at.point).items()
        return {node: (graph.load(at.low + n), graph.load(at.high + n)) for node, n in states}

    def _margin(self, state: int) -> int:
        graph, at = self._graph, self._at
        size = graph.add(graph.load(at.scale + state), graph.load(at.peak + state))
        return graph.multiply(graph.scaled(_MARGIN, graph.load(Cell.TOLERANCE)), size)

    def _linear(self, by_state: Mapping[tuple[int, int], int]) -> dict[Routine, Stores]:
        graph, at = self._graph, self._at
        self.elimination = lu = eliminate(len(self._index), *np.array(list(by_state)).T)
        graph.spend(len(lu.keys))
        order = np.argsort(lu.rank).tolist()
        matrix = unrolled.ordered(graph, lu, by_state)
        self.unrolled, solve = lu.operations + len(lu.keys) <= _UNROLLED, []
        unfactored = list(matrix.values()) if self.unrolled and self.is_smooth else []
        if self.unrolled:
            matrix = unrolled.factors(graph, matrix)
            stored = {key: graph.load(address) for address, key in enumerate(matrix, self._matrix)}
            addresses = [at.vector + state for state in order]
            solved = unrolled.solution(graph, stored, [graph.load(each) for each in addresses])
            solve = list(zip(addresses, solved, strict=True))[::-1]
        return {
            Routine.MATRIX: list(enumerate(matrix.values(), self._matrix)),
            Routine.SOLVE: solve,
            Routine.UNFACTORED: list(enumerate(unfactored, self._matrix)),
        }

    def _probe(self) -> Stores:
        graph, read = self._graph, self._reader(self._at.point, Reading.UNTIMED)

        watched = [(read(s.formula), latch) for s, latch in self._latched.values() if not s.line]
        roots = [node for node, _ in watched] + self._shares
        bounds = enclose(graph, self._ranges(), roots)

        def any_change(ends: Mapping[int, Bounds]) -> int:
            found = [
                self._differs(end, latch)
                for node, latch in watched
                for end in set(ends.get(node, [node]))
            ]
            for low, high in (ends.get(share, (share, share)) for share in self._shares):
                found += [graph.apply("<", low, graph.zero), graph.apply("<", graph.one, high)]
            return graph.total(found)

        return [(Cell.SIGNAL, any_change({})), (Cell.MAY, any_change(bounds))]

    def _pulse(self) -> Stores:
        graph, at, plain = self._graph, self._at, self._reader(self._at.point, Reading.NONE)
        ranges, earlier = self._ranges(), self._earlier()
        # Where it moves, a state has a node of its own.
        twins = {moving(n): graph.apply("max", plain(n), plain(n)) for n in self._index}
        pairs = [(twins[moving(name)], plain(name)) for name in self._index]
        read = Translation(
            graph, lambda n: twins.get(n) or plain(n), self._latched, Reading.BOUNDED
        )
        formulas = (marked(flux.rate, self._flowing, self._numbers) for flux in self._fluxes)
        rates = {
            n: read(f) for n, f in enumerate(formulas) if not twins.keys().isdisjoint(names(f))
        }
        pulses = Pulses(
            graph,
            list(rates.values()),
            {twin: ranges[state] for twin, state in pairs},
            {twin: earlier[state] for twin, state in pairs},
            twins.get(moving(TIME)),
        )
        flows: dict[int, list[tuple[float, int]]] = {}
        for number, rate in rates.items():
            for state, weight in self._changes[number].items():
                flows.setdefault(state, []).append((weight, rate))

        def matters(state: int, change: int) -> int:
            size = graph.apply("abs", graph.load(at.point + state))
            size = graph.choose(size, size, graph.scaled(1e-20, graph.load(at.scale + state)))
            allowed = graph.multiply(graph.scaled(_HARMLESS, graph.load(Cell.TOLERANCE)), size)
            return graph.apply("<", allowed, graph.multiply(change, graph.load(Cell.STEP)))

        scores = [pulses.of_slope(own, partial(matters, state)) for state, own in flows.items()]
        score = graph.extreme("max", [graph.zero, *scores])
        return [] if score == graph.zero else [(Cell.HIDDEN, score)]

    def _changed(self, changes: Sequence[Mapping[str, Expression]]) -> dict[int, int]:
        graph, values = self._graph, dict[int, int]()
        for number, assign in enumerate(changes, 1):
            when = graph.apply("==", self._fixed[CHANGE], graph.number(number))
            self._assign(values, when, {name: self._value(each) for name, each in assign.items()})
        return values

    def _react(self, events: Sequence[Event]) -> tuple[dict[int, int], int]:
        """Return what one turn of the events stores, and whether it has executed any."""
        graph, read = self._graph, self._reader(self._at.x, Reading.ALL)
        found = turn(graph, events, self._events, self._draw, read, self._value)
        values = found.stores | {at: read(each.formula) for at, each in self._switches.items()}
        for chosen, assign in found.outcomes:
            self._assign(values, chosen, assign)
        alarms = (read.on_clock(each)[1] for each in self._switches.values() if each.line)
        values[Cell.ALARM] = graph.extreme("min", [graph.infinity, *alarms, *found.alarms])
        return values, graph.total([*(chosen for chosen, _ in found.outcomes), *found.stuck])

    def _crossed_gap(self) -> int:
        """Return the distance from the threshold of the first switch that `x` has changed."""
        graph, gap = self._graph, self._graph.zero
        held, read = (self._reader(self._at.x, each) for each in (Reading.NONE, Reading.UNTIMED))
        for switch, latch in reversed(self._latched.values()):
            if not switch.line:
                changed = self._differs(read(switch.formula), latch)
                gap = graph.choose(
                    changed, reduce(graph.subtract, map(held, switch.formula.arguments)), gap
                )
        return gap

    def _differs(self, new: int, latch: int) -> int:
        """One that slides has not changed, nor one that stays undefined in a branch not taken."""
        graph = self._graph
        defined = graph.add(graph.apply("==", new, new), graph.apply("==", latch, latch))
        changed = graph.choose(graph.apply("==", new, latch), graph.zero, defined)
        return graph.choose(self._held.get(latch, graph.zero), graph.zero, changed)

    def _value(self, formula: Expression) -> int:
        """Return a formula of the states as they are between steps, or NaN if it is undefined."""
        graph, roots = self._graph, [self._reader(self._at.x, Reading.ALL)(formula)]
        fault = domain.undefined(graph, roots, self._between, self._margin)
        return graph.choose(fault, graph.nan, *roots)

    def _assign(self, values: dict[int, int], when: int, assign: Mapping[str, int]) -> None:
        for name, value in assign.items():
            address = self._at.x + self._index[name]
            before = values.get(address, self._graph.load(address))
            values[address] = self._graph.choose(when, value, before)

    def _masked(self, values: Mapping[int, int]) -> Stores:
        graph = self._graph
        mask = graph.load(Cell.MASK)
        return [(a, graph.choose(mask, node, graph.load(a))) for a, node in values.items()]
