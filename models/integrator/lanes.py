"""Deals jobs to vector lanes, and gives a lane the next job as soon as it has finished one.

A *job* is one candidate in one experiment. An experiment is a run of *segments*, within which
the coefficients are constant; each opens with *events*, which set states or add to them.
Coefficients and amounts are columns, called *slots*, of the candidate's row of `values`.
"""

from enum import IntEnum

from skerry.models.core.objective import Status
from skerry.models.integrator.rate_law import RateLaw
from skerry.models.kernel.emit import Array, Code, Value, Variable

STIFF = len(Status)
"""The status of a job that the explicit method hands to the stiff one."""

RUNNING, SEGMENT_DONE, EMPTY, RETIRED = -1, -2, -3, -4
"""A lane's phases. Any other phase is the status with which its job ends."""


class Job(IntEnum):
    """The rows of the table `jobs`, which has a column for each job."""

    QUEUE = 0  # its first `queued` entries are the jobs to run
    CANDIDATE = 1
    SEGMENT = 2  # its first
    END = 3  # the segment after its last
    ORIGIN = 4  # the job from whose last states it goes on, or -1
    STATUS = 5
    ATTEMPTS = 6
    RECORDED = 7  # steps
    SIGNATURE = 8


class Lanes:
    """What each lane is doing. Every variable has one entry per lane."""

    def __init__(self, code: Code, system: RateLaw) -> None:
        self.code, self._system, self._x = code, system, system.x
        self.phase = code.vector(EMPTY)
        self.job, self.candidate, self.segment, self.last_segment = self._integers(4)
        self.row, self.last_row = self._integers(2)  # of the output times
        self.attempts, self.recorded, self.strain, self.signature = self._integers(4)
        self.t, self.h, self.start, self.end, self.due = (code.vector(0.0) for _ in range(5))
        self.cost, self.allowance = code.vector(0.0), code.vector(0.0)
        self.horizon = code.vector(1.0)  # the time scale against which steps are judged
        self._next_job = code.variable(0)
        self._carried = system.states + code.integer("latches")
        self._spent, self._cutoff = code.reals("spent"), code.real("cutoff")

    def refill(self) -> Value:
        """Move on every lane that is not running. Return the lanes that begin a segment."""
        code = self.code
        waiting = ~self.phase.now.equals(RUNNING) & ~self.phase.now.equals(RETIRED)
        for lane in code.each_lane(waiting):
            phase, segment = self.phase.lane(lane), self.segment.lane(lane)
            with code.when(phase.now.equals(SEGMENT_DONE)):
                segment.now += 1
                more = segment.now < self.last_segment.lane(lane).now
                phase.now = code.select(more, RUNNING, Status.OK)
            with code.when(phase.now >= 0):
                self._close_job(lane)
            with code.repeat(lambda phase=phase: phase.now.equals(EMPTY)):  # type: ignore[misc]
                self._open_job(lane)
            with code.when(phase.now.equals(RUNNING)):
                self._open_segment(lane)
        return waiting & self.phase.now.equals(RUNNING)

    def seek_output(self, lane: Value, row: Value) -> None:
        """Wait for this output row. NaN stands for none, since no time reaches it."""
        time = self.code.reals("output_time")[row]
        self.row.lane(lane).now = row
        more = row < self.last_row.lane(lane).now
        self.due.lane(lane).now = self.code.select(more, time, float("nan"))

    def _close_job(self, lane: Value) -> None:
        code, job, status = self.code, self.job.lane(lane).now, self.phase.lane(lane).now
        cost = self.cost.lane(lane).now
        self._table(Job.STATUS)[job] = status
        self._table(Job.ATTEMPTS)[job] = self.attempts.lane(lane).now
        self._table(Job.RECORDED)[job] = self.recorded.lane(lane).now
        self._table(Job.SIGNATURE)[job] = self.signature.lane(lane).now
        code.reals("costs")[job] = cost
        for state in code.range(0, code.select(job < code.integer("kept_ends"), self._carried, 0)):
            code.reals("ends")[job * self._carried + state] = self._x.lane(state, lane).now
        with code.when((status < STIFF) & (code.integer("gives_up") > 0)):
            final = code.select(status.equals(Status.OK), cost, float("inf"))
            self._spent[self.candidate.lane(lane).now] += final
        self.phase.lane(lane).now = EMPTY

    def _open_job(self, lane: Value) -> None:
        code, position = self.code, self._next_job.now
        self.phase.lane(lane).now = RETIRED
        with code.when(position < code.integer("queued")):
            self._next_job.now = position + 1
            job = self._table(Job.QUEUE)[position]
            candidate = self._table(Job.CANDIDATE)[job]
            origin = self._table(Job.ORIGIN)[job]
            for state in code.range(0, code.select(origin < 0, 0, self._carried)):
                self._x.lane(state, lane).now = code.reals("ends")[origin * self._carried + state]
            allowance = self._cutoff - self._spent[candidate]
            # A job that is passed over keeps the status that the caller gave it.
            self.phase.lane(lane).now = code.select(allowance >= 0.0, RUNNING, EMPTY)
            for variable, value in (
                (self.job, job),
                (self.candidate, candidate),
                (self.segment, self._table(Job.SEGMENT)[job]),
                (self.last_segment, self._table(Job.END)[job]),
                (self.allowance, allowance),
            ):
                variable.lane(lane).now = value
            for variable in (self.attempts, self.recorded, self.strain, self.signature, self.cost):
                variable.lane(lane).now = 0

    def _open_segment(self, lane: Value) -> None:
        code, system, segment = self.code, self._system, self.segment.lane(lane).now
        values = code.reals("values").after(self.candidate.lane(lane).now * code.integer("slots"))
        regime = code.integers("segment_regime")[segment]
        slots = code.integers("regime_slots").after(regime * system.size)
        for index in code.range(0, system.size):
            system.coefficients.lane(index, lane).now = values[slots[index]]
        for event in code.row(code.integers("event_start"), segment):
            state = self._x.lane(code.integers("event_state")[event], lane)
            kept = code.select(code.integers("event_adds")[event] > 0, state.now, 0.0)
            state.now = kept + values[code.integers("event_slot")[event]]
        start = code.reals("segment_from")[segment]
        self.t.lane(lane).now = self.start.lane(lane).now = start
        self.end.lane(lane).now = code.reals("segment_to")[segment]
        rows = code.integers("output_start")
        self.last_row.lane(lane).now = rows[segment + 1]
        self.seek_output(lane, rows[segment])

    def _table(self, row: Job) -> Array:
        return self.code.integers("jobs").after(self.code.integer("job_count") * row)

    def _integers(self, count: int) -> list[Variable]:
        return [self.code.vector(0) for _ in range(count)]
