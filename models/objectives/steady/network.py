"""What a search is offered for a large model whose data are mostly steady states."""

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.objectives.misfit import Misfit
from skerry.models.objectives.steady.balances import QUICK, SteadyBalances
from skerry.models.objectives.steady.reference import Kinetics, ReferenceState
from skerry.models.objectives.steady.strains import Strains
from skerry.models.objectives.steady.usual import UsualStates

_TRIES = 4


class SteadyNetwork:
    def __init__(self, misfit: Misfit, rows: Ints) -> None:
        self._misfit, self._strains = misfit, Strains(misfit, rows)
        self._reference = ReferenceState(self._strains)
        orders = np.isin(np.arange(len(misfit.study.box)), self._reference.orders[0])
        self.balances = SteadyBalances(self._strains, orders)

    def usual_states(self) -> Misfit:
        return UsualStates(self._strains)

    def estimate(self, guess: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
        """Try a few kinds of kinetics, until most strains can be simulated.

        With few states measured all must be, as a search then does best by keeping them so.
        """
        best, fewest, work = guess, np.inf, 0.0
        for _ in range(_TRIES):
            x, spent = self._reference.estimate(guess, Kinetics.drawn(rng))
            slots = self._misfit.simulation.timetable.slots(x[None])[0]
            ends, tested = self._misfit.solver.ends(slots, self._strains.experiments, QUICK)
            work, failed = work + spent + tested, float(np.isnan(ends).mean())
            if failed < fewest:
                best, fewest = x, failed
            if fewest <= (0 if self.balances.mostly_hidden else 0.5):
                break
        return best, work
