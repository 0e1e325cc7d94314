"""Divides the making of a Jacobian into sweeps that fill the lanes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.kernel.machine import register_width
from skerry.models.sensitivity.sweeps import Unit

_CACHED = 16_000  # states times lanes, beyond which a sweep's vectors outgrow the cache
_OVERHEAD = 1.0  # of a sweep's loops, in registers
_ADJOINT = 1.4  # times the cost of a forward sweep


@dataclass(frozen=True, eq=False)
class Taps:
    """The entries of the Jacobian by the outputs, sorted by output and then by row."""

    course: Ints  # of each output, as a place among those of the trajectory; rising
    start: Ints  # of each output's taps
    row: Ints
    state: Ints


@dataclass(frozen=True, eq=False)
class Piece:
    """Rows of the Jacobian that are held as one matrix, with their `courses`."""

    courses: Ints
    rows: Ints
    dynamic: Ints  # the parameters of its first columns, on which the states depend
    width: int  # of the matrix


class Units:
    """Forward sweeps or adjoint ones, whichever are fewer. The matrices lie end to end."""

    def __init__(
        self, pieces: Sequence[Piece], taps: Taps, acting: Sequence[Ints], states: int
    ) -> None:
        """`acting` has the parameters on which the states of each course depend."""
        self._pieces, self._taps, self._acting = pieces, taps, acting
        self._starts = np.cumsum([0, *(len(piece.rows) * piece.width for piece in pieces)])
        self.entries = int(self._starts[-1])
        offset = np.zeros(max(piece.rows.max(initial=0) for piece in pieces) + 1, np.int64)
        for piece, start in zip(pieces, self._starts, strict=False):
            offset[piece.rows] = start + piece.width * np.arange(len(piece.rows))
        output = np.repeat(np.arange(len(taps.course)), np.diff(taps.start))
        firsts = np.sort(np.unique(taps.row, return_index=True)[1])
        ranked, self._output = taps.row[firsts], output[firsts]
        rank = np.zeros(len(offset), np.int64)
        rank[ranked] = np.arange(len(ranked))
        self._rank_start = taps.course[self._output].searchsorted(np.arange(len(acting) + 1))
        width = register_width()
        options = [
            (len(units) * sweep_weight(lanes, adjoint), adjoint, lanes, units)
            for lanes in (width, 2 * width, 4 * width)
            if lanes == width or lanes * states <= _CACHED
            for adjoint in (False, True)
            for units in [self._units(adjoint, lanes)]
        ]
        _, self.adjoint, self.lanes, units = min(options, key=lambda option: option[0])
        self.table = np.array(units, np.int64).reshape(-1, len(Unit))
        self.slots = int(self.table[:, Unit.CARRY].max(initial=0)) + 1
        """The most units of one course, which each need a place in the carry."""
        self.row_offset: Ints = offset
        self.arguments: dict[str, Any] = {
            "columns": np.concatenate([piece.dynamic for piece in pieces]),
            "most_columns": max(len(piece.dynamic) for piece in pieces),
            "row_offset": offset,
            "ranked_rows": ranked,
            "row_rank": rank,
        }

    @property
    def weight(self) -> float:
        """The operations of one of its sweeps, for each that the steps' costs count."""
        return sweep_weight(self.lanes, self.adjoint)

    def zeros(self) -> Floats:
        return np.zeros(self.entries + self.lanes)

    def matrices(self, flat: Floats) -> list[Floats]:
        return [
            flat[start:end].reshape(len(piece.rows), piece.width)
            for piece, start, end in zip(self._pieces, self._starts, self._starts[1:], strict=False)
        ]

    def _units(self, adjoint: bool, lanes: int) -> list[tuple[int, ...]]:
        units, column = list[tuple[int, ...]](), 0
        for piece in self._pieces:
            count = len(piece.dynamic)
            for course in piece.courses.tolist():
                first, end = self._rank_start[course : course + 2].tolist()
                acts = np.flatnonzero(np.isin(piece.dynamic, self._acting[course]))
                if first == end or not len(acts):
                    continue
                if adjoint:  # the earliest rows, whose sweep is the shortest, take what is left
                    tops = range(end, first, -lanes)
                    own = [(column, column + count, 0, max(first, t - lanes), t) for t in tops]
                else:
                    places = (np.unique(acts // lanes) * lanes).tolist()
                    own = [
                        (column + p, column + min(p + lanes, count), p, first, end) for p in places
                    ]
                units += [(course, self._output[u[-1] - 1], n, *u) for n, u in enumerate(own)]
            column += count
        return units


def sweep_weight(lanes: int, adjoint: bool) -> float:
    return float((lanes / register_width() + _OVERHEAD) * _ADJOINT**adjoint)
