"""The derivatives of the outputs of some experiments by the parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.kernel.machine import aligned, kernel, register_width
from skerry.models.kernel.workspace import with_scratch
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.solver import CALL_WORK, OPERATIONS_PER_WORK, Effort, Solver, Trajectory
from skerry.models.sensitivity import tangent
from skerry.models.sensitivity.grid import Grid, cut_steps, lay_out, states_at
from skerry.models.sensitivity.partials import Partials

_CHUNK = 1 << 17
"""Entries tabulated at once, so that NumPy's temporaries stay in the cache."""

_PLANNED_NODES, _PLANNED_FACTORS = 200, 75
"""Of an experiment, beside those of its outputs. A search passes through stiffer than it ends."""

_OVERRUN, _ALWAYS_BYTES = 4, 1 << 29
"""Tables this many times larger than planned are not made, unless they are small anyway."""


@dataclass(frozen=True, eq=False)
class Tables:
    """The sensitivity equations at one candidate, as arguments of the kernels."""

    arguments: dict[str, Any]
    outputs: Floats  # (rows, watched): the states themselves, at the rows of these experiments
    cells: Ints  # for each of those rows, its row in the kernels' output
    lanes: Ints  # and its lane there
    height: int  # rows in the kernels' output
    work: float  # of making the tables
    sweep_work: float  # of one sweep, on 16 lanes


