"""CPU time to come within 0.1 of Boehm's best known cost, beside pygmo's sade on libRoadRunner.

skerry has default settings, one process and random nominal values. It runs twice, and both must
come within the margin: told to stop there, as the peer is, and left to stop by itself.
The peer restarts whenever it stalls, and has no rule for stopping, so its whole fit ends with the
restart that came within the margin. It runs twice: on the problem as stated, and with the noise
parameters solved in closed form.
"""

import argparse
import math
import statistics
import time
from dataclasses import dataclass
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.petab_problems import Published, published, table
from skerry.models.core.arrays import Floats

WITHIN = 0.1
FAILED = 1e30
STALL = (20, 0.01)  # the peer restarts after this many generations in which it gains less than this


@dataclass(frozen=True)
class Timing:
    """CPU seconds. The last two leave out the first."""

    loading: float
    reached: float  # inf if it never came within the margin
    whole: float


class Boehm:
    """The negative log-likelihood as a pygmo problem, in the parameters' decimal logarithms."""

    OBSERVABLES = ("pSTAT5A_rel", "pSTAT5B_rel", "rSTAT5A_rel")

    def __init__(self, case: Published, solves_noise: bool) -> None:
        import roadrunner

        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        folder, estimated = case.path.parent, {r["parameterId"]: r for r in case.estimated()}
        self._runner = runner = roadrunner.RoadRunner(str(next(folder.glob("*.xml"))))
        runner.timeCourseSelections = ["[STAT5A]", "[STAT5B]", "[pApA]", "[pApB]", "[pBpB]"]
        runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-6, 1e-6
        self._initial, self._c17 = runner.model.getFloatingSpeciesAmounts(), runner["specC17"]
        known = list(runner.model.getGlobalParameterIds())
        rates = [name for name in estimated if name in known]
        self._places = np.array([known.index(name) for name in rates], dtype=np.int32)
        names = rates + ([] if solves_noise else [f"sd_{name}" for name in self.OBSERVABLES])
        self._lower, self._upper, self.nominal = (
            np.log10([float(estimated[name][key]) for name in names])
            for key in ("lowerBound", "upperBound", "nominalValue")
        )
        rows = table(next(folder.glob("measurementData*")))
        value = {(r["observableId"], float(r["time"])): float(r["measurement"]) for r in rows}
        self._times = sorted({moment for _, moment in value})
        self._data = np.array([[value[name, t] for t in self._times] for name in self.OBSERVABLES])
        self._goal, self.reached = case.best + WITHIN, math.inf  # on the process's clock

    def cost(self, logs: Floats) -> float:
        x, model, rates = 10**logs, self._runner.model, len(self._places)
        model.setGlobalParameterValues(self._places, x[:rates])
        model.setTime(0.0)
        model.setFloatingSpeciesAmounts(self._initial)
        try:
            a, b, aa, ab, bb = np.asarray(self._runner.simulate(times=self._times)).T
        except RuntimeError:
            return FAILED
        active_a, active_b = ab + 2 * self._c17 * aa, ab + 2 * (1 - self._c17) * bb
        all_a, all_b = active_a + self._c17 * a, active_b + (1 - self._c17) * b
        simulated = 100 * np.array([active_a / all_a, active_b / all_b, all_a / (all_a + all_b)])
        squares, points = np.square(simulated - self._data).sum(axis=1), len(self._times)
        variance = x[rates:] ** 2 if len(x) > rates else squares / points
        cost = 0.5 * float(np.sum(points * np.log(2 * np.pi * variance) + squares / variance))
        return cost if cost < FAILED else FAILED

    def fitness(self, logs: Floats) -> list[float]:
        cost = self.cost(logs)
        if cost <= self._goal:
            self.reached = min(self.reached, time.process_time())
        return [cost]

    def get_bounds(self) -> tuple[Floats, Floats]:
        return self._lower, self._upper

    def __deepcopy__(self, memo: object) -> "Boehm":  # pygmo copies its problems
        return self


def peer(case: Published, seed: int, solves_noise: bool, size: int, cap: float) -> Timing:
    opened = time.process_time()
    import pygmo

    problem = Boehm(case, solves_noise)
    began = time.process_time()
    for restart in count(1000 * seed):
        # With `memory`, the adapted factors and rates last from one call to the next.
        sade = pygmo.algorithm(pygmo.sade(STALL[0], ftol=0, xtol=0, memory=True, seed=restart))
        population, before = pygmo.population(problem, size, seed=restart), math.inf
        # The median falls while a lucky best stands still.
        while (now := np.median(population.get_f()) + population.champion_f[0]) < before - STALL[1]:
            if time.process_time() - began > cap:
                break
            population, before = sade.evolve(population), now
        if problem.reached < math.inf or time.process_time() - began > cap:
            break
    timing = Timing(began - opened, problem.reached - began, time.process_time() - began)
    error = problem.cost(problem.nominal) + case.log_likelihood
    assert abs(error) < 0.01, f"the peer's cost at the nominal values is out by {error}"
    return timing


def own(case: Published, seed: int) -> Timing:
    with case.blinded(seed) as path:
        opened = time.process_time()
        problem = skerry.load(path)
        began = time.process_time()
        aimed = skerry.fit(problem, seed=seed, workers=0, target=case.best + WITHIN)
        reached = time.process_time()
        cost = max(aimed.cost, skerry.fit(problem, seed=seed, workers=0).cost)
        whole = time.process_time() - reached
    return Timing(
        began - opened, reached - began if cost <= case.best + WITHIN else math.inf, whole
    )


def summarise(label: str, timings: list[Timing]) -> Timing:
    """Print and return the medians."""
    columns = {key: [getattr(t, key) for t in timings] for key in ("loading", "reached", "whole")}
    middle = Timing(**{key: statistics.median(values) for key, values in columns.items()})
    hits = sum(map(math.isfinite, columns["reached"]))
    print(f"{label}: {hits} of {len(timings)} seeds within {WITHIN}")
    for key, values in columns.items():
        each = ", ".join(f"{value:.2f}" for value in values)
        print(f"  {key:8} median {getattr(middle, key):6.2f} s ({each})", flush=True)
    return middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="for skerry")
    parser.add_argument("--peer-seeds", type=int, default=5)
    parser.add_argument("--cap", type=float, default=120, help="CPU seconds for each of those")
    parser.add_argument("--population", type=int, default=20, help="the peer's")
    arguments, case = parser.parse_args(), published("Boehm")
    with threadpool_limits(1), np.errstate(all="ignore"):
        ours = summarise("skerry", [own(case, seed) for seed in range(1, arguments.seeds + 1)])
        for label, solves_noise in (("pygmo sade", False), ("with noise in closed form", True)):
            seeds, options = (
                range(1, arguments.peer_seeds + 1),
                (arguments.population, arguments.cap),
            )
            theirs = summarise(label, [peer(case, seed, solves_noise, *options) for seed in seeds])
            loaded = (theirs.loading + theirs.reached) / (ours.loading + ours.reached)
            print(
                f"  times skerry's: {theirs.reached / ours.reached:.1f} to reach the cost, "
                f"{loaded:.1f} with loading, {theirs.whole / ours.whole:.1f} for the whole fit"
            )


if __name__ == "__main__":
    main()
