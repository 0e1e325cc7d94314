"""CPU time of a gradient and of a Jacobian at a published problem's nominal values, beside AMICI.

The error is that of the log-likelihood's gradient by the parameters on their own scales, relative
to its length, against skerry's at a tolerance of 1e-10. That AMICI's error vanishes too shows this
reference to be right. The point is moved off the nominal values, where the gradient is nearly zero.
Each of AMICI's methods is tightened until its error is at most 1.5 times skerry's. Compiling and
AMICI's Python are left out.
"""

import argparse
import logging
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import petab.v1 as petab
from amici.importers.petab.v1 import import_petab_problem
from amici.sim import sundials
from amici.sim.sundials.petab import v1 as amici_petab
from amici.sim.sundials.petab.v1._conditions import create_edatas
from amici.sim.sundials.petab.v1._parameter_mapping import create_parameter_mapping
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.petab_problems import Published, published
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy

SLACK, MOVE = 1.5, 0.02  # the second is in the unit cube
TOLERANCES, FLOOR = (1e-4, 1e-6, 1e-8), 1e-3  # relative ones, and the absolute one over each


def milliseconds(run: Callable[[], object]) -> float:
    best, until = np.inf, time.process_time() + 0.5
    while best == np.inf or time.process_time() < until:
        began = time.process_time()
        run()
        best = min(best, time.process_time() - began)
    return 1e3 * best


def own_gradient(problem: skerry.Problem, x: Floats, accuracy: Accuracy) -> Floats:
    """It comes from the whole Jacobian, which a search needs anyway. Priors are left out."""
    problem.jacobian(0, x * np.nan, accuracy)  # so that the last one is not remembered
    residuals, total = problem.residuals(x, accuracy).values, np.zeros(len(x))
    for number, part in enumerate(problem.layout.parts):
        if not part.is_slight and (block := problem.jacobian(number, x, accuracy)):
            total[part.parameters] += block.transposed_times(residuals[part.rows])
    return total


class Amici:
    def __init__(self, case: Published, point: dict[str, float], folder: Path) -> None:
        self._problem = problem = petab.Problem.from_yaml(str(case.path))
        self._model = import_petab_problem(
            problem, folder / case.name, model_name=case.name, verbose=False
        )
        self._model.set_steady_state_sensitivity_mode(
            sundials.SteadyStateSensitivityMode.integrateIfNewtonFails
        )
        self._point = dict(zip(problem.x_ids, problem.x_nominal, strict=True)) | point
        self._names, self._solver = list(point), self._model.create_solver()
        self._solver.set_sensitivity_order(sundials.SensitivityOrder.first)
        self._solver.set_max_steps(100_000)
        conditions = problem.get_simulation_conditions_from_measurement_df()
        mapping = create_parameter_mapping(problem, conditions, True, self._model)
        self._prepared = {
            "amici_model": self._model,
            "simulation_conditions": conditions,
            "edatas": create_edatas(self._model, problem, conditions),
            "parameter_mapping": mapping,
        }

    def gradient(self, method: str, tolerance: float) -> tuple[Floats, float]:
        """Return it on the linear scale, and the milliseconds that AMICI's own clock gives."""
        solver = self._solver
        solver.set_sensitivity_method(getattr(sundials.SensitivityMethod, method))
        solver.set_relative_tolerance(tolerance), solver.set_absolute_tolerance(FLOOR * tolerance)
        solver.set_relative_tolerance_quadratures(tolerance)
        solver.set_absolute_tolerance_quadratures(FLOOR * tolerance)
        found = amici_petab.simulate_petab(
            self._problem, solver=solver, problem_parameters=self._point, **self._prepared
        )
        slopes = found["sllh"] or dict.fromkeys(self._names, np.nan)
        taken = sum(each["cpu_time_total"] for each in found["rdatas"])
        return -np.array([slopes.get(name, 0.0) for name in self._names]), taken


def compare(case: Published, tolerance: float, folder: Path) -> None:
    problem = skerry.load(case.path)
    box, nominal = problem.box, {r["parameterId"]: r["nominalValue"] for r in case.estimated()}
    unit = box.to_unit(np.array([float(nominal[name]) for name in box.names]))
    x = box.from_unit(np.clip(unit + MOVE * np.random.default_rng(0).normal(size=len(unit)), 0, 1))
    peer = Amici(case, dict(zip(box.names, x.tolist(), strict=True)), folder)
    exact = own_gradient(problem, x, Accuracy(1e-10)) * box.slope(x)

    def error(gradient: Floats) -> float:
        return float(np.linalg.norm(gradient * box.slope(x) - exact) / np.linalg.norm(exact))

    own = partial(own_gradient, problem, x, Accuracy(tolerance))
    goal, taken = error(own()), milliseconds(own)
    print(f"{case.name}: skerry {taken:.1f} ms; error {goal:.1e}", flush=True)
    for method in ("forward", "adjoint"):
        for loose in TOLERANCES:
            gradient, spent = peer.gradient(method, loose)
            line = (
                f"{spent:.0f} ms, {spent / taken:.1f} times skerry's; error {error(gradient):.1e}"
            )
            print(f"  {method} at {loose:g}: {line}", flush=True)
            if error(gradient) <= SLACK * goal:
                break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "problems", nargs="*", default=["Bachmann", "Isensee", "Raimundez", "Smith"]
    )
    parser.add_argument("--tolerance", type=float, default=1e-5, help="skerry's")
    parser.add_argument("--models", type=Path, help="a folder in which AMICI's models are kept")
    arguments = parser.parse_args()
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for name in arguments.problems:
            compare(published(name), arguments.tolerance, arguments.models or Path(folder))


if __name__ == "__main__":
    main()
