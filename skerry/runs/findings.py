"""What is known of a fit's uncertainty: the models of uncertainty.json and of result.json's part.

Parameters are on the linear scale, and intervals hold 95%. None is an open end or an unknown.
"""

import json
from contextlib import suppress
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from skerry.cluster.storage.store import RunStore
from skerry.models.core.arrays import Floats
from skerry.runs.stored import encoded

LEVEL = 0.95
POOR = 1e-3  # the p-value of a poor fit
FEWEST_REPLICATES = 39  # of which the lowest and the highest enclose 95%
UNCERTAINTY = "uncertainty.json"
BETTER = "better.json"
REFITS = "refits.json"
PREDICTIONS, PREDICTED = "predictions.json", "predictions.parquet"
POSTERIOR, DRAWS, CHAINS = "posterior.json", "posterior.parquet", "chains.npz"
# Each file that names the result which it is about, and those that go with it.
FINDINGS = {
    UNCERTAINTY: (BETTER,),
    REFITS: (),
    PREDICTIONS: (PREDICTED,),
    POSTERIOR: (DRAWS, CHAINS),
}

Noise = Literal[
    "stated",  # by the data's sd
    "inflated",  # the sd, widened until it explains a poor fit
    "residuals",  # by a model fitted to the residuals, since there is no sd
    "constant",  # one estimated variance, as `curve_fit` without sigma assumes
    "likelihood",  # by the problem's noise model
]
Verdict = Literal[
    "determined",
    "ambiguous",  # another optimum fits as well, with a value outside the interval
    "one-sided",  # one end is open
    "weak",  # it affects the fit, but too little for either end
    "redundant",  # others can make up for any change in it, or it has no effect
    "pruned",  # held at zero by a sparse fit
]


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Interval(Finding):
    se: float | None
    lower: float | None
    upper: float | None


class Estimate(Interval):
    """One parameter. It is identifiable if both ends are closed, and hold every optimum."""

    value: float
    identifiable: bool
    verdict: Verdict
    method: Literal["fisher", "profile"] = "fisher"  # of the ends

    @classmethod
    def between(cls, value: float, ends: Interval, method: Literal["fisher", "profile"]) -> Self:
        closed = (ends.lower is not None) + (ends.upper is not None)
        verdicts: tuple[Verdict, ...] = ("weak", "one-sided", "determined")
        return cls(
            value=value,
            identifiable=closed == 2,
            verdict=verdicts[closed],
            method=method,
            **dict(ends),
        )

    def excludes(self, value: float) -> bool:
        below = self.lower is not None and value < self.lower
        return below or (self.upper is not None and value > self.upper)


class Combination(Finding):
    """Parameters that the data cannot tell apart, or that have no effect."""

    parameters: tuple[str, ...]
    determined: tuple[str, ...]  # formulas such as "k1 * k2", where they are short enough to read
    exact: bool  # whether more data of the same kind would not help
    text: str


class Optimum(Finding):
    """Other parameters that fit the data as well as the best do, or too nearly so to tell."""

    parameters: dict[str, float]
    cost: float

    @property
    def x(self) -> Floats:
        """The parameters as an array, in the order of `problem.parameter_names`."""
        return np.array(list(self.parameters.values()))


class GroupFit(Finding):
    """How well some measurements are fitted. Residuals are in units of their sd."""

    experiment: str | None = None  # None for all
    observable: str | None = None
    measurements: int
    chi2: float
    rms: float
    mean: float  # above 0 where the data lie above the fit
    dof: float  # the measurements, less their share of the parameters
    p_value: float | None  # of a chi2 this large, where the noise is stated
    trend: float  # a z-score of how alike neighbouring residuals are
    poor: bool


