"""The EADRM paper's simulation studies: its sections 3.1 to 3.5."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.papers import hill
from benchmarks.papers.hill import DOSES, NAMES, SIZES
from benchmarks.papers.tables import count, figure, options, show
from skerry.models.core.arrays import Floats
from skerry.models.curves.batch import Curves
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.options import CurveOptions

Rows = Iterator[Sequence[object]]

GOOD = 0.999  # an R²; the lowest of the paper's own in its Table 7 is 0.9991
TABLE_1 = (5000, 200, 10)  # in the order of SIZES
SWEEPS = ((200, 1000, 20_000), (40, 1000, 5000), (2, 50, 200))  # ours; the paper only plots them
CONFIGURATIONS = (  # Table 2
    *[(5000, 200, 25), (20_000, 200, 25), (5000, 1000, 25)],
    *[(5000, 200, 100), (20_000, 5000, 500), (10_000, 1000, 300)],
)
# Tables 3 to 5, for each configuration: the parameters' means and sds, 1 - R², and seconds.
TABLES_3_TO_5 = (
    ("998.7 ± 2.6", "2.347 ± 1.6", "0.01 ± 6e-05", "1.905 ± 0.86", "2.2e-04", "23"),
    ("999.1 ± 2.1", "2.277 ± 1.5", "0.01002 ± 5.4e-05", "1.893 ± 1.1", "1.4e-04", "56"),
    ("999.5 ± 1.8", "1.885 ± 1.1", "0.01002 ± 9.8e-05", "1.511 ± 0.034", "2.4e-05", "469"),
    ("998.7 ± 3", "2.341 ± 1.2", "0.01001 ± 4.2e-05", "2.089 ± 1.2", "2.3e-04", "136"),
    ("999.6 ± 0.4", "2.075 ± 1.1", "0.01001 ± 2.7e-05", "1.513 ± 0.013", "3.0e-06", "2,582"),
    ("999.4 ± 0.86", "2.453 ± 1.2", "0.01001 ± 2.4e-05", "1.621 ± 0.044", "7.5e-05", "1,011"),
)
# Table 7: the R² from each first EC50, then the EC50 and slope from a first EC50 of 1.
TABLE_7 = {
    "EADRM": "0.9999 0.9999 0.9999 0.9999 0.9999 0.9991 0.9998 0.9999 1.031 2.02",
    "NL2SOL": "fails 0.8356 0.8356 fails 0.9999 fails fails 0.2182 1.029 1.96",
    "Gauss-Newton": "fails fails fails 0.9999 0.9999 fails fails fails 1.029 1.96",
}
TABLE_8 = ["1.589 ± 0.11", "2.85 ± 0.19"]
TABLE_9 = ["982.1 ± 86", "1.006 ± 0.64", "0.108 ± 0.0026", "2.466 ± 1.0"]


@dataclass(frozen=True)
class Studies:
    """Each method yields a table's rows. Repeat i has the same data and seed in every row."""

    repeats: int
    generations: int
    only_default: bool

    def sweeps(self) -> Rows:
        data = [hill.response(_random_curve(rng)) for rng in self._streams()]
        grid = [
            (*TABLE_1[:place], size, *TABLE_1[place + 1 :])
            for place, sweep in enumerate(SWEEPS)
            for size in sweep
        ]
        for sizes in () if self.only_default else (TABLE_1, *grid):
            runs, seconds = _timed(partial(self._evolve, sizes), data)
            r2 = np.array([history for _, history in runs])
            reached = np.where(r2[:, -1] >= GOOD, (r2 < GOOD).sum(axis=1), np.inf)
            cells = [f"{np.median(reached):g}".replace("inf", "never"), *_fitness(r2[:, -1])]
            yield ["`eadrm-paper`", *map(figure, sizes), *cells, seconds]
        fits, seconds = _screen(DOSES, data, models="hill")
        yield ["Default", "", "", "", "", *_fitness(fits["r2"]), seconds]

    def configurations(self) -> Rows:
        true = np.array([1000, 1, 0.01, 1.75])
        data = [y := hill.response(true)] * self.repeats
        yield ["Truth", *(f"{value:g}" for value in true), "", ""]
        for number, sizes in enumerate(() if self.only_default else CONFIGURATIONS, 1):
            yield [f"{number}: paper", *TABLES_3_TO_5[number - 1]]
            runs, seconds = _timed(partial(self._evolve, sizes), data)
            curves = np.array([curve for curve, _ in runs])
            misfit = f"{1 - hill.r_squared(curves, y).mean():.1e}"
            yield [f"{number}: `eadrm-paper`", *map(_spread, curves.T), misfit, seconds]
        for name, preset in self._presets():
            fits, seconds = _screen(DOSES, data, models="hill", preset=preset)
            misfit = f"{1 - fits['r2'].mean():.1e}"
            yield [name, *(_spread(fits[x]) for x in NAMES), misfit, seconds]

    def initial_values(self) -> Rows:
        data = self._noisy(hill.response(np.array([2256, 1.064, 1.021, 2.5165])), 0.01)

        def evolve(y: Floats, first: Floats, seed: int) -> Floats:
            return hill.evolve(y, first, {}, self.generations, seed)[0]

        searches: dict[str, Callable[[Floats, Floats, int], Floats]] = {
            "`eadrm-paper`": evolve,
            "SciPy `lm`": lambda y, first, _: hill.descend(y, first, "lm"),
            "SciPy `trf`": lambda y, first, _: hill.descend(y, first, "trf"),
        }
        if not self.only_default:
            yield from ([f"Paper: {name}", *row.split()] for name, row in TABLE_7.items())
            for name, search in searches.items():
                found = {
                    ec50: [search(y, hill.start(y, ec50), i) for i, y in enumerate(data, 1)]
                    for ec50 in DOSES
                }
                cells = [_good(list(map(hill.r_squared, each, data))) for each in found.values()]
                yield [name, *cells, *(figure(x, 4) for x in np.median(found[1], axis=0)[2:])]
        fits, _ = _screen(DOSES, data, models="hill")
        ends = [figure(np.median(fits[x]), 4) for x in ("ec50", "slope")]
        yield ["Default, which takes no start", *[_good(fits["r2"])] * len(DOSES), *ends]

    def exponentials(self) -> Rows:
        doses = np.linspace(0, 1, 11)
        data = self._noisy(1.5 * np.exp(2.75 * doses), 0.05)
        yield from (["Truth", 1.5, 2.75, ""], ["Paper", *TABLE_8, ""])
        for name, preset in self._presets():
            fits, _ = _screen(doses, data, models="exponential", preset=preset)
            free, _ = _screen(doses, data, preset=preset)
            yield [name, _spread(fits["beta"]), _spread(fits["rate"]), _chosen(free)]

    def model_free(self) -> Rows:
        true = np.array([1000, 1, 0.01, 2.75])
        data = self._noisy(hill.response(true), 0.1)
        yield from (["Truth", *(f"{x:g}" for x in true), ""], ["Paper", *TABLE_9, "`hill`"])
        rows = {name: {"preset": preset} for name, preset in self._presets()}
        for name, asked in (rows | {"Default, `--models hill`": {"models": "hill"}}).items():
            fits, _ = _screen(DOSES, data, **asked)
            yield [name, *(_spread(fits[x]) for x in NAMES), _chosen(fits)]

    def _presets(self) -> list[tuple[str, str]]:
        return [("`--preset paper`", "paper"), ("Default", "default")][self.only_default :]

    def _streams(self) -> list[np.random.Generator]:
        return [np.random.default_rng([repeat, 1]) for repeat in range(self.repeats)]

    def _noisy(self, y: Floats, share: float) -> list[Floats]:
        return [y * (1 + rng.uniform(-share, share, y.shape)) for rng in self._streams()]

    def _evolve(self, sizes: Sequence[int], y: Floats, seed: int) -> tuple[Floats, Floats]:
        named = dict(zip(SIZES, sizes, strict=True))
        return hill.evolve(y, hill.start(y), named, self.generations, seed)


