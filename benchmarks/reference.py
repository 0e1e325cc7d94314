"""The reference problems, found through SKERRY_REFERENCE_DATA, and when each counts as solved."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import skerry
from skerry.models.core.arrays import Floats


@dataclass(frozen=True)
class Reference:
    path: Path
    problem: skerry.Problem
    true: Floats | None
    cost: float  # at the true parameters, or else the best known

    @property
    def exact(self) -> bool:
        return self.cost < 1e-6

    def solved(self, x: Floats, cost: float) -> bool:
        """Exact data need every parameter to 1e-4, and noisy data the true parameters' cost."""
        if self.true is None:
            return cost <= self.cost + 0.1
        if self.exact:
            return bool(np.all(abs(x - self.true) <= 1e-4 * np.where(self.true, abs(self.true), 1)))
        return cost <= self.cost


def reference(name: str) -> Reference:
    folder = Path(os.environ["SKERRY_REFERENCE_DATA"], "problems", name)
    problem = skerry.load(folder / "problem.toml")
    known = json.loads((folder / "reference.json").read_text())
    if "true_parameters" not in known:
        return Reference(folder / "problem.toml", problem, None, known["best_known_cost"])
    true = np.array([known["true_parameters"][each] for each in problem.parameter_names])
    return Reference(folder / "problem.toml", problem, true, known["cost_at_true_parameters"])
