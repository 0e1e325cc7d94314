"""Simulates every state, flux and observable of every experiment."""

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.core.objective import Status
from skerry.models.ode.readout import Points
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.solver import Effort
from skerry.models.ode.system import System
from skerry.models.study.description import Study

MAX_VALUES = 50_000_000
_WITHOUT_DATA = 100.0  # the end of a simulation that nothing else gives one
_BATCH = 100_000


def time_courses(
    study: Study, system: System, x: Floats, times: Floats | None, tolerance: float
) -> pa.Table:
    """Return the long table: experiment, time, observable, value."""
    formulas = {name: name for name in (*study.states, *(flux.name for flux in study.fluxes))} | {
        observable.name: observable.formula for observable in study.observables
    }
    even = int(np.clip(1_000_000 // (len(formulas) * len(study.experiments)), 21, 201))
    if times is None:
        grids = [time_grid(study, place, even) for place in range(len(study.experiments))]
    else:
        first = min(experiment.start for experiment in study.experiments)
        if not (len(times) and np.all(times >= first)):
            early = f"before {first:g}" if first else "negative"
            raise InputError(f"times: give one or more times, none of them {early} or NaN.")
        grids = [np.unique(times)] * len(study.experiments)
    # These are views, so nothing is spent on a request that is too large.
    grids = [g[g.searchsorted(e.start) :] for g, e in zip(grids, study.experiments, strict=True)]
    if (size := len(formulas) * sum(map(len, grids))) > MAX_VALUES:
        raise InputError(
            f"times: {size:,} values are asked for, and the limit is {MAX_VALUES:,}; "
            "give fewer times."
        )
    points = Points(
        tuple(formulas.values()),
        np.repeat(np.arange(len(grids)), [len(formulas) * len(grid) for grid in grids]),
        np.concatenate([np.repeat(np.arange(len(formulas)), len(grid)) for grid in grids]),
        np.concatenate([np.tile(grid, len(formulas)) for grid in grids]),
    )
    return pa.table(
        {
            "experiment": _labels([e.name for e in study.experiments], points.experiment),
            "time": points.time,
            "observable": _labels(list(formulas), points.formula),
            "value": values_at(study, system, x, points, tolerance),
        }
    )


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
