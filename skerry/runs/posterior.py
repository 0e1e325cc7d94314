"""posterior.json: a summary of the draws in posterior.parquet, on the linear scale."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from skerry.runs.findings import Finding, Optimum

USUAL_DRAWS, USUAL_CHAINS = 4_000, 4
MOST_RHAT, LEAST_ESS = 1.01, 400


class SampleRequest(Finding):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    draws: Annotated[int, Field(ge=1, le=10_000_000)] = USUAL_DRAWS
    chains: Annotated[int, Field(ge=1, le=256)] = USUAL_CHAINS
    seed: Annotated[int, Field(ge=0)] | None = None  # else the fit's

    @model_validator(mode="after")
    def _has_enough(self) -> Self:
        if self.draws < 4 * self.chains:
            raise ValueError(f"draws counts those of all chains. Give {4 * self.chains} or more")
        return self


class Marginal(Finding):
    """One parameter. A diagnostic is None if the chains have not moved."""

    mean: float
    sd: float
    median: float
    lower: float  # of the middle 95%
    upper: float
    rhat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    prior: str

    @property
    def ess(self) -> float:
        return min(self.ess_bulk or 0.0, self.ess_tail or 0.0)

    @property
    def is_mixed(self) -> bool:
        return self.rhat is not None and self.rhat <= MOST_RHAT

    @property
    def is_enough(self) -> bool:
        return self.ess >= LEAST_ESS


class OptimumShare(Optimum):
    share: float  # of the draws, that are nearest to it


class PosteriorSummary(Finding):
    format: Literal[1] = 1
    fit: str  # the identity of the result
    draws: int
    chains: int
    seed: int
    converged: bool
    parameters: dict[str, Marginal]  # those that are not pruned
    prior: str
    optima: tuple[OptimumShare, ...] = ()  # the best and then the fit's others, if it has any
    notes: tuple[str, ...] = ()


def column_of(parameter: str) -> str:
    """Name a parameter's column. Two names are taken."""
    return parameter + " (parameter)" * (parameter in ("chain", "draw"))
