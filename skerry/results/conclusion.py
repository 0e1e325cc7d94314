"""Makes a result of a search that has stopped, or of a checkpoint."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skerry.cluster.search.outcome import Outcome
from skerry.cluster.workers.blas import one_thread
from skerry.results.full_record import FullRecord
from skerry.results.refinement import Refinement
from skerry.results.tightening import Tightenings
from skerry.runs.record import Record
from skerry.runs.run_folder import Recipe


def conclude(
    levels: Tightenings,
    recipe: Recipe,
    outcome: Outcome,
    earlier: Record | None,
    notify: Callable[[str], None] = lambda text: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> FullRecord:
    """`earlier` is the result of the run's last stop, which this one is to be no worse than."""
    with one_thread():
        fit = Refinement(levels, recipe.search, outcome, notify, interrupted).best(earlier)
        reason = "interrupted" if interrupted() else outcome.stop_reason
        ended = replace(outcome, x=fit.x, cost=fit.score, stop_reason=reason)
        result = FullRecord.of(fit.problem, ended, recipe.seed, fit.is_reweighted)
        if recipe.search.sparsity:  # an order that was pruned wants no wider bounds
            pruned = np.array(fit.problem.box.names)[fit.problem.kinetic_orders & (fit.x == 0)]
            kept = {name: side for name, side in result.on_bound.items() if name not in pruned}
            result = result.model_copy(update={"on_bound": kept})
        candidates = [levels.problem(outcome.tightening).completed(x) for x in outcome.candidates()]
        return result.appraised(fit.problem, recipe.search, candidates)
