"""Simulate exported models in libRoadRunner, and compare them with skerry's trajectories.

Each experiment is run in two ways: from its own SBML file, and from the PEtab problem's model by
following its tables, where libRoadRunner finds any steady state itself. A difference is measured
against the largest value of its curve.

    python -m benchmarks.export_check [NAME ...]
"""

import csv
import math
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import libsbml
import numpy as np
import roadrunner

import skerry
from benchmarks.reference import reference
from skerry.models.core.arrays import Floats
from tests.models.export import problems

EXAMPLES = ("chain", "pathway")
FEATURES = ("conditions", "courses", "names")
REFERENCES = ("branched-exact", "branched-noisy", "jak2-stat5", "genes5", "purine", "network-30")
SETTLING = 1e4  # an equilibration lasts this many times the span of the data

Periods = list[tuple[float, dict[str, str]]]  # from each time on, the formulas of what is set


def load(name: str) -> tuple[skerry.Problem, Floats]:
    """Return a problem with its true parameters, or else with fitted ones."""
    if name in FEATURES:
        problem = getattr(problems, name)()
        return problem, problems.point(problem)
    if name in EXAMPLES:
        problem = skerry.load(Path(__file__).parents[1] / "examples" / name / "problem.toml")
    elif (known := reference(name)).true is not None:
        return known.problem, known.true
    else:
        problem = known.problem
    fitted = skerry.fit(problem, seed=1, islands=2, max_epochs=3, workers=0).parameters
    return problem, np.array(list(fitted.values()))


def simulator(path: Path) -> roadrunner.RoadRunner:
    runner = roadrunner.RoadRunner(str(path))
    runner.integrator.relative_tolerance = 1e-10
    runner.integrator.absolute_tolerance = 1e-20  # small amounts matter under small orders
    runner.integrator.maximum_num_steps = 1_000_000
    return runner


def species(path: Path) -> list[str]:
    document = libsbml.readSBMLFromFile(str(path))
    return [each.getId() for each in document.getModel().getListOfSpecies()]


def from_sbml(path: Path, times: Floats, observables: list[str]) -> Floats:
    document = libsbml.readSBMLFromFile(str(path))
    ids = {each.getName(): each.getId() for each in document.getModel().getListOfParameters()}
    wanted = [*species(path), *(ids[name] for name in observables)]
    return np.array(simulator(path).simulate(times=times.tolist(), selections=wanted))


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def petab_periods(folder: Path) -> dict[str, Periods]:
    """Return the periods of each experiment, by its name in the problem file."""
    conditions: dict[str, dict[str, str]] = defaultdict(dict)
    found: dict[str, Periods] = defaultdict(list)
    if (folder / "experiments.tsv").exists():
        for row in rows(folder / "conditions.tsv"):
            conditions[row["conditionId"]][row["targetId"]] = row["targetValue"]
        for row in rows(folder / "experiments.tsv"):
            found[row["experimentId"]].append((float(row["time"]), conditions[row["conditionId"]]))
    else:
        for row in rows(folder / "conditions.tsv"):
            name = row.pop("conditionId")
            conditions[name] = {target: value for target, value in row.items() if value}
        for row in rows(folder / "measurements.tsv"):
            own, before = row["simulationConditionId"], row.get("preequilibrationConditionId")
            found[own] = [(-math.inf, conditions[before])] if before else []
            found[own].append((0.0, conditions[own]))
    listed = rows(folder / "names.tsv") if (folder / "names.tsv").exists() else []
    names = {row["id"]: row["name"].removeprefix("'") for row in listed}
    return {names.get(id, id): periods for id, periods in found.items()}


def from_petab(folder: Path, periods: Periods, times: Floats) -> Floats:
    from petab.v1.math import sympify_petab

    runner, wanted = simulator(folder / "model.xml"), species(folder / "model.xml")
    pieces = []
    for (start, assign), (end, _) in zip(periods, [*periods[1:], (math.inf, {})], strict=True):
        formulas = {target: sympify_petab(text) for target, text in assign.items()}
        values = {
            target: float(formula.subs({s: runner[s.name] for s in formula.free_symbols}))
            for target, formula in formulas.items()
        }
        for target, value in values.items():
            runner[target] = value
        if start < 0:
            runner.simulate(0, SETTLING * times[-1], 2)
        elif start <= times[-1]:
            inside = times[(start <= times) & (times < end)]
            grid = np.unique([start, *inside, min(end, times[-1] * 1.001)])
            course = np.array(runner.simulate(times=grid.tolist(), selections=wanted))
            pieces.append(course[np.isin(grid, inside)])
    return np.vstack(pieces)


def difference(run: Callable[[], Floats], own: Floats) -> float:
    """Return the largest relative difference, or NaN if libRoadRunner gives up."""
    try:
        peer = run()
    except RuntimeError:
        return math.nan
    size = np.abs(own).max(axis=0)
    return float((np.abs(peer - own) / np.where(size > 0, size, 1.0)).max())


def compare(problem: skerry.Problem, x: Floats, folder: Path) -> Iterator[tuple[str, float]]:
    study = problem.study
    measured = study.measurements.time
    # With a prime number of steps, no time falls on a dose, where the side would matter.
    times = np.linspace(0, 1.01 * measured[np.isfinite(measured)].max(), 98)
    curves = defaultdict(list)
    for row in problem.simulate(x, times).to_pylist():
        curves[row["experiment"], row["observable"]].append(row["value"])
    observables = [each.name for each in study.observables if each.formula != each.name]
    petab = skerry.export(problem, folder / "petab", x).parent
    periods = petab_periods(petab)
    for place, name in enumerate(each.name for each in study.experiments):
        own = np.array([curves[name, each] for each in (*study.states, *observables)]).T
        path = skerry.export(problem, folder / f"{place}.xml", x, experiment=name)
        yield "SBML", difference(partial(from_sbml, path, times, observables), own)
        if name in periods:
            states = own[:, : len(study.states)]
            yield "PEtab", difference(partial(from_petab, petab, periods[name], times), states)


def main() -> None:
    warnings.filterwarnings("ignore", module="roadrunner")
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    print(f"libRoadRunner {roadrunner.__version__}: largest difference (experiments that ran)")
    for name in sys.argv[1:] or (*EXAMPLES, *FEATURES, *REFERENCES):
        found = defaultdict(list)
        with tempfile.TemporaryDirectory() as folder:
            for route, value in compare(*load(name), Path(folder)):
                found[route].append(value)
        cells = [
            f"{route} {np.fmax.reduce(values):.1e} ({np.isfinite(values).sum()} of {len(values)})"
            for route, values in found.items()
        ]
        print(f"{name:<16}{cells[0]:<28}{cells[1]}", flush=True)


if __name__ == "__main__":
    main()
