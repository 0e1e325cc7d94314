"""The sensitivity equations of some courses."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.integrator.recording import Record
from skerry.models.kernel.machine import aligned, kernel
from skerry.models.kernel.workspace import with_scratch
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.solver import CALL_WORK, OPERATIONS_PER_WORK
from skerry.models.ode.sparse import starts
from skerry.models.ode.trajectory import Trajectory
from skerry.models.sensitivity import sweeps, tables
from skerry.models.sensitivity.costs import StepCosts, planned_steps
from skerry.models.sensitivity.grid import Grid, cut_steps
from skerry.models.sensitivity.methods import Kind
from skerry.models.sensitivity.partials import Nodes, Openings, Partials
from skerry.models.sensitivity.units import Taps, Units

_STRETCH, _LEAST_STEPS = 1 << 19, 6
"""Entries and steps that are tabulated at once, where a Jacobian is stored."""

_OVERRUN, _ALWAYS_BYTES = 4, 1 << 29
"""Tables this many times larger than planned are not made, unless they are small anyway."""


class Sensitivity:
    """Its tables serve any lanes if `width` is 1, and else have a lane for each course."""

    def __init__(self, simulation: Simulation, courses: Ints, parameters: int, width: int) -> None:
        system, timetable = simulation.system, simulation.timetable
        self.timetable, self.width, self._lu = timetable, width, system.elimination
        self.acting = [timetable.parameters_of(course) for course in courses]
        self.parameters: Ints = np.unique(np.concatenate(self.acting))
        """Those on which the states depend."""
        segments = np.flatnonzero(np.isin(timetable.segment_experiment, courses))
        rates, jumps = system.slopes(timetable.varied_coefficients, simulation.scale)
        self.rates = Partials(rates, simulation, segments, parameters, width)
        self.jumps = Partials(jumps, simulation, segments, parameters, width)
        self.openings = Openings(timetable, segments, rates.states, parameters)
        self.states, self.carried = rates.states, jumps.states
        self._reduction = system.reduction if timetable.settles.any() else None
        lu, reduced = self._lu, self._reduction.elimination if self._reduction else self._lu
        patterns = self.openings, self.jumps, self.rates, self.rates, self.rates
        self._sizes = [*(len(each.a_row) for each in patterns[:3]), len(lu.keys), len(reduced.keys)]
        self.costs = StepCosts.of(
            self._sizes,
            [len(each.f_state) for each in patterns],
            [0, 0, 0, lu.operations, reduced.operations],
            self.rates.operations,
            self.states,
            len(self.parameters),
            width,
        )
        rows = np.diff(timetable.row_start)[courses]
        planned = self.costs.planned_bytes(rows, timetable.timed[courses])
        self.planned_bytes = int(planned.sum() if width == 1 else planned.max())
        self._steps = float(planned_steps(rows, timetable.timed[courses]).mean())
        self._step_operations = system.step_operations(True)
        self.bound = lru_cache(8)(self._bound)

    def usual_work(self, units: Units) -> tuple[float, float]:
        """Estimate, for a stiff model, that of the sweeps, and that of a trajectory and tables."""
        sweeping = len(units.table) * units.weight * self.costs.sweeping[Kind.IMPLICIT]
        preparing = self._step_operations + self.costs.tabulating[Kind.IMPLICIT]
        return _work(self._steps * sweeping), _work(self._steps * preparing)

    @cached_property
    def tabulators(self) -> dict[Kind, Callable[[dict[str, Floats], Nodes], tuple[Floats, Floats]]]:
        rates, lu, states = self.rates, self._lu, np.arange(self.states)
        identity = np.zeros(len(lu.keys))
        identity[lu.position(states, states)] = 1.0
        position = lu.position(rates.a_row, rates.a_column)
        found = {
            Kind.JUMP: self.jumps.tabulator(),
            Kind.EXPLICIT: rates.tabulator(),
            Kind.IMPLICIT: rates.tabulator(tables.FACTORED, lu, position, identity),
        }
        if reduction := self._reduction:
            position = reduction.positions(rates.a_row, rates.a_column)
            found[Kind.STEADY] = rates.tabulator(
                tables.PIVOTED, reduction.elimination, position, reduction.constant
            )
        return found

    def _bound(self, write: Callable[..., None], lanes: int) -> Callable[..., None]:
        bound = kernel(write, lanes, bool(self._reduction)).bind(
            states=self.states,
            **self._lu.arguments(),
            **(self._reduction.arguments() if self._reduction else {}),
            **self.openings.arguments("opening_"),
            **self.jumps.arguments("jump_"),
            **self.rates.arguments("rate_"),
            **{f"{kind.name.lower()}_size": self._sizes[kind] for kind in Kind},
        )
        return with_scratch(bound)


class Equations:
    """Those of a `Sensitivity` along one candidate's trajectory, read through weighted taps."""

    def __init__(
        self,
        sensitivity: Sensitivity,
        path: Trajectory,
        x: Floats,
        tolerance: float,
        taps: Taps,
        weights: Floats,
        outputs: tuple[Ints, Floats],
    ) -> None:
        """`outputs` gives the record that holds each, and the fraction of it."""
        self.sensitivity = own = sensitivity
        slots = own.timetable.slots
        values, self._derivatives = slots(x[None])[0], slots.derivatives(x)
        self._rates = own.rates.coefficients(values, self._derivatives)
        self._jumps = own.jumps.coefficients(values, self._derivatives)
        with np.errstate(all="ignore"):
            rate, emptied = own.rates.survey(self._rates, _middles(path))
            self.is_finite = bool(np.isfinite(rate).all())
            rate = np.where(np.isfinite(rate), rate, 0.0)
            kinds, pieces = cut_steps(path, rate, emptied, tolerance, own.costs.implicit)
        if not own.costs.entries[Kind.JUMP]:  # one step still parts the nodes on the two sides
            pieces[path.kind > Record.CROSSED] = 0
        self._grid = grid = Grid.of(path, kinds, pieces, own.width)
        steps, fractions = grid.locate(*outputs)
        order = np.argsort(steps, kind="stable")
        self.output_steps: Ints = steps
        self.course_starts = grid.first_step[path.course.searchsorted(np.arange(len(own.acting)))]
        self._arguments: dict[str, Any] = {
            "kinds": grid.kinds,
            "lengths": grid.lengths,
            "course_start": self.course_starts,
            "output_start": starts(steps[order], len(grid.kinds)),
            "output_order": order,
            "output_step": steps,
            "output_fraction": fractions,
            "output_lane": taps.course * (own.width > 1),
            "tap_start": taps.start,
            "tap_row": taps.row,
            "tap_state": taps.state,
            "tap_weight": weights,
        }
        self._tap_cost, self._held = 4.0 * len(taps.row), dict[tuple[int, int], dict[str, Any]]()
        operations = own.costs.tabulating[grid.kinds].sum() + own.costs.tabulating[
            Kind.EXPLICIT
        ] * len(rate)
        self.work = path.work + 12 * CALL_WORK + _work(operations)
        """That of the trajectory and the tables."""

    @property
    def is_too_large(self) -> bool:
        """Tell whether the tables, held whole, would be far beyond the planned memory."""
        own = self.sensitivity
        needed = own.costs.bytes[self._grid.kinds].sum()
        return bool(needed > max(_OVERRUN * own.planned_bytes, _ALWAYS_BYTES))

    @cached_property
    def sweep_work(self) -> float:
        """That of `forward` or `backward`."""
        return _work(2 * self.sensitivity.costs.sweeping[self._grid.kinds].sum() + self._tap_cost)

    def matrix_work(self, units: Units) -> float:
        operations = self._operations(units).sum()
        operations += self._tap_cost * len(units.table) / len(self.sensitivity.acting)
        return _work(operations * units.weight)

    def jacobian(self, units: Units, share: int = 0, shares: int = 1) -> Floats:
        """Return the matrices of the units, end to end, or what one share of them gives."""
        flat, table = units.zeros(), units.table
        if shares > 1:
            each = self._operations(units)
            table = table[(each.cumsum() - each / 2) * shares // each.sum() == share]
        carry = aligned(units.slots * self.sensitivity.carried * units.lanes * bool(self._cuts))
        given, end = units.arguments | {"jacobian": flat, "carry": carry}, len(self._grid.kinds)
        for run in self.stretches(units.adjoint, units.lanes, table, 0, end, given):
            run(table)
        return flat

    def stretches(
        self, adjoint: bool, lanes: int, table: Ints, begin: int, end: int, given: dict[str, Any]
    ) -> Iterator[Callable[[Ints], None]]:
        """Tabulate these steps a stretch at a time. Yield what sweeps each, for rows of `table`."""
        run = self.sensitivity.bound(sweeps.by_rows if adjoint else sweeps.by_columns, lanes)

        def sweep(tables: dict[str, Any], units: Ints) -> None:
            run(units=units, unit_count=len(units), **given, **tables)

        first, last = self._steps(table)
        cuts = [begin, *(cut for cut in self._cuts if begin < cut < end), end]
        for low, high in list(pairwise(cuts))[:: -1 if adjoint else 1]:
            if low < high and np.any((first < high) & (last >= low)):
                yield partial(sweep, self._tables(low, high))

    def taps_in_order(self) -> tuple[Ints, Ints]:
        """Return each tap's row and step, sorted by step."""
        steps = np.repeat(self.output_steps, np.diff(self._arguments["tap_start"]))
        order = np.argsort(steps, kind="stable")
        return self._arguments["tap_row"][order], steps[order]

    def running_total(self, by_kind: Floats | Ints) -> Floats:
        """Return the sum of a cost over the steps before each one, and over all."""
        return np.append(0.0, np.cumsum(by_kind[self._grid.kinds]))

    def forward(self, direction: Floats, product: Floats) -> None:
        """Add to `product` the change of the rows for a change of the parameters."""
        self._product(sweeps.forward, direction=direction, product=product)

    def backward(self, weights: Floats) -> Floats:
        """Return the gradient of the rows' weighted sum."""
        own = self.sensitivity
        gradient = aligned(len(own.parameters) * own.width).reshape(-1, own.width)
        self._product(sweeps.backward, weights=np.ascontiguousarray(weights), gradient=gradient)
        return gradient @ np.ones(own.width)

    @cached_property
    def _cuts(self) -> list[int]:
        """The steps at which the stretches after the first begin."""
        entries = self.sensitivity.costs.entries
        held = self.running_total(entries)[1:] // max(_STRETCH, _LEAST_STEPS * entries.max())
        return [int(step) + 1 for step in np.flatnonzero(np.diff(held))]

    def _steps(self, table: Ints) -> tuple[Ints, Ints]:
        """Return the first and the last of each unit."""
        course, output = table[:, sweeps.Unit.COURSE], table[:, sweeps.Unit.LAST_OUTPUT]
        return self.course_starts[course], self.output_steps[output]

    def _operations(self, units: Units) -> Floats:
        done = self.running_total(self.sensitivity.costs.sweeping)
        first, last = self._steps(units.table)
        return np.asarray(done[last + 1] - done[first])

    def _product(self, write: Callable[..., None], **given: Floats) -> None:
        own, whole = self.sensitivity, self._tables(0, len(self._grid.kinds))
        run = own.bound(write, own.width)
        run(columns=own.parameters, most_columns=len(own.parameters), **whole, **given)

    def _tables(self, begin: int, end: int) -> dict[str, Any]:
        """The latest are kept."""
        if (begin, end) not in self._held:
            self._held.clear()
            self._held[begin, end] = self._tabulate(begin, end)
        return self._held[begin, end]

    def _tabulate(self, begin: int, end: int) -> dict[str, Any]:
        own, kinds = self.sensitivity, self._grid.kinds[begin:end]
        first = np.empty_like(kinds)
        found: dict[str, Any] = self._arguments | {"begin": begin, "end": end, "first_node": first}
        light = np.float64 if own.width == 1 else np.float32
        for kind in Kind:
            pair: tuple[Any, ...] = (
                np.zeros(0, np.float64 if kind >= Kind.IMPLICIT else light),
                np.zeros(0, light),
            )
            if len(steps := np.flatnonzero(kinds == kind)):
                nodes, first[steps] = self._grid.nodes(kind, begin + steps)
                if kind == Kind.OPENING:
                    rows = own.openings.at(self._derivatives, nodes.segment)
                    pair = tuple(
                        _across(nodes.multiple[:, None] * t, own.width, light) for t in rows
                    )
                else:
                    given = self._jumps if kind == Kind.JUMP else self._rates
                    pair = own.tabulators[kind](given, nodes)
            found[f"{kind.name.lower()}_matrices"], found[f"{kind.name.lower()}_forcing"] = pair
        return found


def _middles(path: Trajectory) -> Nodes:
    """A rate matters only if it is above the reciprocal of the step."""
    steps = np.flatnonzero(path.kind == Record.STEP)
    least = 1 / np.maximum(path.length[steps], 1e-100)
    place, middle, segment = path.place[steps], path.extent[steps] / 2, path.segment[steps]
    return Nodes(path.curves, path.latches, place, middle, segment, path.kind[steps], least)


def _across(rows: Floats, lanes: int, precision: type) -> Floats:
    groups = rows.reshape(len(rows) // lanes, lanes, rows.shape[1])
    return np.ascontiguousarray(groups.swapaxes(1, 2), precision)


def _work(operations: float) -> float:
    return float(operations) / OPERATIONS_PER_WORK
