"""Effective samples a CPU second on Boehm, beside pyPESTO's samplers on libRoadRunner.

Both start from skerry's fit, in one process, with the same likelihood and the same prior. skerry
runs for its default draws, and for about as long as pyPESTO. Its time includes the look for optima
and the warm-up. pyPESTO's includes a burn-in of a fifth, and leaves out the import of the problem.
ArviZ measures both: the least bulk effective size over the nine parameters.

It needs `pip install pypesto libroadrunner arviz`.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.petab_problems import published
from skerry.models.core.arrays import Floats
from skerry.runs.posterior import USUAL_DRAWS

BOEHM = "Boehm_JProteomeRes2014"


def ours(result: skerry.Result, draws: int, seed: int) -> tuple[Floats, float]:
    """Return (chains, draws, parameters) in decimal logarithms, and the CPU seconds."""
    began = time.process_time()
    found = skerry.sample(result.problem, result, draws=draws, seed=seed, workers=0)
    seconds = time.process_time() - began
    logs = np.log10([found[name].to_numpy() for name in result.parameters]).T
    return logs.reshape(found.chains, -1, len(result.x)), seconds


class _Forgiving:
    """Gives a simulation that fails an infinite cost. pyPESTO's own would end the sampling."""

    def __init__(self, calculator: Callable[..., dict[str, float]]) -> None:
        self._calculator = calculator

    def __call__(self, *arguments: object, **keywords: object) -> dict[str, float]:
        try:
            return self._calculator(*arguments, **keywords)
        except RuntimeError:
            return {"fval": np.inf}


def theirs(
    path: str, result: skerry.Result, sampler: str, steps: int, seed: int
) -> tuple[Floats, float]:
    import pypesto.petab
    import pypesto.sample as mcmc

    importer = pypesto.petab.PetabImporter.from_yaml(path, simulator_type="roadrunner")
    problem = importer.create_problem()
    start = np.log10([result.parameters[problem.x_names[i]] for i in problem.x_free_indices])
    if abs((cost := problem.objective(start)) - result.cost) > 0.01:
        raise SystemExit(f"pyPESTO's cost at the fit is {cost}, and skerry's {result.cost}.")
    problem.objective.calculator = _Forgiving(problem.objective.calculator)
    quiet = {"show_progress": False}
    chosen = mcmc.AdaptiveMetropolisSampler(quiet)
    if sampler == "parallel tempering":
        chosen = mcmc.AdaptiveParallelTemperingSampler(chosen, n_chains=3, options=quiet)
        steps //= 3
    np.random.seed(seed)  # noqa: NPY002  (pyPESTO draws from the global stream)
    began = time.process_time()
    trace = mcmc.sample(problem, steps, chosen, x0=start).sample_result.trace_x
    return trace[:1, steps // 5 :], time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=200_000, help="of pyPESTO, over all chains")
    parser.add_argument("--draws", type=int, default=80_000, help="of skerry's long run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    import arviz

    path = str(published(BOEHM).path)
    result = skerry.fit(path, seed=1, workers=0)
    print("Sampler | seed | CPU s | least ESS | ESS a CPU second | medians (log10)")
    for seed in range(1, options.seeds + 1):
        runs = {
            f"skerry, {draws} draws": partial(ours, result, draws)
            for draws in (USUAL_DRAWS, options.draws)
        } | {
            name: partial(theirs, path, result, name, options.steps)
            for name in ("adaptive Metropolis", "parallel tempering")
        }
        for name, run in runs.items():
            with threadpool_limits(1):
                draws, seconds = run(seed)
            size = min(arviz.ess(draws[:, :, j]) for j in range(draws.shape[2]))
            medians = " ".join(f"{each:.2f}" for each in np.median(draws, axis=(0, 1)))
            row = (name, seed, f"{seconds:.1f}", f"{size:.0f}", f"{size / seconds:.2f}", medians)
            print(*row, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
