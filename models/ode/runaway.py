"""Follows a simulation that fails, to say which states are to blame."""

from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.wording import listed
from skerry.models.ode.readout import Points
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.solver import Effort
from skerry.models.ode.system import System
from skerry.models.study.description import Study

_SPANS = np.concatenate([[0], np.geomspace(1e-9, 1e12, 64)])  # about doubling
_SAMPLES = 100
_NAMED = 4


@dataclass(frozen=True, eq=False)
class Runaway:
    """The states that still move at the end, furthest first."""

    rising: list[str]
    falling: list[str]
    oscillating: list[str]
    late: Floats  # (times, states): evenly over the last stretch that could be simulated

    def __str__(self) -> str:
        ways = (
            (self.oscillating, "kept oscillating"),
            (self.rising, "ran away"),
            (self.falling, "fell towards 0"),
        )
        return ", and ".join(f"{listed(names, _NAMED)} {way}" for names, way in ways if names)


def runaway(
    study: Study, system: System, x: Floats, experiment: int, by: float = np.inf
) -> Runaway:
    """Integrate an experiment for as long as it can be, closing in on any failure.

    If it is known to fail `by` some time, and here outlasts that, no state is blamed.
    """

    def reached(times: Floats) -> Floats:
        count = len(study.states)
        formula, time = np.tile(np.arange(count), len(times)), times.repeat(count)
        points = Points(study.states, np.full(len(time), experiment), formula, time)
        simulation = Simulation(study, system, points)
        outputs = np.full((1, simulation.outputs), np.nan)
        job = np.zeros(1, np.int64), np.array([experiment])
        values = simulation.timetable.slots(x[None])
        simulation.solver().run_jobs(values, job, Effort(1e-5, patience=0.5), outputs)
        rows = outputs[0, simulation.readout.output].reshape(len(times), -1)
        return np.asarray(rows[np.isfinite(rows).all(axis=1).cumprod() > 0])

    times = study.experiments[experiment].start + _SPANS
    course = reached(times) if study.states else np.empty((0, 0))
    if len(course) < 3 or times[len(course) - 1] > by:
        return Runaway([], [], [], course)
    lasts = len(course) == len(times)
    before, last, late = course[-12 if lasts else -2], course[-1], course[-2:]
    for closer in range(0 if lasts else 3):
        if not 2 <= len(course) < len(times):
            break
        times = np.linspace(times[len(course) - 2], times[len(course)], _SAMPLES)
        if len(course := reached(times)):
            last, late = course[-1], late if closer else course
    with np.errstate(all="ignore"):
        moves = np.diff(late, axis=0) / abs(late).max(axis=0)
        growth = np.nan_to_num(np.log(abs(last / before)))
    swings = np.minimum((moves > 1e-3).sum(axis=0), (moves < -1e-3).sum(axis=0)) >= 3
    swings &= (moves[1:] * moves[:-1] < 0).sum(axis=0) >= 4
    order, names = np.argsort(-abs(growth), kind="stable"), np.array(study.states)
    far = ~swings & (abs(growth) > np.log(2 if lasts else 10))
    rising, falling = (names[order][(far & (sign * growth > 0))[order]] for sign in (1, -1))
    return Runaway(rising.tolist(), falling.tolist(), names[swings].tolist(), late)
