"""Simulates every state, flux and observable of every experiment."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.core.objective import Status
from skerry.models.formulas.expression import Expression
from skerry.models.ode.readout import Points
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.solver import Effort
from skerry.models.ode.system import System
from skerry.models.study.description import Study

MAX_VALUES = 50_000_000
_WITHOUT_DATA = 100.0  # the end of a simulation that nothing else gives one
_BATCH, _ROWS = 100_000, 16


def time_courses(
    study: Study, system: System, x: Floats, times: Floats | None, tolerance: float
) -> pa.Table:
    """Return the long table: experiment, time, observable, value."""
    formulas = quantities(study)
    even = int(np.clip(1_000_000 // (len(formulas) * len(study.experiments)), 21, 201))
    grid = partial(time_grid, study, count=even)
    points = grid_points(study, formulas, range(len(study.experiments)), times, grid, MAX_VALUES)
    values = values_at(study, system, x, points, tolerance)
    return long_table(study, list(formulas), points, value=values)


def quantities(study: Study) -> dict[str, Expression]:
    """Return the formula of each state, flux and observable."""
    return {name: name for name in (*study.states, *(flux.name for flux in study.fluxes))} | {
        observable.name: observable.formula for observable in study.observables
    }


def grid_points(
    study: Study,
    formulas: Mapping[str, Expression],
    experiments: Sequence[int],
    times: Floats | None,
    default: Callable[[int], Floats],
    most: int,
) -> Points:
    """Lay out every formula in these experiments, at the times or else on each one's own grid."""
    starts = [study.experiments[place].start for place in experiments]
    if times is None:
        grids = list(map(default, experiments))
    else:
        if not (len(times) and np.all(times >= min(starts))):
            early = f"before {min(starts):g}" if min(starts) else "negative"
            raise InputError(f"times: give one or more times, none of them {early} or NaN.")
        grids = [np.unique(times)] * len(experiments)
    # These are views, so nothing is spent on a request that is too large.
    grids = [grid[grid.searchsorted(start) :] for grid, start in zip(grids, starts, strict=True)]
    if (size := len(formulas) * sum(map(len, grids))) > most:
        raise InputError(
            f"times: {size:,} values are asked for, and the limit is {most:,}; give fewer times."
        )
    return Points(
        tuple(formulas.values()),
        np.repeat(experiments, [len(formulas) * len(grid) for grid in grids]),
        np.concatenate([np.repeat(np.arange(len(formulas)), len(grid)) for grid in grids]),
        np.concatenate([np.tile(grid, len(formulas)) for grid in grids]),
    )


def long_table(study: Study, names: list[str], points: Points, **columns: object) -> pa.Table:
    """Return the points' experiment, time and observable, and then these columns."""
    return pa.table(
        {
            "experiment": _labels([e.name for e in study.experiments], points.experiment),
            "time": points.time,
            "observable": _labels(names, points.formula),
            **columns,
        }
    )


def values_of_each(
    study: Study,
    system: System,
    x: Floats,
    points: Points,
    tolerance: float,
    pause: Callable[[], None],
) -> Floats:
    """Return (rows of `x`, points). An experiment that fails has NaN, and spoils no other."""
    simulation, found = Simulation(study, system, points), np.empty((len(x), len(points.time)))
    solver, experiments = simulation.solver(), simulation.timetable.experiments
    for first in range(0, len(x), _ROWS):
        pause()
        rows = x[first : first + _ROWS]
        outputs = np.zeros((len(rows), simulation.outputs))
        pairs = np.tile(np.arange(len(rows)), len(experiments)), experiments.repeat(len(rows))
        slots = simulation.timetable.slots(rows)
        failed = np.zeros((len(rows), len(study.experiments)), bool)
        failed[pairs] = solver.run_jobs(slots, pairs, Effort(tolerance), outputs)[0] != Status.OK
        with np.errstate(all="ignore"):
            values = simulation.formulas(np.hstack([rows, outputs]))
        is_lost = failed[:, points.experiment] | ~np.isfinite(values)
        found[first : first + _ROWS] = np.where(is_lost, np.nan, values)
    return found


def values_at(study: Study, system: System, x: Floats, points: Points, tolerance: float) -> Floats:
    simulation = Simulation(study, system, points)
    solver = simulation.solver()
    solution = solver.solve(simulation.timetable.slots(x[None]), Effort(tolerance), keep=True)
    if status := Status(solution.status[0]):
        raise SimulationError(f"{study.source}: with these parameters the model {status.cause}.")
    inputs, count = np.hstack([x[None], solution.outputs]), len(points.time)
    # Laying out a point's formula takes many times the memory of its value.
    batches = np.split(np.arange(count), range(_BATCH, count, _BATCH))
    return np.concatenate([simulation.readout.formulas(each)(inputs)[0] for each in batches])


def _labels(names: list[str], index: object) -> pa.Array:
    return pa.DictionaryArray.from_arrays(index, names).dictionary_decode()


def time_grid(study: Study, experiment: int, count: int) -> Floats:
    """Span an experiment's data evenly, and add the measured times and both sides of each dose."""
    data = study.measurements
    measured = np.unique(data.time[data.experiment == experiment])
    spanned = measured if len(measured) else data.time
    own = study.experiments[experiment]
    end = spanned[np.isfinite(spanned)].max(initial=own.start) if len(data.time) else _WITHOUT_DATA
    even = np.linspace(own.start, end, count)
    jumps = [dose.time for dose in own.doses] + [change.time for change in own.changes]
    doses = np.array([time for time in jumps if own.start < time <= end])
    return np.unique(np.concatenate([even, measured, doses, doses - 1e-9 * np.abs(doses)]))
