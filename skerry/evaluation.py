"""Score or simulate a problem at given parameters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from reprlib import repr as brief

import numpy as np
import pyarrow as pa

from skerry.diagnosis import first_failure
from skerry.loading import Location
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.formats.petab.simulation_table import simulation_table
from skerry.models.objectives.calibration import Score
from skerry.models.objectives.ode import system_of
from skerry.models.ode.runaway import runaway
from skerry.models.problem import Problem
from skerry.parameters import Parameters, Source, problem_at
from skerry.table_file import check_destination, write_table


def evaluate(
    problem: Source, parameters: Parameters | None = None, *, set: Mapping[str, float] | None = None
) -> Score:
    """Return the `cost`, `chi2`, `log_likelihood` and `status` of one set of parameters.

    `parameters` is a result, a mapping of name to value, an array, a JSON file, a PEtab parameter
    table or a run folder. The default is each parameter's start value, or else the middle of its
    bounds. A result or a run folder may stand for the problem, and the default is then its fitted
    values. `set` gives inputs, initial values and parameters other values in every experiment.
    """
    problem, x = problem_at(problem, parameters, set)
    return problem.evaluate(x)


def simulate(
    problem: Source,
    parameters: Parameters | None = None,
    *,
    times: Sequence[float] | Floats | None = None,
    set: Mapping[str, float] | None = None,
    measured: bool = False,
    out: Location | None = None,
) -> pa.Table:
    """Return every state, flux and observable in every experiment, as a table in long form.

    The problem may have no data, or be an SBML file. `parameters` and `set` are as in `evaluate`.
    `times` defaults to a fine grid over each experiment's data, or else from 0 to 100.
    `out` names a new .csv, .tsv or .parquet file to write the table to. With `measured`,
    a PEtab problem gives its simulation table instead, with a row for each measurement.
    """
    if out is not None:
        check_destination(Path(out))
    problem, x = problem_at(problem, parameters, set, needs_data=False)
    if measured and (times is not None or problem.study.petab is None):
        raise InputError(
            "measured gives the simulation table of a PEtab problem, at the times of its "
            "measurements. Leave it out, or give a PEtab problem and no times."
        )
    try:
        grid = None if times is None else np.asarray(times, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"times cannot be {brief(times)}. Give a list of numbers.") from None
    try:
        table = _simulation_table(problem, x) if measured else problem.simulate(x, grid)
    except SimulationError as error:
        if len(problem.data.value) and (where := first_failure(problem, x)):
            raise SimulationError(f"{error} Among the measurements, {where}.") from None
        study = problem.study
        if len(study.experiments) == 1 and (blame := str(runaway(study, system_of(study), x, 0))):
            raise SimulationError(f"{str(error).removesuffix('.')}: {blame}.") from None
        raise
    if out is not None:
        write_table(table, Path(out))
    return table


def _simulation_table(problem: Problem, x: Floats) -> pa.Table:
    study, simulated = problem.study, problem.predict(x)
    if np.isnan(simulated).any():
        cause = problem.evaluate(x).status.cause
        raise SimulationError(f"{study.source}: with these parameters the model {cause}.")
    return simulation_table(study, simulated)
