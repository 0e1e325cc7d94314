"""Writes a generated problem as a folder like those of the reference problems."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skerry.models.core.arrays import Floats


@dataclass
class SimulatedProblem:
    title: str
    states: Mapping[str, float]
    inputs: list[str] = field(default_factory=list)  # each is 1 unless an experiment changes it
    observables: dict[str, str] = field(default_factory=dict)  # as TOML values
    conditions: dict[str, Mapping[str, float | str]] = field(default_factory=dict)
    _fluxes: dict[str, str] = field(default_factory=dict)
    _parameters: dict[str, str] = field(default_factory=dict)
    _true: dict[str, float] = field(default_factory=dict)
    _data: list[tuple[str, float, str, str, str]] = field(default_factory=list)
    _cost: float = 0.0

    def parameter(self, name: str, true: float, low: float, high: float, log: bool = False) -> str:
        scale = ', scale = "log"' if log else ""
        self._parameters[name] = f"{{ bounds = [{low:g}, {high:g}]{scale} }}"
        self._true[name] = float(true)
        return name

    def flux(self, name: str, changes: Mapping[str, float], factors: Iterable[str]) -> None:
        def side(sign: int) -> str:
            amounts = {state: sign * n for state, n in changes.items() if sign * n > 0}
            return " + ".join(s if n == 1 else f"{n!r} {s}" for s, n in amounts.items())

        reaction = f"{side(-1)} -> {side(1)}".strip()
        self._fluxes[name] = f'{{ reaction = "{reaction}", rate = "{" * ".join(factors)}" }}'

    def measure(
        self,
        where: tuple[str, float],
        true: Mapping[str, float],
        sd: Floats,
        rng: np.random.Generator,
        log: bool = False,
    ) -> None:
        """Add noisy measurements at an experiment and a time."""
        for (name, exact), width in zip(true.items(), sd, strict=True):
            stated = f"{width:.3g}"
            error = rng.normal(0, float(stated))
            value = f"{exact * np.exp(error) if log else exact + error:.5g}"
            misfit = np.log(float(value) / exact) if log else float(value) - exact
            self._cost += float(misfit / float(stated)) ** 2
            self._data.append((*where, name, value, stated))

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tables: dict[str, Mapping[str, object]] = {
            "states": self.states,
            "inputs": dict.fromkeys(self.inputs, 1),
            "fluxes": self._fluxes,
            "observables": self.observables,
            "parameters": self._parameters,
        }
        lines = [f"# {self.title}", 'data = "data.csv"', 'conditions = "conditions.csv"']
        for title, table in tables.items():
            lines += ["", f"[{title}]", *(f"{k} = {v}" for k, v in table.items())] if table else []
        (folder / "problem.toml").write_text("\n".join(lines) + "\n")
        changed = sorted({name for each in self.conditions.values() for name in each})
        rows = [[name, *map(each.get, changed)] for name, each in self.conditions.items()]
        _write(folder / "conditions.csv", ["experiment", *changed], rows)
        _write(folder / "data.csv", ["experiment", "time", "observable", "value", "sd"], self._data)
        known = {"cost_at_true_parameters": self._cost, "true_parameters": self._true}
        (folder / "reference.json").write_text(json.dumps(known, indent=1))
        print(
            f"{folder}: {len(self.states)} states, {len(self._fluxes)} fluxes, {len(self._true)} "
            f"parameters, {len(rows)} experiments, {len(self._data)} measurements; "
            f"the true parameters cost {self._cost:.7g}"
        )


def _write(path: Path, header: list[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
