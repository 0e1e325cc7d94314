"""Writes the Jacobian by the states into a matrix, a few outputs at a time and on several threads.

Where parameters far outnumber states, the steps between two outputs are not swept once for each
parameter. An adjoint sweep for each state gives their transition matrix T and their response R to
the parameters, and the sensitivities S then become T S + R. That differs by rounding alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.threads import Threads
from skerry.models.kernel.machine import aligned
from skerry.models.sensitivity.equations import Equations
from skerry.models.sensitivity.sweeps import Unit
from skerry.models.sensitivity.units import Units, sweep_weight

BUFFERED = 1 << 23  # entries, unless one step's outputs have more
_COLUMNS = 256  # in a task. With a fixed number, the bits do not depend on the threads
_PRODUCT = 0.07  # operations of a sweep that take as long as a term of T S
_CALLS = 1e6  # operations that take as long as the further calls of a transition


@dataclass
class Writer:
    """`units` has one piece, with every course. `matrix` has a column for each parameter."""

    equations: Equations
    units: Units
    matrix: Floats
    threads: Threads

    def __post_init__(self) -> None:
        units, own = self.units, self.equations.sensitivity
        self._columns, self._states, self._lanes = own.parameters, own.carried, units.lanes
        # A sweep adds zeros beyond its last column, which must not be another thread's.
        self._width = -(-len(self._columns) // units.lanes) * units.lanes
        self._carry = aligned(units.slots * self._states * units.lanes)
        self._tap_rows, self._tap_steps = self.equations.taps_in_order()

    def write(self) -> None:
        if not len(self.units.table):
            return
        begin = 0
        for course, first, end in self._transitions():
            self._sweep(begin, first)
            self._pass_over(course, first, end)
            begin = end
        self._sweep(begin, int(self._tap_steps[-1]) + 1)

    def _transitions(self) -> Iterator[tuple[int, int, int]]:
        """Yield the course and the steps of each transition that saves work."""
        if self.units.adjoint:
            return
        equations, count = self.equations, len(self._columns)
        ends, starts = np.unique(equations.output_steps), equations.course_starts
        courses = starts.searchsorted(ends, "right") - 1
        firsts = np.minimum(np.maximum(np.append(0, ends[:-1]), starts[courses]) + 1, ends)
        costs = equations.sensitivity.costs
        done = equations.running_total(costs.sweeping), equations.running_total(costs.gathering)
        sweeping, gathering = (total[ends] - total[firsts] for total in done)
        sweeps = np.bincount(self.units.table[:, Unit.COURSE], minlength=len(starts))[courses]
        adjoint = -(-self._states // self._lanes) * sweep_weight(self._lanes, True)
        needed = adjoint * (sweeping + gathering) + _PRODUCT * self._states**2 * count + _CALLS
        saves = needed < sweeps * self.units.weight * sweeping
        yield from np.c_[courses, firsts, ends][saves].tolist()

    def _sweep(self, begin: int, end: int) -> None:
        """Take these steps in the usual way. Adjoint sweeps can be parted only between courses."""
        cuts = self.equations.course_starts if self.units.adjoint else np.unique(self._tap_steps)
        cuts = cuts[(cuts > begin) & (cuts < end)]
        taps = self._tap_steps.searchsorted(cuts) - self._tap_steps.searchsorted(begin)
        is_full = np.diff(taps * self._width // BUFFERED, prepend=0) > 0
        for first, last in pairwise([begin, *cuts[is_full].tolist(), end]):
            rows = np.unique(self._tap_rows[slice(*self._tap_steps.searchsorted([first, last]))])
            buffer = np.zeros((len(rows), self._width))
            offset = np.zeros(len(self.matrix), np.int64)
            offset[rows] = self._width * np.arange(len(rows))
            given = {"jacobian": buffer, "row_offset": offset, "carry": self._carry}
            self._run(self.units.adjoint, self.units.table, first, last, given)
            self._deliver(rows, buffer)

    def _deliver(self, rows: Ints, buffer: Floats) -> None:
        def copy(first: int) -> None:
            columns = self._columns[first : first + _COLUMNS]
            self.matrix.T[np.ix_(columns, rows)] = buffer[:, first : first + len(columns)].T

        self.threads.map(copy, range(0, len(self._columns), _COLUMNS))

    def _pass_over(self, course: int, begin: int, end: int) -> None:
        own = self.units.table[self.units.table[:, Unit.COURSE] == course]
        states, lanes = self._states, self._lanes
        transition, response = self._transition(own[0], begin, end)
        carry, size = self._carry.reshape(-1, states, lanes), max(1, _COLUMNS // lanes)

        def advance(first: int) -> None:
            held = carry[first : min(first + size, len(own))]
            columns = (own[first : first + size, Unit.OFFSET, None] + np.arange(lanes)).ravel()
            with np.errstate(all="ignore"):
                later = transition @ np.hstack(list(held)) + response[:, columns]
            held[:] = later.reshape(states, -1, lanes).swapaxes(0, 1)

        self.threads.map(advance, range(0, len(own), size))

    def _transition(self, unit: Ints, begin: int, end: int) -> tuple[Floats, Floats]:
        """Return T and R, for steps of the course of this unit."""
        states, lanes = self._states, self._lanes
        rows = np.arange(states)
        table = np.tile(unit, (len(firsts := rows[::lanes]), 1))
        table[:, Unit.CARRY], table[:, Unit.OFFSET] = firsts // lanes, 0
        table[:, Unit.FIRST_COLUMN], table[:, Unit.END_COLUMN] = 0, len(self._columns)
        table[:, Unit.FIRST_ROW], table[:, Unit.END_ROW] = firsts, np.append(firsts[1:], states)
        carry = aligned(len(table) * states * lanes).reshape(-1, states, lanes)
        carry[rows // lanes, rows, rows % lanes] = 1.0
        response = np.zeros((states, self._width))
        given = {"jacobian": response, "row_offset": rows * self._width, "ranked_rows": rows}
        self._run(True, table, begin, end, given | {"carry": carry})
        return carry.swapaxes(1, 2).reshape(-1, states)[:states], response

    def _run(self, adjoint: bool, table: Ints, begin: int, end: int, given: dict[str, Any]) -> None:
        """Units that follow one another in a place of the carry stay with one thread."""
        count = self.threads.count
        shares = [table[table[:, Unit.CARRY] % count == n] for n in range(count)]
        given = self.units.arguments | given
        for run in self.equations.stretches(adjoint, self._lanes, table, begin, end, given):
            self.threads.map(run, shares)