class Sensitivity:
    """Solves for all parameters at once if `width` is 1, else in a lane for each experiment."""

    def __init__(
        self, simulation: Simulation, solver: Solver, experiments: Ints, width: int, watch: Ints
    ) -> None:
        system = simulation.system
        assert system.is_smooth
        self._least = -np.inf if system.signed else 0.0
        self._solver, self._timetable = solver, simulation.timetable
        self._experiments, self.width, self._watch = experiments, width, watch
        self.partials = Partials(system, self._timetable, experiments, simulation.scale)
        self.first_row = int(self._timetable.row_start[experiments[0]])
        lu = system.elimination
        self._states, self._lu_size = len(lu.rank), len(lu.keys)
        self._in_lu = lu.position(self.partials.a_row, self.partials.a_column)
        self._reduction = reduction = system.reduction if self._timetable.settles.any() else None
        entries, parameters = len(self._in_lu), len(self.partials.parameters)
        self._block = register_width() * (2 if parameters <= 48 else 4)
        self._blocks = -(-parameters // self._block)
        # Operations per node for its tables, and per step of each kind for one sweep.
        forcing = len(self.partials.f_state) * (1 if width > 1 else 16 / max(parameters, 16))
        self._node_cost = 12.0 * width * (entries + len(self.partials.f_state))
        self._factor_cost = 3.0 * lu.operations + 12.0 * width * self._lu_size
        self._step_cost = 2.0 * np.array(
            [
                entries + forcing,
                4 * (entries + 4 * self._states) + 2 * forcing,
                5 * ((1 if width == 1 else 3) * self._lu_size + 9 * self._states + forcing),
                (1 if width == 1 else 3) * self._lu_size + 4 * self._states + forcing,
            ]
        )
        sweeps = parameters / 16 if width == 1 else 100
        self._implicit_cost = (
            5 * (self._node_cost + self._factor_cost) + sweeps * self._step_cost[2]
        ) / (2 * self._node_cost + sweeps * self._step_cost[1])
        self._node_bytes = (8 if width == 1 else 4 * width) * (entries + len(self.partials.f_state))
        self._factor_bytes = 8 * width * self._lu_size
        rows = np.diff(self._timetable.row_start)[experiments]
        nodes, factors = _PLANNED_NODES + 2 * rows, _PLANNED_FACTORS + 5 * rows
        timed = self._timetable.timed[experiments]
        nodes, factors = np.where(timed, nodes, 2), np.where(timed, factors, 1)
        self.planned_bytes = int(
            (np.sum if width == 1 else np.max)(
                nodes * self._node_bytes + factors * self._factor_bytes
            )
        )
        fixed = {
            **self.partials.arguments(),
            **lu.arguments(),
            **(reduction.arguments() if reduction else {}),
            "watch": self._watch,
            "watched": len(self._watch),
            "identity": np.eye(self._block),
        }
        self._factor = with_scratch(kernel(tangent.factor, width, "lu").bind(**fixed))
        self._fixed = fixed

    @cached_property
    def _factor_reduced(self) -> Callable[..., None]:
        return with_scratch(kernel(tangent.factor, self.width, "reduced").bind(**self._fixed))

    @cached_property
    def _columns(self) -> Callable[..., None]:
        return self._sweep(tangent.columns, self._block)

    @cached_property
    def _forward(self) -> Callable[..., None]:
        return self._sweep(tangent.forward, self.width)

    @cached_property
    def _backward(self) -> Callable[..., None]:
        return self._sweep(tangent.backward, self.width)

    def _sweep(self, write: Callable[..., None], lanes: int) -> Callable[..., None]:
        return with_scratch(kernel(write, lanes, bool(self._reduction)).bind(**self._fixed))

    def tabulate(self, x: Floats, effort: Effort) -> Tables | None:
        """Integrate one candidate and tabulate its equations. Return None if either fails.

        That includes an extreme candidate whose tables would be far beyond the planned memory.
        """
        path = self._solver.record(self._timetable.slots(x[None])[0], self._experiments, effort)
        return self.along(path, x, effort.tolerance * effort.looser) if path else None

    def along(self, path: Trajectory, x: Floats, tolerance: float) -> Tables | None:
        timetable, values = self._timetable, self._timetable.slots(x[None])[0]
        with np.errstate(all="ignore"):
            middle = states_at(path, slice(None), 0.5)
            rate = self.partials.fastest_rate(values, middle, path.segment)
            if not np.isfinite(rate).all():
                return None
            kinds, pieces = cut_steps(path, timetable, middle, rate, tolerance, self._implicit_cost)
            lane = self._experiments.searchsorted(timetable.segment_experiment[path.segment])
            grid = lay_out(path, kinds, pieces, lane * (self.width > 1), self.width)
            implicit = np.count_nonzero(grid.kinds[grid.node_step] == tangent.IMPLICIT)
            needed = len(grid.node_step) * self._node_bytes + implicit * self._factor_bytes
            if needed > max(_OVERRUN * self.planned_bytes, _ALWAYS_BYTES):
                return None
            arguments = self._tables(path, grid, values, timetable.slots.derivatives(x))
        step, lanes = np.nonzero(grid.output_row >= 0)
        order = np.argsort(grid.output_row[step, lanes])
        has_output = (grid.output_row >= 0).any(axis=1)
        rows = arguments["rows"] = np.where(has_output, np.cumsum(has_output) - 1, -1)
        ends = path.curves[path.row >= 0][:, self._watch]
        operations = len(grid.node_step) * self._node_cost
        operations += (len(arguments["factors"]) + len(arguments["reduced"])) * self._factor_cost
        return Tables(
            arguments,
            np.maximum(ends[:, :, 0] + ends[:, :, 1], self._least),
            rows[step[order]],
            lanes[order],
            int(has_output.sum()),
            path.work + 6 * CALL_WORK + operations / OPERATIONS_PER_WORK,
            float(self._step_cost[grid.kinds].sum()) / OPERATIONS_PER_WORK,
        )

    def columns(self, tables: Tables, entries: int) -> Iterator[tuple[int, Floats]]:
        """Yield pieces of (rows * watched, parameters), each after the place of its first column.

        A piece has about so many entries, and the last is padded on the right with zero columns.
        """
        assert self.width == 1
        height = tables.height * len(self._watch)
        most = int(np.clip(entries / max(1, height * self._block), 1, max(1, self._blocks)))
        for first in range(0, self._blocks, most):
            blocks = min(most, self._blocks - first)
            outputs = aligned(height * blocks * self._block)
            self._columns(outputs=outputs, first_block=first, blocks=blocks, **tables.arguments)
            yield first * self._block, outputs.reshape(height, blocks * self._block)

    def forward(self, tables: Tables, direction: Floats) -> Floats:
        """Return the change of the outputs, flat, for a change of the parameters."""
        outputs = np.empty((tables.height, len(self._watch), self.width))
        self._forward(direction=direction, outputs=outputs, **tables.arguments)
        return outputs[tables.cells, :, tables.lanes].ravel()

    def backward(self, tables: Tables, weights: Floats) -> Floats:
        """Return the gradient of the sum of weight * output."""
        outputs = np.zeros((tables.height, len(self._watch), self.width))
        outputs[tables.cells, :, tables.lanes] = weights.reshape(tables.outputs.shape)
        gradient = np.zeros((len(self.partials.parameters), self.width))
        self._backward(gradient=gradient, outputs=outputs, **tables.arguments)
        return gradient @ np.ones(self.width)

    def _tables(
        self, path: Trajectory, grid: Grid, values: Floats, derivatives: Floats
    ) -> dict[str, Any]:
        partials, width = self.partials, self.width
        kind = grid.kinds[grid.node_step]
        precision = np.float64 if width == 1 else np.float32
        a_table = np.empty((len(kind), len(partials.a_row), width), precision)
        f_table = np.empty((len(kind), len(partials.f_state), width), precision)
        implicit, steady = kind == tangent.IMPLICIT, kind == tangent.STEADY
        factor = np.where(steady, np.cumsum(steady) - 1, np.cumsum(implicit) - implicit)
        at_rest = np.empty((steady.sum(), len(partials.a_row), width))
        sizes = np.empty((steady.sum(), self._states, width))
        factors = np.zeros((implicit.sum(), self._lu_size, width))
        size = max(1, _CHUNK // a_table[0].size)
        for nodes in (slice(first, first + size) for first in range(0, len(kind), size)):
            source = grid.node_source[nodes].ravel()
            x = states_at(path, source, grid.node_fraction[nodes].ravel())
            a, f = partials.along(values, derivatives, x, path.segment[source])
            if len(jumps := np.flatnonzero(np.repeat(kind[nodes] == tangent.JUMP, width))):
                a[:, jumps], f[:, jumps] = partials.at_events(
                    derivatives, path.segment[source[jumps]]
                )
            idle = np.flatnonzero(grid.node_idle[nodes])
            a[:, idle] = f[:, idle] = 0.0
            a, f, x = (
                t.reshape(len(t), len(source) // width, width).swapaxes(0, 1) for t in (a, f, x)
            )
            a_table[nodes], f_table[nodes] = a, f
            rests = factor[nodes][steady[nodes]]
            at_rest[rests], sizes[rests] = a[steady[nodes]], np.abs(x[steady[nodes]])
            if len(stiff := np.flatnonzero(implicit[nodes])):
                h = grid.lengths[grid.node_step[nodes][stiff]]
                factors[factor[nodes][stiff, None], self._in_lu] = a[stiff] * (
                    -tangent.GAMMA * h[:, None]
                )
        factors[:, self._in_lu[partials.a_diagonal]] += 1.0
        self._factor(factors=factors, count=len(factors))
        reduced = np.zeros(0)
        if self._reduction:
            reduced = self._reduction.matrices(partials.a_row, partials.a_column, at_rest)
            self._factor_reduced(factors=reduced, sizes=sizes, count=len(reduced))
        return {
            "reduced": reduced,
            "steps": len(grid.kinds),
            "kinds": grid.kinds,
            "first_node": grid.first_node,
            "first_factor": factor[grid.first_node],
            "lengths": grid.lengths,
            "a_table": a_table,
            "f_table": f_table,
            "factors": factors,
        }
