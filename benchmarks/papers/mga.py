"""The MGA paper's first case: the branched pathway, from one experiment that SciPy simulates."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.coverage import FLUXES, PARAMETERS, STARTS, STATES, TRUE, solution
from benchmarks.papers import rivals
from benchmarks.papers.tables import count, figure, options, show
from skerry.models.core.arrays import Floats

TIMES = np.linspace(0, 5, 51)[1:]
NOISE = 0.05  # of each value. It is also the sd of exact data, so that costs compare
INTERVAL = 10
# The paper's mean relative errors, without and with noise (its section 4).
PUBLISHED = {"annealing": ("20%", "35%"), "GA": ("7%", "16%"), "MGA": ("2%", "9%")}
# The paper gives every search a population of 500. Annealing may prefer fewer, longer chains.
RIVALS = {
    "Annealing, 500 chains": (rivals.annealing, 500, PUBLISHED["annealing"]),
    "Annealing, 50 chains": (rivals.annealing, 50, ("", "")),
    "Simple GA": (rivals.simple_ga, 500, PUBLISHED["GA"]),
}
MEASURED = ("Repeats", "Error", "Range", "Cost", "Solved", "Evaluations", "CPU s")


@dataclass(frozen=True)
class Case:
    """One repeat's data and bounds, which every search shares."""

    noisy: bool
    centred: bool
    seed: int

    def problem(self) -> skerry.Problem:
        rng, exact = np.random.default_rng(self.seed), solution(TIMES)[0].ravel()
        # Every range ends at zero. The truth lies this share of the way to its other end.
        place = 0.5 + rng.choice([-1, 1], len(TRUE)) * rng.uniform(0.15, 0.35, len(TRUE))
        ends = TRUE / (0.5 if self.centred else place)
        return skerry.Problem(
            states=dict(zip(STATES, STARTS["e1"], strict=True)),
            fluxes={f"v{i}": {"reaction": r, "rate": FLUXES[r]} for i, r in enumerate(FLUXES, 1)},
            parameters={
                name: {"bounds": sorted([0.0, float(end)])}
                for (name, *_), end in zip(PARAMETERS, ends, strict=True)
            },
            data={
                "observable": np.repeat(STATES, len(TIMES)).tolist(),
                "time": np.tile(TIMES, len(STATES)),
                "value": exact * rng.normal(1, NOISE * self.noisy, exact.shape),
                "sd": NOISE * exact,
            },
        )


@dataclass(frozen=True)
class Run:
    error: float  # relative to the truth, the mean over parameters
    cost: float
    solved: bool
    evaluations: int
    seconds: float


def measure(case: Case, search: Callable[[skerry.Problem], tuple[Floats, int]]) -> Run:
    """Exact data are solved with every parameter within 1e-4, and noisy at the truth's cost."""
    problem, began = case.problem(), time.process_time()
    x, evaluations = search(problem)
    seconds, errors = time.process_time() - began, np.abs(x / TRUE - 1)
    cost, true_cost = problem.costs([x, TRUE])
    solved = cost <= true_cost if case.noisy else errors.max() <= 1e-4
    return Run(errors.mean(), cost, solved, evaluations, seconds)


def fit(case: Case, settings: dict[str, Any]) -> Run:
    def search(problem: skerry.Problem) -> tuple[Floats, int]:
        result = skerry.fit(problem, seed=case.seed, workers=0, settings=settings)
        return result.x, result.evaluations

    return measure(case, search)


@cache
def preset(case: Case, generations: int, interval: int) -> Run:
    changes = {"climb": {"interval": interval}, "stop": {"max_generations": generations}}
    return fit(case, {"preset": "mga-paper", **changes})


def rival(name: str, case: Case, evaluations: int) -> Run:
    def search(problem: skerry.Problem) -> tuple[Floats, int]:
        batches = []

        def costs(unit: Floats) -> Floats:
            batches.append(len(unit))
            return problem.costs(problem.box.from_unit(unit))

        rng = np.random.default_rng([case.seed, 1])  # not the stream that made the data
        algorithm, population, _ = RIVALS[name]
        best = algorithm(costs, len(TRUE), evaluations, population, rng)
        return problem.box.from_unit(best), sum(batches)

    return measure(case, search)


def cases(noisy: bool, centred: bool, repeats: int) -> list[Case]:
    return [Case(noisy, centred, seed) for seed in range(1, repeats + 1)]


def summary(runs: Sequence[Run]) -> list[object]:
    """The cells under MEASURED."""
    errors = 100 * np.array([run.error for run in runs])
    return [
        len(runs),
        f"{figure(errors.mean(), 2)}%",
        f"{figure(errors.min(), 2)} to {figure(errors.max(), 2)}%",
        figure(np.median([run.cost for run in runs])),
        sum(run.solved for run in runs),
        figure(np.median([run.evaluations for run in runs])),
        f"{np.median([run.seconds for run in runs]):.1f}",
    ]


def paper_rows(noisy: bool, repeats: int, generations: int) -> Iterator[list[object]]:
    centred = cases(noisy, True, repeats)
    own = [preset(case, generations, INTERVAL) for case in centred]
    for name, (*_, published) in RIVALS.items():
        runs = [rival(name, case, run.evaluations) for case, run in zip(centred, own, strict=True)]
        yield [name, "Paper's", published[noisy], *summary(runs)]
    yield ["`mga-paper`", "Paper's", PUBLISHED["MGA"][noisy], *summary(own)]
    own = [preset(case, generations, INTERVAL) for case in cases(noisy, False, repeats)]
    yield ["`mga-paper`", "Off-centre", "", *summary(own)]


def default_rows(noisy: bool, repeats: int, more: int) -> Iterator[list[object]]:
    """First on the preset's own cases, then on more of them."""
    runs = [fit(case, {}) for case in cases(noisy, False, max(repeats, more))]
    for size in sorted({repeats, len(runs)}):
        yield ["Default", "Off-centre", "", *summary(runs[:size])]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = options(__doc__, generations=2000)
    parser.add_argument("--repeats", type=count, default=4, help="the paper made 50 (%(default)s)")
    parser.add_argument(
        "--default-repeats", type=count, default=10, help="of skerry's default (%(default)s)"
    )
    asked = parser.parse_args(arguments)

    def searches(noisy: bool) -> Iterator[list[object]]:
        if not asked.only_default:
            yield from paper_rows(noisy, asked.repeats, asked.generations)
        yield from default_rows(noisy, asked.repeats, asked.default_repeats)

    def intervals() -> Iterator[list[object]]:
        for every in () if asked.only_default else (5, 10, 20):
            runs = [preset(c, asked.generations, every) for c in cases(False, True, asked.repeats)]
            yield ["`mga-paper`", "Paper's", every, *summary(runs)]
        for every in (5, 10, 20):
            settings = {"climb": {"interval": every}}
            runs = [fit(case, settings) for case in cases(False, False, asked.repeats)]
            yield ["Default", "Off-centre", every, *summary(runs)]

    with threadpool_limits(1):
        fit(Case(False, False, 0), {"stop": {"max_epochs": 1}})  # no row should pay for imports
        for noisy, title in enumerate(["Without noise", "With noise"]):
            show(title, ["Search", "Bounds", "Paper's error", *MEASURED], searches(bool(noisy)))
        show("How often to climb", ["Search", "Bounds", "Interval", *MEASURED], intervals())


if __name__ == "__main__":
    main()