class Appraisal(Finding):
    """The part that every fit works out."""

    parameters: dict[str, Estimate]  # empty if `omitted`
    omitted: str | None = None  # why there are no intervals
    noise: Noise
    noise_scale: float | None = None  # the residuals' size in units of sd, where it is estimated
    at_minimum: bool = True  # false if moving one parameter, or another fit, is clearly better
    combinations: tuple[Combination, ...] = ()
    goodness: GroupFit
    other_optima: tuple[Optimum, ...] = ()  # worse fits lie between each and the others
    outlying_fits: tuple[Optimum, ...] = ()  # no optima of their own; they have opened an end
    poorly_fitted: tuple[str, ...] | None = None  # parts of the data, worst first; None if unknown
    rank: int | None = None  # how many combinations of the parameters have any effect on the fit


class Criteria(Finding):
    """For choosing between models of the same data. Lower is better."""

    parameters: int  # those estimated and not pruned, and the noise if it is estimated afterwards
    log_likelihood: float
    aic: float
    aicc: float | None
    bic: float


class Correlations(Finding):
    """Of up to 200 parameters that have a standard error: the most strongly correlated."""

    names: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]


class Band(Finding):
    """One curve. For `curve_fit`, `time` numbers the points."""

    experiment: str
    observable: str
    time: tuple[float | None, ...]  # None is the steady state
    fit: tuple[float, ...]
    lower: tuple[float | None, ...]  # of the true curve
    upper: tuple[float | None, ...]
    new_lower: tuple[float | None, ...]  # of a new measurement
    new_upper: tuple[float | None, ...]


class Profile(Finding):
    """The lowest cost at each value of one parameter. The interval is where it is below `limit`."""

    values: tuple[float, ...]  # rising, with the fit's own among them
    costs: tuple[float, ...]
    limit: float
    lower: float | None
    upper: float | None
    remarks: tuple[str, ...]  # why an end is open, unless it is the parameter's own bound


class Bootstrap(Finding):
    """Refits to simulated data. An end is open wherever the parameter's own is."""

    refits: int  # that succeeded
    failed: int
    parameters: dict[str, Interval]


class Spread(Finding):
    lowest: float
    median: float
    highest: float


class Seeds(Finding):
    """Whole searches from other seeds."""

    seeds: tuple[int, ...]
    costs: tuple[float | None, ...]  # None where every candidate failed
    agreeing: int  # that reached the best fit known; a sparse fit's orders count at their price
    parameters: dict[str, Spread]  # over the fit itself and the searches that succeeded


class LeftOut(Finding):
    """How well a refit to the other experiments predicts one. Errors are in units of sd."""

    measurements: int
    fitted_rms: float
    predicted_rms: float | None  # None if the refit or the prediction failed
    borrowed: tuple[str, ...]  # parameters that only it determines, which keep the fit's values


class Better(Finding):
    """A better fit, come upon on the way. A sparse one may be better by having fewer orders."""

    cost: float
    parameters: dict[str, float]
    found_by: str


class Findings(Appraisal):
    """What uncertainty.json holds."""

    format: Literal[1]
    fit: str  # the `Record.identity` of the result that this is about
    cost: float
    criteria: Criteria | None
    correlations: Correlations | None
    experiments: tuple[GroupFit, ...]
    observables: tuple[GroupFit, ...]
    curves: tuple[GroupFit, ...]
    bands: tuple[Band, ...]
    profiles: dict[str, Profile] = {}
    bootstrap: Bootstrap | None = None
    seeds: Seeds | None = None
    left_out: dict[str, LeftOut] = {}
    better: Better | None = None
    unfinished: int = 0  # tasks that an interrupted analysis had left

    def write(self, store: RunStore) -> None:
        if self.better:
            store.write(BETTER, encoded(self.better))
        store.write(UNCERTAINTY, encoded(self))


def findings_about(store: RunStore, fit: str) -> list[str]:
    """Name the files that may describe the result with this identity."""
    names = list[str]()
    for name, others in FINDINGS.items():
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            names += [*others, name] * (json.loads(store.read(name))["fit"] == fit)
    return names
