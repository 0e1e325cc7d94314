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
    cost: float  # at the true parameters, or else the most that counts as solved

    @property
    def exact(self) -> bool:
        return self.cost < 1e-6

    def solved(self, x: Floats, cost: float) -> bool:
        """Exact data need every parameter to 1e-4, and noisy data the true parameters' cost."""
        if self.exact and self.true is not None:
            return bool(np.all(abs(x - self.true) <= 1e-4 * np.where(self.true, abs(self.true), 1)))
        return cost <= self.cost


def reference(name: str) -> Reference:
    """Read a reference problem by its name, or a generated one from its folder."""
    folder = Path(name)
    if not (folder / "reference.json").exists():
        folder = Path(os.environ["SKERRY_REFERENCE_DATA"], "problems", name)
    path = folder / "problem.toml"
    problem, known = skerry.load(path), json.loads((folder / "reference.json").read_text())
    if "solved_at_cost" in known:
        return Reference(path, problem, None, known["solved_at_cost"])
    if "true_parameters" not in known:
        return Reference(path, problem, None, known["best_known_cost"] + 0.1)
    true = np.array([known["true_parameters"][each] for each in problem.parameter_names])
    return Reference(path, problem, true, known["cost_at_true_parameters"])
