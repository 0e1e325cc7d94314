"""EADRM as published: Beam and Motsinger-Reif 2011, section 2.2, with configuration 6.

Hill and exponential individuals compete in one population, by R², with mutation alone. Where the
paper's arithmetic would overflow, an individual is unfit. Only the user's own bounds apply.
"""

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.formulas import PARAMETERS, Model, predict
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import Means

INITIAL_POPULATION, POPULATION, TOURNAMENT_SIZE = 10_000, 1_000, 300
TOURNAMENTS, GENERATIONS = 20, 100  # from Table 1, since configuration 6 gives neither
FIRST_MUTATION, MUTATION = 1.0, 0.1
FIRST_EXPONENT = 2.5

_GENES = ("emin", "emax", "ec50", "slope", "beta", "rate")  # an individual uses 4 or 2 of them
_CELLS = 2**20  # predictions held at once


def paper_estimates(means: Means, options: CurveOptions, seed: int) -> Estimates:
    """Evolve each curve in turn, from the same random stream. Constant responses stay flat."""
    estimates = Estimates.flat(means, options)
    for curve in np.flatnonzero(means.highest > means.lowest):
        model, genes = _Evolution(means, curve, options, np.random.default_rng(seed)).run()
        if model == "hill" and genes["emin"] > genes["emax"]:  # the same curve, as we name it
            genes |= {"emin": genes["emax"], "emax": genes["emin"], "slope": -genes["slope"]}
        estimates.assign(model, np.array([curve]), {x: genes[x] for x in PARAMETERS[model]})
    return estimates


class _Evolution:
    def __init__(
        self, means: Means, curve: np.intp, options: CurveOptions, rng: np.random.Generator
    ) -> None:
        self.means, self.curve, self.options, self.rng = means, curve, options, rng
        self.doses = slice(means.doses.first[curve], means.doses.last[curve] + 1)

    def run(self) -> tuple[Model, dict[str, Floats]]:
        """Return the fittest individual that was ever born."""
        rng, models = self.rng, self.options.candidates
        family, genes = np.arange(INITIAL_POPULATION) % len(models), self._founders()
        fitness = self._fitness(family, genes)
        for _ in range(GENERATIONS):
            if fitness.max() >= 1:
                break
            entrants = rng.integers(len(genes), size=(TOURNAMENTS, TOURNAMENT_SIZE))
            entrants[0, 0] = fitness.argmax()  # the paper is silent; the best is never lost
            winners = entrants[np.arange(TOURNAMENTS), fitness[entrants].argmax(axis=1)]
            parents = np.tile(winners, POPULATION // TOURNAMENTS)
            steps = rng.uniform(-MUTATION, MUTATION, (POPULATION, len(_GENES)))
            steps *= rng.random(steps.shape) < 0.5
            steps[:TOURNAMENTS] = 0  # the winners live on
            family, genes = family[parents], self._bounded(genes[parents] * (1 + steps))
            fitness = self._fitness(family, genes)
        best = fitness.argmax()
        return models[family[best]], dict(zip(_GENES, genes[best, :, None], strict=True))

    def _founders(self) -> Floats:
        means, curve, size = self.means, self.curve, (INITIAL_POPULATION, len(_GENES))
        middle = np.sqrt(means.min_dose[curve]) * np.sqrt(means.max_dose[curve])
        start = means.lowest[curve], means.highest[curve], middle, FIRST_EXPONENT, 1, FIRST_EXPONENT
        genes = np.array(start) * (1 + self.rng.uniform(-FIRST_MUTATION, FIRST_MUTATION, size))
        # The sign rule: an exponent's sign is drawn once, and percentages never change it.
        genes[:, 3::2] *= self.rng.choice([-1.0, 1.0], (INITIAL_POPULATION, 2))
        return self._bounded(genes)

    def _bounded(self, genes: Floats) -> Floats:
        for name in self.options.constrained:
            low, high = self.options.limits(name)
            gene = genes[:, _GENES.index("slope" if name == "steepness" else name)]
            if name == "steepness":
                gene[:] = np.copysign(np.clip(np.abs(gene), low, high), gene)
            else:
                gene[:] = np.clip(gene, low, high)
        return genes

    def _fitness(self, family: Ints, genes: Floats) -> Floats:
        """Return each individual's R²."""
        means, curve, cost = self.means, self.curve, np.empty(len(genes))
        dose, y, w = (values[self.doses] for values in (means.dose, means.y, means.w))
        for number, model in enumerate(self.options.candidates):
            members = np.flatnonzero(family == number)
            for part in np.array_split(members, 1 + len(members) * len(dose) // _CELLS):
                fitted = predict(
                    model, dict(zip(_GENES, genes[part].T[..., None], strict=True)), dose
                )
                cost[part] = (
                    w * ((fitted - means.centre[curve]) / means.span[curve] - y) ** 2
                ).sum(1)
        if self.options.constrained:  # naming such a curve would swap the user's bounds
            hill = np.array(self.options.candidates)[family] == "hill"
            cost[hill & (genes[:, 0] > genes[:, 1])] = np.inf
        fitness: Floats = 1 - (cost + means.scatter[curve]) / means.total[curve]
        return np.where(np.isnan(fitness), -np.inf, fitness)
