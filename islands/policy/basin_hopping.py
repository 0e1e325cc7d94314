"""Multistart Levenberg-Marquardt with basin hopping, from starts that evolution chooses.

Between two restarts an island makes *runs*. A run is a local search, and then hops from the best
local minimum for as long as they gain. `Phase` says where runs begin. When they stop gaining, the
island restarts.
"""

from dataclasses import replace

import numpy as np

from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.local.stages import Iterate, Stage, StagedLM
from skerry.islands.policy.blocks import recombined
from skerry.islands.policy.hops import hop, with_proximal_penalty
from skerry.islands.policy.restarts import RestartPolicy
from skerry.islands.policy.seeding import data_start, draw_region, scored, spread
from skerry.islands.state import Island, Phase, RestartState
from skerry.models.core.arrays import Floats

# These are choices. benchmarks.migration measures them together; none was tuned alone.
_NEAR = 0.1  # root mean square, in the part of the unit cube from which founders are drawn
_MEMORY = 24  # visited points
_PROXIMAL = 0.5  # of runs, after the first restart, begin under a proximal penalty
_SHARED = 0.5  # of cooperative runs hop from the island's best, which may be an immigrant
_BEHIND = 3  # hops in vain from a minimum that is not the best known, and as many more each restart
_DONORS = 4  # the best residents


