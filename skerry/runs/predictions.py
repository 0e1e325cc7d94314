"""predictions.json: what was last predicted from a fit, beside its table."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, FiniteFloat, field_validator

from skerry.runs.findings import FEWEST_REPLICATES, Finding

MEMBERS, MOST_MEMBERS = 100, 10_000


class PredictionRequest(Finding):
    """Tables are given by their names, since they are kept and sent apart."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")

    format: Literal[1] = 1
    experiments: tuple[str, ...] = ()
    observables: tuple[str, ...] = ()
    times: tuple[float, ...] | None = None
    set: dict[str, FiniteFloat] = Field(default_factory=dict)
    members: Annotated[int, Field(ge=FEWEST_REPLICATES, le=MOST_MEMBERS)] = MEMBERS
    data: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()

    @field_validator("experiments", "observables", "times", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given

    def attachments(self) -> dict[str, dict[str, str]]:
        """Under "data" and "conditions", map each table's file on a service to its own name."""
        return {
            key: {f"new-{key}-{number}": name for number, name in enumerate(names, 1)}
            for key, names in {"data": self.data, "conditions": self.conditions}.items()
        }


class DataScore(Finding):
    """How well measurements that were not fitted are predicted."""

    measurements: int
    unscored: int  # others, for which there is no prediction or no sd
    chi2: float  # of the best fit
    rms: float | None  # its error, in units of sd
    covered: int  # within the 95% interval of a new measurement
    worst: float  # the largest miss among the others, in sd of the noise and the ensemble together


class PredictionSummary(Finding):
    format: Literal[1] = 1
    fit: str  # the identity of the result
    request: PredictionRequest
    members: int  # that could be fitted
    score: DataScore | None = None
    scores: dict[str, DataScore] = Field(default_factory=dict)  # by experiment
    notes: tuple[str, ...] = ()
