"""What the integrator records of one candidate."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.integrator.lanes import Job
from skerry.models.ode.system import System


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The *records* of some courses, one course after another, each with its equilibration."""

    kind: Ints  # a `Record`
    course: Ints  # its place among those courses
    segment: Ints
    start: Floats
    length: Floats  # 0 for all but a step
    extent: Floats  # the share of its interpolant that a step covers
    place: Ints  # in the next two
    curves: Floats  # (places, states, 5): the parts of the steppers' interpolant
    latches: Floats  # (places, latches)
    # The rest are by the timetable's rows, and mean nothing in those of other courses.
    outputs: Floats  # (rows, watched states)
    output_record: Ints
    output_fraction: Floats  # of that step's length
    work: float

    def before(self, record: int) -> "Trajectory":
        listed = ("kind", "course", "segment", "start", "length", "extent", "place")
        return replace(self, **{name: getattr(self, name)[:record] for name in listed})


class Size(NamedTuple):
    capacity: int
    room: int


class Tape:
    """The integrator's `arguments`, with the `capacity` and the `room` that `Recorder` has."""

    def __init__(self, system: System, outputs: tuple[int, int], jobs: int, size: Size) -> None:
        self._capacity, room = size
        records, self._used = jobs * self._capacity, np.zeros(1, np.int64)
        self._tables: dict[str, Any] = {
            **{
                f"step_{name}": np.empty(records, np.int64) for name in ("segment", "kind", "place")
            },
            **{f"step_{name}": np.empty(records) for name in ("start", "length", "extent")},
            "step_curves": np.empty((room, len(system.states), 5)),
            "step_latches": np.empty((room, system.latches)),
            "outputs": np.zeros(outputs),
            "output_record": np.zeros(outputs[0], np.int64),
            "output_fraction": np.zeros(outputs[0]),
        }
        self.arguments = {**self._tables, **size._asdict(), "room_used": self._used}

    def needed(self, jobs: Ints) -> Size:
        return Size(int(jobs[Job.RECORDED].max()), int(self._used[0]))

    def trajectory(self, jobs: Ints, shared: int, work: float) -> Trajectory:
        """The first jobs are shared equilibrations, whose records each of their courses repeats."""
        tables, own = self._tables, np.arange(shared, jobs.shape[1])
        parts = np.stack([jobs[Job.ORIGIN, own], own], axis=1).ravel()
        counts = np.where(parts < 0, 0, jobs[Job.RECORDED, parts])
        part = np.repeat(np.arange(len(parts)), counts)
        place = np.arange(len(part)) + (parts * self._capacity - np.cumsum(counts) + counts)[part]
        first = jobs[Job.SEGMENT, own][part // 2]
        record = np.zeros(len(tables["step_kind"]), np.int64)
        record[place] = np.arange(len(place))
        extent, outputs = tables["step_extent"][place], record[tables["output_record"]]
        covered = np.maximum(extent[outputs], 1e-300)
        return Trajectory(
            tables["step_kind"][place],
            part // 2,
            np.where(part % 2, tables["step_segment"][place], first - 1),
            tables["step_start"][place],
            tables["step_length"][place] * extent,
            extent,
            tables["step_place"][place],
            tables["step_curves"],
            tables["step_latches"],
            tables["outputs"],
            outputs,
            np.minimum(tables["output_fraction"], covered) / covered,
            work,
        )
