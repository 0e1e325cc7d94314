"""The derivatives of a compiled model's rates, and of what it does at a switch.

A switch at a time T that depends on the parameters takes the sensitivities s through several
linear maps. The first finds dT, from the alarm or from the threshold that was crossed. On
*arriving*, s gains the slopes before the switch times dT. Each turn of the events then applies its
own derivative. On *leaving*, s loses the slopes after the switch times dT.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skerry.models.compiled.gradients import Gradients
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.law import Cell
from skerry.models.compiled.memory import Addresses, assemble
from skerry.models.compiled.routines import routines
from skerry.models.core.arrays import Ints
from skerry.models.integrator.recording import Record
from skerry.models.kernel.emit import Code, Value
from skerry.models.kernel.machine import kernel
from skerry.models.kernel.workspace import Workspace
from skerry.models.ode.slopes import Slopes
from skerry.models.ode.sparse import starts

_CONSTANTS, _RESULTS = range(2)  # the routines
_Rows = dict[int, dict[int, int]]


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A model's nodes. Those of the rates read `point`, and the others `x`."""

    graph: Graph
    at: Addresses
    free: int  # the first address after the latches
    clock: int  # the state that is the time, or -1
    rates: Sequence[int]
    changes: Sequence[Mapping[int, float]]  # of each rate
    slopes: Sequence[int]  # of each state
    entering: Mapping[int, int]  # by address
    reacting: Mapping[int, int]
    remembered: Sequence[int]  # the addresses of the latches that hold amounts or times
    gap: int  # from the threshold of the first switch that has just changed


def rate_slopes(model: Dynamics, varied: Ints) -> Slopes:
    """Differentiate by the states, and by these coefficients."""
    graph, count = model.graph.copy(), len(model.slopes)
    inputs = {graph.load(model.at.point + n): n for n in range(count) if n != model.clock}
    gradients = Gradients(graph, inputs | _coefficients(graph, model.at, varied, count))
    rows = {flux: gradients[rate] for flux, rate in enumerate(model.rates)}
    return _compiled(model, graph, count, rows, model.changes)


def jump_slopes(model: Dynamics, varied: Ints) -> Slopes:
    """The states are followed by dT, by the alarm, and by the latches that are remembered."""
    graph, count = model.graph.copy(), len(model.slopes)
    time, alarm, size = count, count + 1, count + 2 + len(model.remembered)
    moving = [state for state in range(count) if state != model.clock]
    place = {model.at.x + state: state for state in moving}
    place |= {address: row for row, address in enumerate(model.remembered, alarm + 1)}
    inputs = {graph.load(address): row for address, row in place.items()}
    if model.clock >= 0:
        inputs[graph.load(model.at.x + model.clock)] = time
    gradients = Gradients(graph, inputs | _coefficients(graph, model.at, varied, size))

    def stored(stores: Mapping[int, int]) -> _Rows:
        return {place[at]: gradients[node] for at, node in stores.items() if at in place}

    reacting = stored(model.reacting)
    maps = {Record.ENTERING: stored(model.entering), Record.REACTING: reacting}
    normal, ringing = dict(gradients[model.gap]), gradients[model.reacting[Cell.ALARM]]
    pace = graph.total(
        [
            normal.pop(time, graph.zero),
            *(graph.multiply(slope, model.slopes[n]) for n, slope in normal.items() if n < count),
        ]
    )
    if normal or ringing:
        reacting[alarm], delay = ringing, graph.scaled(-1.0, graph.inverse(pace))
        maps[Record.RANG] = {time: {alarm: graph.one}}
        maps[Record.CROSSED] = {time: {n: graph.multiply(g, delay) for n, g in normal.items()}}
        for record, sign in ((Record.ARRIVING, 1.0), (Record.LEAVING, -1.0)):
            moves = {n: graph.scaled(sign, model.slopes[n]) for n in moving}
            maps[record] = {n: {n: graph.one, time: move} for n, move in moves.items()}
        maps[Record.LEAVING][time] = {}
    return _compiled(model, graph, size, _merged(graph, maps), [{n: 1.0} for n in range(size)])


def _merged(graph: Graph, maps: Mapping[Record, _Rows]) -> _Rows:
    """Return what the map of each lane's record adds to the states."""
    rows: _Rows = defaultdict(dict)
    for record, own in maps.items():
        applies = graph.apply("==", graph.load(Cell.SIGNAL), graph.number(record))
        for row, gradient in own.items():
            added = gradient | {row: graph.subtract(gradient.get(row, graph.zero), graph.one)}
            for key, node in added.items():
                if node != graph.zero:
                    rows[row][key] = graph.choose(applies, node, rows[row].get(key, graph.zero))
    return rows


def _coefficients(graph: Graph, at: Addresses, varied: Ints, first: int) -> dict[int, int]:
    return {graph.load(at.coefficients + n, varying=False): first + n for n in varied.tolist()}


def _compiled(
    model: Dynamics, graph: Graph, size: int, rows: _Rows, changes: Sequence[Mapping[int, float]]
) -> Slopes:
    """In each flux's row, the keys from `size` on stand for coefficients."""
    entries = [(flux, key, node) for flux, row in rows.items() for key, node in row.items()]
    entries.sort(key=lambda entry: entry[1] >= size)
    flux, key, nodes = np.array(entries, np.int64).reshape(-1, 3).T
    at, terms, end = model.at, key < size, model.free + len(entries)
    stores = [[], list(enumerate(nodes.tolist(), model.free))]
    program, constants = assemble(graph, stores, _CONSTANTS, end)
    layout = {
        "memory": end + constants,
        "coefficients_at": at.coefficients,
        "point_at": at.point,
        "x_at": at.x,
        "results_at": model.free,
        "results": len(entries),
        "law_states": len(model.slopes),
    }
    return Slopes(
        size,
        starts(np.repeat(np.arange(len(changes)), list(map(len, changes))), len(changes)),
        np.array([state for each in changes for state in each], np.int64),
        np.array([weight for each in changes for weight in each.values()], float),
        flux[terms],
        key[terms],
        flux[~terms],
        key[~terms] - size,
        CompiledSlopes,
        lambda lanes: layout | {"routines": kernel(routines, lanes, program).address},
        len(program.nodes) + 3.0 * len(entries),
    )


class CompiledSlopes:
    """A `SlopeLaw`."""

    def __init__(self, code: Code, space: Workspace) -> None:
        self._code, self._memory = code, space.take(code.integer("memory"))
        self.coefficients, self._point, self.x, self.results = (
            self._memory.after(code.integer(f"{name}_at"))
            for name in ("coefficients", "point", "x", "results")
        )

    def restart(self) -> None:
        self._code.call(self._code.integer("routines"), self._memory, _CONSTANTS)

    def update(self, record: Value) -> None:
        code, instant = self._code, record.equals(Record.REACTING_AT_INSTANT)
        self._memory[Cell.INSTANT] = code.select(instant, 1.0, 0.0)
        self._memory[Cell.SIGNAL] = code.select(instant, Record.REACTING, record)
        for state in code.range(0, code.integer("law_states")):
            self._point[state] = self.x[state]
        code.call(code.integer("routines"), self._memory, _RESULTS)
        # A rate may have a value where its derivative has none: 1 / (1 + K / 0).
        for index in code.range(0, code.integer("results")):
            found = self.results[index]
            self.results[index] = code.select(abs(found) < math.inf, found, 0.0)
