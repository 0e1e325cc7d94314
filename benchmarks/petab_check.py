"""A PEtab 1 problem's log-likelihood by libRoadRunner and libpetab, with no part of skerry."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import libsbml
import numpy as np
import petab.v1 as petab
import roadrunner
import sympy
from petab.v1.math import sympify_petab

SETTLING = 1e9  # the length of an equilibration


def log_likelihood(path: Path, estimates: Mapping[str, float]) -> float:
    problem = petab.Problem.from_yaml(str(path))
    table = problem.parameter_df
    known = dict(zip(table.index, table["nominalValue"], strict=True)) | dict(estimates)
    model, rows = _Model(problem, known), problem.measurement_df.reset_index(drop=True)
    before = rows.get("preequilibrationConditionId", rows["simulationConditionId"] * 0).fillna("")
    total = 0.0
    for (first, condition), own in rows.groupby([before, "simulationConditionId"]):
        times = np.union1d(0.0, own["time"])
        values = model.simulate(str(first), str(condition), times)
        overrides = [own.get(f"{kind}Parameters", own["time"] * math.nan) for kind in _KINDS]
        for (name, *given), part in own.groupby(["observableId", *overrides], dropna=False):
            at = times.searchsorted(part["time"])
            scope = known | {key: each[at] for key, each in values.items()}
            total += _terms(problem.observable_df.loc[name], given, scope, part["measurement"])
    return total


_KINDS = ("observable", "noise")


def _terms(observable: Any, overrides: list[Any], scope: dict[str, Any], measured: Any) -> float:
    for kind, text in zip(_KINDS, overrides, strict=True):
        for number, each in enumerate(petab.split_parameter_replacement_list(text), 1):
            scope[f"{kind}Parameter{number}_{observable.name}"] = scope.get(each, each)

    def value(text: object) -> Any:
        symbols = list((formula := sympify_petab(text)).free_symbols)
        return sympy.lambdify(symbols, formula)(*(scope[symbol.name] for symbol in symbols))

    simulated = scope[observable.name] = value(observable["observableFormula"])
    sd, y = value(observable["noiseFormula"]), measured.to_numpy()
    assert observable.get("noiseDistribution", "normal") == "normal"
    base = {"log": 1.0, "log10": math.log(10)}.get(observable.get("observableTransformation"))
    z = (np.log(simulated / y) / base if base else simulated - y) / sd
    return -float(
        np.sum(z**2 / 2 + np.log(math.sqrt(2 * math.pi) * sd * (base * y if base else 1)))
    )


class _Model:
    """libSBML works out each condition's initial assignments, so that one compilation serves."""

    def __init__(self, problem: Any, known: Mapping[str, float]) -> None:
        self._problem, self._known, self._document = problem, known, problem.model.sbml_document
        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        self._runner = runner = roadrunner.RoadRunner(libsbml.writeSBMLToString(self._document))
        runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-10, 1e-12
        runner.integrator.maximum_num_steps = 100_000
        model = self._document.getModel()
        self._species = {
            each.getId(): each.getId() if each.getHasOnlySubstanceUnits() else f"[{each.getId()}]"
            for each in model.getListOfSpecies()
        }
        others = (*model.getListOfCompartments(), *model.getListOfParameters())
        self._selections = {each.getId(): each.getId() for each in others} | self._species
        self._free = [name for name in self._selections if not model.getAssignmentRule(name)]
        self._rested: dict[str, dict[str, float]] = {}

    def simulate(self, before: str, condition: str, times: Any) -> dict[str, Any]:
        runner = self._runner
        if before and before not in self._rested:
            self._begin(before)
            runner.simulate(0, SETTLING, 2)
            self._rested[before] = {
                n: runner[self._species[n]] for n in self._free if n in self._species
            }
        settings = self._begin(condition)
        for name, value in self._rested.get(before, {}).items():
            if name not in settings:
                runner[self._species[name]] = value
        padded = np.append(times, times[-1] + 1).tolist()  # it wants two times or more
        found = self._course(padded)
        own = {name: np.full(len(times), value) for name, value in settings.items()}
        return own | dict(zip(self._selections, found.T, strict=True)) | {"time": times}

    def _course(self, times: list[float]) -> Any:
        """It knows nothing of switches, and may stall at one unless its tolerances are looser."""
        runner, state = self._runner, self._runner.saveStateS()
        for tolerances in ((1e-10, 1e-13), (1e-8, 1e-11), (1e-8, 1e-8), (1e-8, 1e-6), (1e-6, 1e-4)):
            with suppress(RuntimeError):
                runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = (
                    tolerances
                )
                return np.array(
                    runner.simulate(times=times, selections=[*self._selections.values()])
                )
            runner.loadStateS(state)
        return np.full((len(times), len(self._selections)), np.nan)

    def _begin(self, condition: str) -> dict[str, float]:
        row = self._problem.condition_df.loc[condition].drop("conditionName", errors="ignore")
        settings = {name: float(self._known.get(each, each)) for name, each in row.dropna().items()}
        model = (document := self._document.clone()).getModel()
        for name, value in (dict(self._known) | settings).items():
            if name in self._free:
                model.removeInitialAssignment(name)
                assignment = model.createInitialAssignment()
                (
                    assignment.setSymbol(name),
                    assignment.setMath(libsbml.parseL3Formula(repr(float(value)))),
                )
        assert document.expandInitialAssignments()
        self._runner.resetAll()
        for name in self._free:
            element = model.getElementBySId(name)
            if name not in self._species:
                is_parameter = isinstance(element, libsbml.Parameter)
                self._runner[name] = element.getValue() if is_parameter else element.getSize()
            elif element.isSetInitialAmount():
                self._runner[name] = element.getInitialAmount()
            else:
                self._runner[f"[{name}]"] = element.getInitialConcentration()
        return settings
