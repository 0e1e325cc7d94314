"""result.json."""

import hashlib
import json
import math
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict

from skerry.analysis.findings import Appraisal, Optimum
from skerry.models.arrays import Floats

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
    sd_given: bool  # if not, curves were scaled by their own size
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

    @property
    def x(self) -> Floats:
        """The parameters as an array, in the order of `problem.parameter_names`."""
        return np.array(list(self.parameters.values()))

    @property
    def identity(self) -> str:
        """A digest of what an analysis depends on, which changes if a continued run moves on."""
        text = json.dumps([self.parameters, self.cost, self.seed])
        return hashlib.sha256(text.encode()).hexdigest()[:16]
