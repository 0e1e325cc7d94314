"""The integrator's side of a model that has routines of its own."""

from collections.abc import Callable
from enum import IntEnum
from typing import TypeAlias

from skerry.models.integrator.recording import Record
from skerry.models.integrator.sparse_lu import SparseLU
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace

Mark: TypeAlias = Callable[[Record, Value], None]


class Routine(IntEnum):
    SLOPES = 0  # at `point`
    SOLVE = 1  # in `vector`, if the LU is unrolled
    MATRIX = 2  # `shift` I - the Jacobian at `point`, and its factors if the LU is unrolled
    PROBE = (
        3  # whether a switch would change at `point`, and whether one `may` from `low` to `high`
    )
    TURNOVER = 4
    ENTER = 5  # in the lanes of `mask`: work out constants, and make the segment's changes
    REACT = 6  # in those lanes: set the switches and the `alarm`, execute an event and `signal` so
    CHECK = 7  # whether the step from `x` to `point` passes a `pole` or ends `undefined`
    PULSE = 8  # whether that step, which stays from `low` to `high`, may have `hidden` a pulse
    SLIDE = 9  # in the lanes of `mask`: decide along which thresholds the solution slides
    UNFACTORED = (
        10  # MATRIX without its factors, if the LU is unrolled and steady states are sought
    )


class Cell(IntEnum):
    MASK = 0
    SIGNAL = 1
    ALARM = 2  # the next time at which a switch on the clock changes
    SHIFT = 3
    INSTANT = 4  # whether switches on the clock take the value of this instant, not of what follows
    HIDDEN = 5  # above 1 if so, and the more so the further the step is from resolving it
    TOLERANCE = 6
    POLE = 7
    UNDEFINED = 8
    MAY = 9
    STEP = 10


SAME_TIME = 2.0**-48
"""Times that differ by this share are one, as are 0.3 and 3 * 0.1."""

PEAK_SHARE = 1e-3
"""Of a state's largest value so far, below which its error is usually absolute."""

_CASCADE = 100  # events at one time, at most, for each event of the model


