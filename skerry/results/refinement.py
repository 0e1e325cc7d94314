"""The last steps of a fit, which change its objective: to the noise that the residuals show, and
to a simulation that is exact enough.

They are a function of where the search stopped, and nothing of them goes back into the search. So a
run that is extended or killed ends with the same bits as an unbroken one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skerry.cluster.search.outcome import UNFINISHED, Outcome
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.local.polish import Polisher
from skerry.models.core.arrays import Floats
from skerry.models.problem import Problem
from skerry.models.study.unstated_noise import unstated, with_sd
from skerry.results.reweighting import reweighted
from skerry.results.tightening import Tightenings
from skerry.runs.record import Record

_LEAST_WORK = 2.0
_HURRIED_SHARE = 0.05  # of an island's work, which a run that is out of time may add
_ROUNDS, _FULL_ROUNDS = 30, 8  # of reweighting; later ones go half the way, lest they cycle
_SETTLED = 1e-5  # the relative change in every weight, for each parameter
_RIVALS = 4  # other minima, that the new weights may favour
_HOPE = 4.0  # times the best sum of squares, beyond which a minimum is no rival


@dataclass(frozen=True, eq=False)
class Fit:
    """Parameters, and the form of the problem under which they are scored."""

    problem: Problem
    x: Floats
    score: float  # the cost, with the price of a sparse fit's orders
    is_reweighted: bool = False


class Refinement:
    def __init__(
        self,
        levels: Tightenings,
        settings: SearchSettings,
        outcome: Outcome,
        notify: Callable[[str], None],
        interrupted: Callable[[], bool],
    ) -> None:
        self._levels, self._settings, self._outcome = levels, settings, outcome
        self._notify = notify
        self._searched = levels.problem(outcome.tightening)
        self._is_hurried = outcome.stop_reason in UNFINISHED or "max_seconds" in outcome.stop_reason
        share = _HURRIED_SHARE * (outcome.stop_reason not in UNFINISHED) if self._is_hurried else 1
        # One step of a model that is too large for its Jacobian to be stored takes longer.
        least = _LEAST_WORK * (self._searched.layout.stored or not self._is_hurried)
        allowance = max(least, share * outcome.work / outcome.islands)
        self._polisher = Polisher(settings.sparsity, allowance, interrupted)

    def best(self, earlier: Record | None) -> Fit:
        """Return the search's fit, or the run's `earlier` result if that is better.

        A run that has finished gives way only to one that is better by enough to matter, so that
        its bits do not depend on where it was stopped before.
        """
        fit = self._refined()
        if earlier is None or tuple(earlier.parameters) != fit.problem.box.names:
            return fit
        kept = self._fit(earlier.as_fitted(self._levels.problem(0)), earlier.x)
        margin = 0.0 if self._is_hurried else CostTolerances.of(fit.problem).margin(kept.score)
        while kept.score + margin < fit.score:
            if kept.problem.is_confirmed(kept.x) or not (tighter := kept.problem.tightened()):
                return replace(kept, is_reweighted=earlier.weighting is not None)
            kept = self._fit(tighter, kept.x)
        return fit

    def _refined(self) -> Fit:
        outcome, problem = self._outcome, self._searched
        if outcome.cost == np.inf:
            return Fit(problem, problem.box.nominal(), np.inf)
        plain = self._fit(problem, problem.completed(outcome.x))
        start = plain.x if outcome.landmark is None else problem.completed(outcome.landmark)
        while True:
            fit = self._under_own_noise(plain, start)
            if self._levels.is_confirmed(fit.problem, fit.x):
                return fit
            if not (tighter := plain.problem.tightened()):
                self._notify(
                    "Even the tightest simulation does not settle this cost, so the model may be "
                    "chaotic at these parameters. Do not rely on them."
                )
                return fit
            tried = (self._fit(tighter, x) for x in (fit.x, *self._rivals()))
            plain = min(tried, key=lambda each: each.score)
            if self._settings.climb.method == "lm":
                plain = self._fit(tighter, self._polisher.polish(tighter, plain.x))
            start = plain.x
            self._notify(self._tightened_note(plain))

    def _tightened_note(self, fit: Fit) -> str:
        if fit.score == np.inf:
            return "The best fits fail when they are simulated more tightly, so none is reported."
        has_converged = "converged" in self._outcome.stop_reason
        return "A tighter simulation gave the best fit another cost, so that one is reported." + (
            "" if has_converged else " Resume the run with higher limits to search on."
        )

    def _under_own_noise(self, plain: Fit, start: Floats) -> Fit:
        """The weights that the search used stay if they explain the residuals better."""
        is_wanted = self._settings.fit_noise and unstated(plain.problem.study).any()
        if not (is_wanted and plain.score < np.inf):
            return plain
        if not (fit := self._settled(self._fit(plain.problem, start))).is_reweighted:
            return plain
        rivals = [(x, False) for x in self._rivals(start)]
        for x, prune in rivals + [(fit.x, True)] * bool(self._settings.sparsity):
            if not self._polisher.is_spent:
                rival = self._fit(fit.problem, self._polisher.polish(fit.problem, x, prune))
                if CostTolerances.of(fit.problem).beats(rival.score, fit.score):
                    fit = min(fit, self._settled(rival), key=lambda each: each.score)
        return replace(fit if fit.score < plain.score else plain, is_reweighted=True)

    def _settled(self, fit: Fit) -> Fit:
        """Fit the noise and the parameters in turn, until neither moves."""
        sparse = bool(self._settings.sparsity)
        for turn in range(_ROUNDS):
            if self._polisher.is_spent or not (problem := reweighted(fit.problem, fit.x, sparse)):
                break
            before, after = fit.problem.study.measurements.sd, problem.study.measurements.sd
            if turn and np.abs(np.log(after / before)).max() < _SETTLED * len(fit.x):
                break
            if turn >= _FULL_ROUNDS:
                problem = Problem.from_study(
                    with_sd(problem.study, before * (after / before) ** 0.5)
                )
            fit = replace(
                self._fit(problem, self._polisher.polish(problem, fit.x)), is_reweighted=True
            )
        return fit

    def _rivals(self, apart_from: Floats | None = None) -> list[Floats]:
        """Return the best minima of the search, or those with another cost than some point."""
        problem, minima = self._searched, self._outcome.minima
        if apart_from is not None:
            cost, tolerances = self._polisher.score(problem, apart_from), CostTolerances.of(problem)
            reach = (_HOPE - 1) * (tolerances.typical or cost)
            minima = tuple(
                each
                for each in minima
                if tolerances.beats(cost, each[0]) and each[0] < cost + reach
            )
        return [problem.completed(np.array(each[1:])) for each in minima[:_RIVALS]]

    def _fit(self, problem: Problem, x: Floats) -> Fit:
        return Fit(problem, x, self._polisher.score(problem, x))
