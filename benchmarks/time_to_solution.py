"""CPU time to a solution, beside pygmo's self-adaptive DE and multistart SciPy least squares.

Both peers run on libRoadRunner, and stop as soon as they have a solution or reach the cap. skerry
runs with default settings in one process, and stops at a `target` cost that makes it a solution.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.peers import RoadRunner
from benchmarks.reference import Reference, reference
from skerry.models.core.arrays import Floats

FAILED = 1e30


class Over(Exception):
    """The peer has a solution, or no time left."""


class Trial:
    """Evaluates for a peer, in the unit cube, and watches the clock."""

    def __init__(self, case: Reference, stiff: bool, cap: float) -> None:
        # Exact data need the parameters to 1e-4, and so a tighter integration.
        tolerance = 1e-8 if case.exact else 1e-6
        self._runner = RoadRunner(case.problem).configure("bdf" if stiff else "adams", tolerance)
        self.case, self.size, self._cap = case, len(case.problem.box), cap
        self.best, self.solved, self._began = np.inf, False, time.process_time()

    @property
    def seconds(self) -> float:
        return time.process_time() - self._began

    def residuals(self, unit: Floats) -> Floats:
        if self.solved or self.seconds > self._cap:
            raise Over
        x = self.case.problem.box.from_unit(unit)
        residuals = np.clip(
            np.nan_to_num(self._runner.residuals(x[None])[0], nan=FAILED), -FAILED, FAILED
        )
        cost = float(residuals @ residuals)
        self.best, self.solved = min(self.best, cost), self.case.solved(x, cost)
        return residuals

    def __deepcopy__(self, memo: object) -> "Trial":  # pygmo copies its problems
        return self

    def fitness(self, unit: Floats) -> list[float]:
        return [float(np.sum(self.residuals(unit) ** 2))]

    def get_bounds(self) -> tuple[Floats, Floats]:
        return np.zeros(self.size), np.ones(self.size)


def differential_evolution(trial: Trial, seed: int) -> None:
    import pygmo

    algorithm = pygmo.algorithm(pygmo.sade(gen=10**6, ftol=0, xtol=0, seed=seed))
    algorithm.evolve(pygmo.population(trial, 40, seed=seed))


def multistart(trial: Trial, seed: int) -> None:
    """Begin at the middle of the bounds, a good guess for some problems, then at random."""
    rng, start = np.random.default_rng(seed), np.full(trial.size, 0.5)
    while True:
        if np.abs(trial.residuals(start)).max() < FAILED:
            # Offset from zero, since SciPy's steps for differences are relative.
            least_squares(
                lambda shifted: trial.residuals(shifted - 1),
                start + 1,
                bounds=(1, 2),
                diff_step=1e-5,
                ftol=1e-5,
                max_nfev=100,
            )
        start = rng.random(trial.size)


def own(case: Reference, seed: int) -> float:
    target = 1e-7 if case.exact else case.cost
    began = time.process_time()
    result = skerry.fit(skerry.load(case.path), seed=seed, workers=0, target=target)
    return time.process_time() - began if case.solved(result.x, result.cost) else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["genes5", "network-30", "purine"])
    parser.add_argument("--seeds", type=int, default=5, help="for skerry")
    parser.add_argument("--peer-seeds", type=int, default=1)
    parser.add_argument("--cap", type=float, default=25, help="times skerry's median, or 30 s")
    arguments = parser.parse_args()
    peers: dict[str, Callable[[Trial, int], None]] = {
        "pygmo sade": differential_evolution,
        "SciPy multistart": multistart,
    }
    with threadpool_limits(1):
        for name in arguments.problems:
            case = reference(name)
            times = [own(case, seed) for seed in range(1, arguments.seeds + 1)]
            median = statistics.median(times)
            print(f"{name}: skerry {median:.2f} s ({', '.join(f'{t:.2f}' for t in times)})")
            for label, search in peers.items():
                for seed in range(1, arguments.peer_seeds + 1):
                    trial = Trial(case, name == "purine", max(30, arguments.cap * median))
                    with suppress(Over):
                        search(trial, seed)
                    outcome = "solved in" if trial.solved else "unsolved at the cap of"
                    print(
                        f"  {label}: {outcome} {trial.seconds:.1f} s, "
                        f"{trial.seconds / median:.0f} times skerry's; cost {trial.best:.5g}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
