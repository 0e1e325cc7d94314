"""The sensitivity equations beside central differences, on every PEtab problem of the references.

Each Jacobian is applied to three random directions, at the published parameters. The error is
relative to the length of the difference. Of three step sizes, the one that agrees best is given.
"""

import argparse
import json
import logging
import os
from pathlib import Path

import numpy as np

import skerry
from benchmarks.petab_problems import Published
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.ode.solver import Effort


def point(path: Path, problem: skerry.Problem) -> Floats:
    if (known := path.with_name("reference.json")).exists():
        values = json.loads(known.read_text())["reference_parameters"]
    elif "benchmarks" in path.parts:
        rows = Published(path, np.nan, np.nan).estimated()
        values = {row["parameterId"]: float(row["nominalValue"]) for row in rows}
    else:
        return problem.box.nominal()
    box = problem.box
    return np.clip([values[name] for name in box.names], box.lower, box.upper)


def error(problem: skerry.Problem, x: Floats, tolerance: float) -> float:
    misfit, accuracy = problem._misfit, Accuracy(tolerance)
    size = np.where(x != 0, np.abs(x), problem.box.slope(x))
    moves = size * np.random.default_rng(0).normal(size=(3, len(x)))
    derivatives, rows = Derivatives(misfit, stored=True), slice(0, len(misfit.points.time))
    found = np.zeros((3, rows.stop))
    for number, part in enumerate(derivatives.layout.parts):
        if not part.is_slight:
            block = derivatives.jacobian(number, x, accuracy)
            found[:, part.rows] = [block.times(move[part.parameters]) for move in moves]
    errors = []
    for step in (1e-5, 1e-7, 1e-9):
        candidates = np.vstack([x, x + step * moves, x - step * moves])
        values = misfit.compare(candidates, Effort(tolerance / 10)).values
        expected = (
            (values[1:4] - values[4:]) / (2 * step) * misfit.slopes(values[0], rows, accuracy)
        )
        errors.append(np.linalg.norm(found - expected) / (np.linalg.norm(expected) + 1e-9))
    return float(np.nanmin(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tolerance", type=float, default=1e-8)
    tolerance, folder = (
        parser.parse_args().tolerance,
        Path(os.environ["SKERRY_REFERENCE_DATA"], "petab"),
    )
    logging.disable(logging.WARNING)
    suite = []
    for path in sorted(folder.glob("test-suite/*/[0-9]*/**/_[0-9][0-9][0-9][0-9].yaml")):
        problem = skerry.load(path)
        if len(problem.box) and problem.study.states:
            suite.append(
                (error(problem, point(path, problem), tolerance), path.relative_to(folder))
            )
    print(f"The test suite's {len(suite)} cases: at most {max(suite)[0]:.1e}, in {max(suite)[1]}")
    for path in sorted(folder.glob("b*/*/*.yaml")):
        problem = skerry.load(path)
        print(
            f"{path.parent.name}: {error(problem, point(path, problem), tolerance):.1e}", flush=True
        )


if __name__ == "__main__":
    main()
