"""Makes a result of a search that has stopped, or of a checkpoint."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skerry.cluster.blas import one_thread
from skerry.cluster.outcome import Outcome
from skerry.models.problem import Problem
from skerry.record import Record
from skerry.refinement import Refinement
from skerry.result import Result
from skerry.run_folder import Recipe
from skerry.tightening import Tightenings

_SLIGHT = 0.01  # of the noise's variance: the cost of moving by a tenth of a standard error


def conclude(
    levels: Tightenings,
    recipe: Recipe,
    outcome: Outcome,
    earlier: Record | None,
    notify: Callable[[str], None] = lambda text: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> Result:
    """`earlier` is the result of the run's last stop, which this one is to be no worse than."""
    with one_thread():
        fit = Refinement(levels, recipe.search, outcome, notify, interrupted).best(earlier)
        reason = "interrupted" if interrupted() else outcome.stop_reason
        ended = replace(outcome, x=fit.x, cost=fit.score, stop_reason=reason)
        result = Result.of(fit.problem, ended, recipe.seed, fit.is_reweighted)
        if recipe.search.sparsity:  # an order that was pruned wants no wider bounds
            pruned = np.array(fit.problem.box.names)[fit.problem.kinetic_orders & (fit.x == 0)]
            kept = {name: side for name, side in result.on_bound.items() if name not in pruned}
            result = result.model_copy(update={"on_bound": kept})
        if earlier and earlier.identity != result.identity:
            is_same = _is_same_fit(levels.problem(0), earlier, result)
            result = result.model_copy(update={"same_as": earlier.identity if is_same else None})
        candidates = [levels.problem(outcome.tightening).completed(x) for x in outcome.candidates()]
        return result.appraised(fit.problem, recipe.search, candidates)


def _is_same_fit(problem: Problem, earlier: Record, later: Record) -> bool:
    """Ask whether the cost is level from one to the other, so that one analysis holds for both."""
    if not later.parameters or earlier.parameters.keys() != later.parameters.keys():
        return False
    problem, box = earlier.as_fitted(problem), problem.box
    middle = box.from_unit((box.to_unit(earlier.x) + box.to_unit(later.x)) / 2)
    costs = [earlier.cost, later.cost, *problem.costs([middle, later.x])]
    variance = 0.5 if problem.is_likelihood else later.cost / later.measurements
    return bool(max(costs) - min(costs) <= _SLIGHT * variance + problem.exact_cost)