class CompiledLaw:
    """The memory that it shares with the routines is laid out as `compiled.memory.Memory` says."""

    def __init__(self, code: Code, space: Workspace) -> None:
        self.code, self._lu = code, SparseLU(code)
        self.states, self.size = code.integer("states"), code.integer("coefficients")
        self._cells = space.take(len(Cell))
        self.coefficients = space.take(self.size)
        self.point, self.vector, self._slopes, self._turnover, self.peak, self._scale = (
            space.take(self.states) for _ in range(6)
        )
        self.low, self.high = space.take(self.states), space.take(self.states)
        self.x = space.take(self.states + code.integer("latches"))
        self._matrix = space.take(self._lu.size)
        space.take(code.integer("constants"))
        self._unrolled = code.integer("unrolled") > 0

    def set_up(self) -> None:
        self._cells[Cell.TOLERANCE] = self.code.real("tolerance")
        for state in self.code.range(0, self.states):
            self._scale[state] = self.code.reals("scale")[state]

    def restart(self) -> None:
        """`begin` has worked out what depends on the coefficients."""

    def put(self, state: Value, value: Value) -> None:
        self.point[state] = value

    def update(self, live: Value) -> None:
        self._run(Routine.SLOPES)

    def slope(self, state: Value) -> Value:
        return self._slopes[state]

    def update_turnover(self) -> None:
        self._run(Routine.TURNOVER)

    def turnover(self, state: Value) -> Value:
        return self._turnover[state]

    def floor(self, state: Value) -> Value:
        """A state that has been large need not be followed all the way down, or through zero."""
        least = self.code.reals("error_floor")[state]
        return self.code.fma(PEAK_SHARE, self.peak[state], least)

    def size_of(self, state: Value) -> Value:
        return self.code.at_least(self.peak[state], self.code.reals("scale")[state])

    def linearise(self, shift: Value, live: Value) -> Array:
        self._cells[Cell.SHIFT] = shift
        with self.code.when(self._unrolled):
            self._run(Routine.UNFACTORED)
        with self.code.when(~self._unrolled):
            self._run(Routine.MATRIX)
        return self._matrix

    def factor(self, shift: Value, live: Value) -> None:
        self._cells[Cell.SHIFT] = shift
        self._run(Routine.MATRIX)
        with self.code.when(~self._unrolled):
            self._lu.factor(self._matrix, self.vector)

    def pivot(self, state: Value) -> Value:
        return self._lu.pivot(self._matrix, state)

    def solve(self) -> None:
        with self.code.when(self._unrolled):
            self._run(Routine.SOLVE)
        with self.code.when(~self._unrolled):
            self._lu.solve(self._matrix, self.vector)

    @property
    def alarm(self) -> Value:
        return self._cells[Cell.ALARM]

    def begin(self, entering: Value, ringing: Value, crossing: Value, mark: Mark) -> Value:
        """Set up the lanes that enter a segment, have reached the alarm or have crossed a switch.

        Return those whose events trigger each other without end.
        """
        code, cells = self.code, self._cells
        switching = (ringing | crossing) & ~entering
        mark(Record.RANG, switching & ~crossing)
        mark(Record.CROSSED, switching & crossing)
        mark(Record.ARRIVING, switching)
        with code.when(entering.any()):
            mark(Record.ENTERING, entering)
            cells[Cell.MASK] = code.select(entering, 1.0, 0.0)
            self._run(Routine.ENTER)
        # time >= 5 and time == 5 hold at the instant, and time > 5 only from then on.
        endless = self._react(entering | ringing, mark, instant=True)
        endless |= self._react(entering | ringing | crossing, mark, instant=False)
        cells[Cell.MASK] = code.select(entering | ringing | crossing, 1.0, 0.0)
        for _ in range(2):  # each threshold is tried with the others as they then are
            self._run(Routine.SLIDE)
        mark(Record.LEAVING, switching)
        for state in code.range(0, self.states):
            self.put(state, self.x[state])
        self.update_turnover()
        return endless

    def check(self) -> tuple[Value, Value]:
        """Return the lanes whose step passes a pole, and those where it ends at no defined rate."""
        with self.code.when(self.code.integer("checks") > 0):
            self._run(Routine.CHECK)
        return self._cells[Cell.POLE] > 0.0, self._cells[Cell.UNDEFINED] > 0.0

    def note_peaks(self, afresh: Value | None = None) -> None:
        for state in self.code.range(0, self.states):
            peak = self.peak[state]
            if afresh is not None:
                peak = self.code.select(afresh, 0.0, peak)
            self.peak[state] = self.code.at_least(peak, abs(self.x[state]))

    def hidden(self, h: Value) -> Value:
        self._cells[Cell.STEP] = h
        self._run(Routine.PULSE)
        return self._cells[Cell.HIDDEN]

    def probe(self) -> tuple[Value, Value]:
        """Return where a switch has changed at `point`, and where one may have on the way."""
        self._run(Routine.PROBE)
        return self._cells[Cell.SIGNAL] > 0.0, self._cells[Cell.MAY] > 0.0

    def _react(self, chosen: Value, mark: Mark, instant: bool) -> Value:
        code, cells, rounds = self.code, self._cells, self.code.variable(0)
        cells[Cell.SIGNAL], cells[Cell.INSTANT] = code.select(chosen, 1.0, 0.0), instant
        most = _CASCADE * code.integer("events")
        with code.repeat(lambda: (cells[Cell.SIGNAL] > 0.0).any() & (rounds.now <= most)):
            cells[Cell.MASK], rounds.now = cells[Cell.SIGNAL], rounds.now + 1
            mark(Record.REACTING_AT_INSTANT if instant else Record.REACTING, cells[Cell.MASK] > 0.0)
            self._run(Routine.REACT)
        return cells[Cell.SIGNAL] > 0.0

    def _run(self, routine: Routine) -> None:
        self.code.call(self.code.integer("routines"), self._cells, routine)
