"""Lays out the steps on which the sensitivities are solved.

The integrator's steps suit the states, but sensitivities can move while the states rest. So
each step is cut into as many pieces as they need, and taken explicitly or implicitly, whichever
is cheaper.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.integrator.recording import Record
from skerry.models.ode.trajectory import Trajectory
from skerry.models.sensitivity.methods import CLASSICAL, GAMMA, SDIRK, Kind
from skerry.models.sensitivity.partials import Nodes

_STABLE = 1.3
"""The largest explicit step, in units of 1 / max |A_ii|. Eigenvalues reach about twice that
entry, and the method is stable up to 2.78."""

_NODES = {Kind.EXPLICIT: np.array(CLASSICAL.nodes), Kind.IMPLICIT: np.array(SDIRK.nodes)}
_KIND = np.full(len(Record), Kind.JUMP)
_KIND[[Record.STEP, Record.STEADY, Record.SEGMENT]] = Kind.EXPLICIT, Kind.STEADY, Kind.OPENING
_PHASE = np.array([0, 1, 2, 2, 3])  # of each kind, in the order in which they follow one another


def cut_steps(
    path: Trajectory, rate: Floats, emptied: Ints, tolerance: float, implicit_cost: float
) -> tuple[Ints, Ints]:
    """Return each record's kind and number of pieces, given what `survey` finds of the steps."""
    steps, count = np.flatnonzero(path.kind == Record.STEP), len(path.kind)
    latest = np.maximum.accumulate(np.arange(count) * (path.kind != Record.STEP))
    h, age = path.length[steps], (path.start - path.start[latest])[steps]
    # Steps that grow with the time since the last event resolve every transient equally well.
    graded = np.ceil(h * rate / (8 * tolerance**0.25 * (1 + age * rate)))
    graded = np.clip(graded, 1, tolerance**-0.25)
    stable = np.maximum(np.ceil(h * rate / _STABLE), graded)
    # A is singular where a state is empty, and the implicit method damps that.
    implicit = (emptied > 0) | (stable > implicit_cost * graded)
    kinds, pieces = _KIND[path.kind], np.ones(count, np.int64)
    kinds[steps[implicit]], pieces[steps] = Kind.IMPLICIT, np.where(implicit, graded, stable)
    return kinds, pieces


@dataclass(frozen=True, eq=False)
class Grid:
    """Steps that all lanes take together. A lane waits for the others with steps of no length."""

    path: Trajectory
    kinds: Ints  # (steps,)
    source: Ints  # (steps, lanes): a record of the trajectory
    begin: Floats  # the fractions of its interpolant that the step covers
    width: Floats
    lengths: Floats  # 1 for a jump or a steady state, in the lanes that take it
    pieces: Ints  # of each record
    first_step: Ints  # of each record

    @classmethod
    def of(cls, path: Trajectory, kinds: Ints, pieces: Ints, lanes: int) -> "Grid":
        """With more than one lane, each course has its own."""
        record, first = np.repeat(np.arange(len(pieces)), pieces), np.cumsum(pieces) - pieces
        step, lane = np.arange(len(record)), path.course[record] * (lanes > 1)
        share = 1 / pieces[record]
        width = path.extent[record] * share
        begin = (step - first[record]) * width
        lengths = np.where(path.kind == Record.STEP, path.length, 1.0)[record] * share
        step = _aligned(kinds[record], lane) if lanes > 1 else step

        def spread(values: Floats | Ints) -> Any:
            table = np.zeros((step.max() + 1, lanes), values.dtype)
            table[step, lane] = values
            return table

        first_step = step[np.minimum(first, len(step) - 1)]
        common, tables = (
            spread(kinds[record]).max(axis=1),
            (spread(begin), spread(width), spread(lengths)),
        )
        return cls(path, common, spread(record), *tables, pieces, first_step)

    def locate(self, records: Ints, fractions: Floats) -> tuple[Ints, Floats]:
        """Return the steps that hold these points of the trajectory, and the fractions of them."""
        along = fractions * self.pieces[records]
        piece = np.minimum(along.astype(np.int64), self.pieces[records] - 1)
        return self.first_step[records] + piece, along - piece

    def nodes(self, kind: Kind, steps: Ints) -> tuple[Nodes, Ints]:
        """Return the nodes of some steps of one kind, and the first node of each."""
        offsets, path = _NODES.get(kind, np.zeros(1)), self.path
        wanted: Bools = np.ones((len(steps), len(offsets)), np.bool_)
        if kind == Kind.EXPLICIT:  # one step's last node is the next one's first
            wanted[1:, 0] = np.diff(steps) > 1
        first = np.cumsum(wanted.sum(axis=1)) - len(offsets)
        own, offset = np.nonzero(wanted)
        step = steps[own]
        source, lengths = self.source[step].ravel(), self.lengths[step].ravel()
        fraction = self.begin[step] + offsets[offset, None] * self.width[step]
        multiple = {Kind.IMPLICIT: -GAMMA * lengths, Kind.EXPLICIT: np.ones_like(lengths)}
        return Nodes(
            path.curves,
            path.latches,
            path.place[source],
            fraction.ravel() * (kind in _NODES),
            path.segment[source],
            path.kind[source],
            multiple.get(kind, -lengths if kind == Kind.STEADY else lengths),
        ), first


def _aligned(kinds: Ints, lane: Ints) -> Ints:
    """Give the lanes' pieces their common steps.

    A *leg* runs from an opening or a jump up to the next. The k-th legs of all lanes go through
    their phases together.
    """
    phase, index = _PHASE[kinds], np.arange(len(kinds))
    leg = np.cumsum((np.diff(phase, prepend=0) < 0) | (kinds == Kind.OPENING))
    slot = 4 * (leg - leg[lane.searchsorted(lane)]) + phase
    begins = np.diff(4 * leg + phase, prepend=-1) != 0
    within = index - np.maximum.accumulate(index * begins)
    size = np.zeros(slot.max() + 1, np.int64)
    np.maximum.at(size, slot, within + 1)
    return np.asarray((np.cumsum(size) - size)[slot] + within)