class BasinHopping(RestartPolicy):
    """A local search holds up the generations, and pauses when the epoch's `work` is spent."""

    def __init__(self, home: Island, search: StagedLM, work: float) -> None:
        super().__init__(home, search)
        self._lm, self._tolerances = search, search.tolerances
        self._budget = home.evaluator.counts.work + work
        home.evaluator.assess = search.priced.survey
        self._balances, best = search.objective.balances, home.evaluator.best
        if self._balances and np.isfinite(best.cost[0]):
            home.evaluator.repair = self._balances.around(best.x[0])

    def begin(self, starts: Floats) -> None:
        """Many problems fall to one search from the middle of the bounds, so island 0 tries it.

        Other islands that have no starts only draw their populations, so that the first epoch is
        short. That cut the CPU time to a target to a half or less on genes5 and network-30.
        """
        home = self.home
        if home.number and not len(starts):
            self._budget = 0.0
        if home.number or len(starts) or self._balances:
            super().begin(starts)
            if home.number and not np.isnan(starts).any(axis=1).all():
                home.note(runs=1)  # island 0 may have the same start, so this confirms nothing
        else:
            home.population = middle = home.evaluator.evaluate(home.box.nominal()[None])
            home.restart = RestartState(-1, starts[:0], middle[: middle.viable])

    def welcome(self, immigrants: Population) -> None:
        self.home.note(known=min(self.home.restart.known, *immigrants.cost, np.inf))
        self._visit(immigrants.x)
        if self.home.restart.phase is Phase.COOPERATIVE:
            super().welcome(immigrants)

    def select(self, pool: Residents) -> Residents:
        """Queue starts, among the individuals that are somewhere new."""
        home, restart, settings = self.home, self.home.restart, self.home.settings.climb
        due = home.generations % settings.interval == 0 or restart.number + restart.runs == 0
        if restart.over or not (due or home.algorithm.exhausted):
            return pool
        eligible = np.isfinite(pool.cost)
        if restart.phase is Phase.COOPERATIVE:
            unit, near = home.box.to_unit(pool.x), _NEAR * spread(len(home.box), 0)
            for point in restart.visited:
                eligible &= np.mean((unit - point) ** 2, axis=1) > near**2
        else:
            eligible &= ~pool.foreign
        if eligible.any():
            rows = np.unique(home.algorithm.starts(pool[eligible], settings.count, home.rng))
            home.note(waiting=pool[eligible][rows])
        else:
            home.note(over=True)
        return pool

    def refine(self) -> bool:
        """Search from the waiting starts. The minima join the population."""
        home, before = self.home, self.home.population
        while len(home.restart.waiting) and home.evaluator.counts.work < self._budget:
            if not self._advance():
                break
        if home.restart.base is not None:
            self.found.underway = min(self.found.underway, float(home.restart.base.cost[0]))
        if (after := home.population) is not before:
            home.algorithm.learn(after[~np.isin(after.cost, before.cost)].plain())
        super().refine()
        if len(home.restart.waiting):
            return False
        if home.restart.phase is Phase.CENTRAL:
            self.restart()
            return self.refine()
        return home.evaluator.counts.work < self._budget

    def recover(self) -> None:
        self.home.note(over=True)

    def _populate(self, number: int, starts: Floats) -> Residents:
        home, evaluator, best = self.home, self.home.evaluator, self.home.evaluator.best
        evaluator.spread, evaluator.anchor = draw_region(home.box, home.number, number)
        if not len(starts):
            starts = data_start(self._lm.objective, evaluator, home.number, number, home.rng)
            seeds = scored(starts, evaluator, home.rng, patiently=False)
        else:
            seeds = scored(starts, evaluator, home.rng)
        if self._balances:  # a search can then begin at a start that fails
            evaluator.repair = self._balances.around(seeds.x[0])
        seeds = self._found(number, seeds if self._balances else seeds[: seeds.viable], best)
        home.note(waiting=seeds[:1])
        self._visit(best.x[np.isfinite(best.cost)])
        return seeds

    def _visit(self, x: Floats) -> None:
        """Mark points from which no search need begin."""
        visited = np.concatenate([self.home.restart.visited, self.home.box.to_unit(x)])
        self.home.note(visited=visited[-_MEMORY:])

    def _advance(self) -> bool:
        """Go on with the search from the first waiting start, and say whether it has ended."""
        home, tolerances = self.home, self._tolerances
        iterate = home.restart.iterate or self._first_iterate()
        start, base = home.restart.waiting[:1], home.restart.base
        record = rival = float(home.evaluator.best.cost[0])
        if base is not None:  # a hop that only finds the record again is not refined
            record, rival = record - 2 * tolerances.margin(record), base.cost[0]
        iterate = self._lm.advance(iterate, record, self._budget, rival)
        end = replace(start, cost=np.array([np.inf]))
        if not self._balances or iterate.least < np.inf:
            end = home.evaluator.score(self._lm.position(iterate.unit)[None], start)
        if iterate.stage != Stage.DONE:
            home.note(iterate=iterate)
            self.found.underway = float(end.cost[0])
            return False
        self.found.ends.append([float(end.cost[0]), *end.x[0].tolist()])
        if base is not None:
            end = self._recombined(end, base)
        elif home.restart.phase is Phase.COOPERATIVE:
            end = self._recombined(end, Residents.arriving(home.evaluator.best))
        if base is not None and tolerances.beats(end.cost[0], rival):
            end = replace(end, foreign=np.zeros(1, dtype=bool))  # so that it may travel
        if end.cost[0] < (base or start).cost[0]:
            self._join(end)
        self._conclude(Residents.join([start, end]).sorted()[:1])
        return True

    def _recombined(self, minimum: Residents, other: Residents) -> Residents:
        """Return the minimum, unless the two have a child by blocks that betters both."""
        blocks = self._lm.objective.layout.local.blocks
        pair = Residents.join([minimum, other]).sorted()
        if not blocks or pair.viable < 2:
            return minimum
        child = recombined(pair[:1], pair.x[1], blocks, self.home.evaluator, self.home.rng)
        if not self._tolerances.beats(child.cost[0], pair.cost[0]):
            return minimum
        return replace(child, foreign=np.zeros(1, dtype=bool))

    def _first_iterate(self) -> Iterate:
        """Begin a run, or its next hop."""
        home, restart, rng = self.home, self.home.restart, self.home.rng
        if restart.base is None:
            self._visit(restart.waiting.x[:1])
            iterate = self._lm.begin(restart.waiting.x[0], rng, float(restart.waiting.cost[0]))
            if self._balances and self._keeps_feasible():
                return self._lm.feasible(iterate)
            is_penalised = restart.number > 0 and rng.random() < _PROXIMAL
            return with_proximal_penalty(iterate, home.box, rng) if is_penalised else iterate
        cost, shares = float(restart.base.cost[0]), restart.phase is Phase.COOPERATIVE
        others = home.population[: min(_DONORS, home.population.viable) if shares else 0]
        donors = others.x[np.abs(others.cost - cost) > self._tolerances.margin(cost)]
        start, iterate = hop(restart.base, donors, self._lm, rng)
        home.note(waiting=Residents.join([start, restart.waiting[1:]]))
        return iterate

    def _keeps_feasible(self) -> bool:
        """With few states measured, the simultaneous method may put strains on branches that they
        do not reach. So every other run does without it, if it can."""
        home, restart = self.home, self.home.restart
        assert self._balances
        turn = (home.number + restart.number + restart.runs) % 2 == 0
        return turn and self._balances.mostly_hidden and restart.waiting.cost[0] < np.inf

    def _join(self, minimum: Residents) -> None:
        """A hop's minimum takes the place of the one that it betters, and any other the last."""
        population, base = self.home.population, self.home.restart.base
        same = np.flatnonzero(population.cost == base.cost[0]) if base else np.zeros(0, np.int64)
        stays = np.arange(len(population)) != (same[0] if len(same) else len(population) - 1)
        self.home.population = Residents.join([minimum, population[stays]]).sorted()

    def _conclude(self, minimum: Residents) -> None:
        """Go on hopping after this search, or end the run."""
        home, tolerances, base, misses = self.home, self._tolerances, self.home.restart.base, 0
        if base is None:
            base = self._first_base(minimum)
        else:
            gained = tolerances.beats(minimum.cost[0], base.cost[0])
            misses = 0 if gained else home.restart.misses + 1
            base = minimum if minimum.cost[0] < base.cost[0] else base
        restart, cost = home.restart, float(base.cost[0])
        confirms = not restart.runs and abs(cost - restart.known) <= tolerances.margin(cost)
        settled = confirms or tolerances.is_perfect(cost) or not np.isfinite(cost)
        is_behind = tolerances.beats(home.evaluator.best.cost[0], cost)
        if not restart.rugged or settled or misses >= home.settings.climb.hops:
            self.found.runs.append((cost, restart.phase is not Phase.COOPERATIVE))
            self._end_run(base)
        elif is_behind and misses >= _BEHIND * (1 + max(restart.number, 0)):
            self._end_run(base)  # cut short, and so no evidence that the search has converged
        else:
            home.note(iterate=None, base=base, misses=misses)

    def _first_base(self, minimum: Residents) -> Residents:
        home, restart = self.home, self.home.restart
        beats, cost = self._tolerances.beats, float(minimum.cost[0])
        if restart.phase is not Phase.COOPERATIVE:
            self.found.first_minima.append(cost)
            # Before the first restart, what other islands have sent may be no minimum yet.
            is_lower = restart.number > 0 and beats(cost, restart.known)
            home.note(rugged=beats(restart.known, cost) or is_lower)
        elif beats(home.evaluator.best.cost[0], cost) and home.rng.random() < _SHARED:
            return Residents.arriving(home.evaluator.best)
        return minimum

    def _end_run(self, minimum: Residents) -> None:
        restart, cost = self.home.restart, float(minimum.cost[0])
        independent = restart.phase is not Phase.COOPERATIVE
        gained = independent or self._tolerances.beats(cost, min(restart.record, restart.known))
        fruitless = 0 if gained else restart.fruitless + 1
        self.home.note(
            waiting=restart.waiting[1:],
            iterate=None,
            base=None,
            misses=0,
            runs=restart.runs + 1,
            record=min(restart.record, cost),
            fruitless=fruitless,
            over=fruitless >= self.home.settings.climb.patience and len(restart.waiting) == 1,
        )
        self._visit(minimum.x)