def _random_curve(rng: np.random.Generator) -> Floats:
    """Section 2.3 gives the range of the EC50 and the slope. Those of the plateaus are ours."""
    ec50 = np.exp(rng.uniform(*np.log(DOSES[[0, -1]])))
    return np.array([rng.uniform(100, 2500), rng.uniform(0.5, 10), ec50, rng.uniform(0.1, 8)])


def _timed(fit: Callable[[Floats, int], Any], data: Sequence[Floats]) -> tuple[list[Any], str]:
    """Fit each data set with a seed of its own. Return the fits, and the CPU seconds of one."""
    began = time.process_time()
    fits = [fit(y, seed) for seed, y in enumerate(data, 1)]
    return fits, figure((time.process_time() - began) / len(data), 2)


def _screen(doses: Floats, data: Sequence[Floats], **asked: Any) -> tuple[dict[str, Any], str]:
    """Fit as `skerry screen` does. Return its columns, and the CPU seconds of one curve alone."""

    def fit(y: Floats, seed: int) -> dict[str, Any]:
        curve = Curves(np.array([0, len(y)]), doses, y)
        return fit_curves(curve, CurveOptions(**asked), seed).columns

    fit(data[0], 0)  # loads the kernels
    fits, seconds = _timed(fit, data)
    return {name: np.concatenate([each[name] for each in fits]) for name in fits[0]}, seconds


def _fitness(r2: Floats) -> list[object]:
    return [np.sum(r2 >= GOOD), f"{1 - np.median(r2):.0e}"]


def _good(r2: Sequence[Any]) -> str:
    return f"{np.median(r2):.4f} ({np.sum(np.array(r2) >= GOOD)})"


def _spread(values: Floats) -> str:
    return f"{figure(values.mean(), 4)} ± {figure(values.std(ddof=len(values) > 1), 2)}"


def _chosen(fits: dict[str, Any]) -> str:
    return ", ".join(f"`{model}` {n}" for model, n in Counter(fits["model"]).most_common())


def main(arguments: Sequence[str] | None = None) -> None:
    parser = options(__doc__, generations=100)
    parser.add_argument(
        "--repeats", type=count, default=15, help="the paper made 15 or 50 (%(default)s)"
    )
    studies = Studies(**vars(parser.parse_args(arguments)))
    curve, sizes = ["Emax", "Emin", "EC50", "Slope"], ["Initial", "Equilibrium", "Tournament"]
    with threadpool_limits(1):
        outcome = ["Generations", "Good fits", "1 - R²", "CPU s"]
        show("Population and tournament sizes", ["Search", *sizes, *outcome], studies.sweeps())
        show(
            "Six configurations", ["Search", *curve, "1 - R²", "Time, s"], studies.configurations()
        )
        starts = ["First EC50", *(f"{dose:g}" for dose in DOSES), *curve[2:]]
        show("Initial values", starts, studies.initial_values())
        show("Exponential fits", ["Search", "β", "λ", "Model chosen"], studies.exponentials())
        show("Model-free fits", ["Search", *curve, "Model chosen"], studies.model_free())


if __name__ == "__main__":
    main()
