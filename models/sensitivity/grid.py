"""Lays out the steps on which the sensitivities are solved.

The integrator's steps suit the states, but sensitivities can move while the states rest. So
each step is cut into as many pieces as they need, and taken explicitly or implicitly, whichever
is cheaper.
"""

from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.ode.solver import Trajectory
from skerry.models.ode.timetable import Timetable
from skerry.models.sensitivity.tangent import (
    EXPLICIT,
    EXPLICIT_NODES,
    IMPLICIT,
    IMPLICIT_NODES,
    JUMP,
    STEADY,
)

_STABLE = 1.3
"""The largest explicit step, in units of 1 / max |A_ii|. Eigenvalues reach about twice that
entry, and the method is stable up to 2.78."""

_NODES = np.zeros((4, len(IMPLICIT_NODES)))
_NODES[EXPLICIT, : len(EXPLICIT_NODES)], _NODES[IMPLICIT] = EXPLICIT_NODES, IMPLICIT_NODES


@dataclass(frozen=True, eq=False)
class Grid:
    """Steps that all lanes take together. A lane waits for the others with steps of no length."""

    kinds: Ints  # (steps,)
    first_node: Ints
    lengths: Floats  # (steps, lanes)
    output_row: Ints  # (steps, lanes): the timetable's row on which the step ends, or -1
    node_step: Ints  # (nodes,)
    node_source: Ints  # (nodes, lanes): a step of the trajectory
    node_fraction: Floats  # (nodes, lanes): how far along that step
    node_idle: Bools  # (nodes, lanes): the lane has no segment here


def states_at(trajectory: Trajectory, steps: Ints | slice, fraction: Floats | float) -> Floats:
    """Interpolate within steps. Return (states, points)."""
    s, rest = np.atleast_1d(fraction), 1 - np.atleast_1d(fraction)
    basis = np.stack([np.ones_like(s), s, s * rest, s * s * rest, (s * rest) ** 2], axis=1)
    return np.ascontiguousarray((trajectory.curves[steps] @ basis[:, :, None])[:, :, 0].T)


def cut_steps(
    trajectory: Trajectory,
    timetable: Timetable,
    middle: Floats,
    rate: Floats,
    tolerance: float,
    implicit_cost: float,
) -> tuple[Ints, Ints]:
    """Return each step's kind and number of pieces, from the states and max |A_ii| midway."""
    steady = np.isinf(trajectory.length)
    h = np.where(steady, 0.0, trajectory.length)
    age = trajectory.start - timetable.segment_from[trajectory.segment]
    # Steps that grow with the time since the last event resolve every transient equally well.
    graded = np.ceil(h * rate / (8 * tolerance**0.25 * (1 + age * rate)))
    graded = np.clip(graded, 1, tolerance**-0.25)
    stable = np.maximum(np.ceil(h * rate / _STABLE), graded)
    # A is singular where a state is empty, and the implicit method damps that.
    start, change = trajectory.curves[:, :, 0], trajectory.curves[:, :, 1]
    singular = (np.minimum(start, start + change) < 0.02 * middle.T).any(axis=1)
    implicit = singular | (stable > implicit_cost * graded)
    kinds = np.where(steady, STEADY, np.where(implicit, IMPLICIT, EXPLICIT))
    return kinds, np.where(implicit, graded, stable).astype(int)


def lay_out(trajectory: Trajectory, kinds: Ints, pieces: Ints, lane: Ints, lanes: int) -> Grid:
    """Align the pieces of the trajectory's steps. `lane` gives each step's lane, rising."""
    # A *leg* is a jump and the steps up to the next; the k-th legs of all lanes begin together.
    opens = np.flatnonzero(np.diff(trajectory.segment, prepend=-1))
    leg_lane = lane[opens]
    leg = np.arange(len(opens)) - np.searchsorted(leg_lane, leg_lane)
    own_size = np.add.reduceat(pieces, opens)
    size = np.zeros(leg.max() + 1, dtype=np.int64)
    # A steady state is its leg's last step, which the other lanes sit out.
    steady = kinds == STEADY
    rests = np.add.reduceat(steady, opens)
    np.maximum.at(size, leg, own_size + 1 - rests)
    size[np.unique(leg[rests > 0])] += 1
    jumps = np.cumsum(size) - size

    source = np.repeat(np.arange(len(pieces)), pieces)
    first_piece = np.cumsum(pieces) - pieces
    piece = np.arange(len(source)) - first_piece[source]
    place = np.arange(len(source)) + np.repeat(jumps[leg] + 1 - first_piece[opens], own_size)
    place[first_piece[steady]] = (jumps + size - 1)[leg[rests > 0]]
    cell, shape = (place, lane[source]), (size.sum(), lanes)
    sources, output_row = np.zeros(shape, np.int64), np.full(shape, -1)
    begin, width, idle = np.ones(shape), np.zeros(shape), np.ones(shape, bool)
    sources[cell], sources[jumps[leg], leg_lane] = source, opens
    idle[cell] = idle[jumps[leg], leg_lane] = False
    begin[cell], width[cell] = piece / pieces[source], 1 / pieces[source]
    output_row[cell] = np.where(piece == pieces[source] - 1, trajectory.row[source], -1)
    step_kinds = np.full(shape[0], JUMP)
    np.maximum.at(step_kinds, place, kinds[source])

    # One explicit step's last node is the next one's first.
    shared = np.concatenate([[False], (step_kinds[1:] == EXPLICIT) & (step_kinds[:-1] == EXPLICIT)])
    counts = np.array([1, len(EXPLICIT_NODES), len(IMPLICIT_NODES), 1])[step_kinds] - shared
    first_node = np.cumsum(counts) - counts - shared
    step = np.repeat(np.arange(len(counts)), counts)
    along = _NODES[step_kinds[step], np.arange(len(step)) - first_node[step]]
    fraction = begin[step] + along[:, None] * width[step]
    lengths = np.where(kinds == STEADY, 1.0, trajectory.length)[sources] * width
    return Grid(
        step_kinds, first_node, lengths, output_row, step, sources[step], fraction, idle[step]
    )
