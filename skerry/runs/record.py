"""result.json."""

import hashlib
import json
import math
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict

from skerry.models.core.arrays import Floats
from skerry.models.problem import Problem
from skerry.runs.findings import Appraisal, Optimum
from skerry.runs.weighting import Weighting

RESULT = "result.json"
Side = Literal["lower", "upper"]
# JSON has no infinity, so a failed candidate's scores are stored as null.
Cost = Annotated[float, BeforeValidator(lambda value: math.inf if value is None else value)]
Likelihood = Annotated[float, BeforeValidator(lambda value: -math.inf if value is None else value)]


class Record(BaseModel):
    """What result.json holds."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1]
    parameters: dict[str, float]  # on the linear scale; empty if no candidate has succeeded yet
    cost: Cost
    chi2: Cost
    log_likelihood: Likelihood
    on_bound: dict[str, Side]
    measurements: int
    sd_given: bool
    stop_reason: str
    epochs: int
    evaluations: int
    failures: dict[str, int]
    seconds: float
    seed: int
    resumed_from_epoch: int | None
    repeatable: bool  # false if workers differed in processor or library versions
    notes: tuple[str, ...]
    versions: dict[str, str]
    islands: int | None = None
    agreeing_islands: int | None = None  # that reached the cost alone; None if none tried to
    other_optima: tuple[Optimum, ...] = ()  # that the data cannot tell from the best
    uncertainty: Appraisal | None = None
    same_as: str | None = None  # the identity of an earlier result of the run, at the same optimum
    tightening: int = 0  # of the simulation that gave the cost
    weighting: Weighting | None = None  # if the noise was fitted

    @property
    def x(self) -> Floats:
        """The parameters as an array, in the order of `problem.parameter_names`."""
        return np.array(list(self.parameters.values()))

    @property
    def identity(self) -> str:
        """A digest of what an analysis depends on, which changes if a continued run moves on."""
        text = json.dumps([self.parameters, self.cost, self.seed])
        return self.same_as or hashlib.sha256(text.encode()).hexdigest()[:16]

    def as_fitted(self, problem: Problem) -> Problem:
        """Return the problem with the weights and the exactness under which `cost` is its cost."""
        study = self.weighting.applied_to(problem.study) if self.weighting else problem.study
        if self.tightening > study.tightening:
            study = replace(study, tightening=self.tightening)
        return problem if study is problem.study else Problem.from_study(study)
