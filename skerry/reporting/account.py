"""All that is known of one fit."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from skerry.analysis.goodness import Goodness
from skerry.analysis.subject import Subject
from skerry.models.core.errors import InputError
from skerry.models.problem import Problem
from skerry.reporting.course import Course
from skerry.runs.findings import Appraisal, Estimate, Findings
from skerry.runs.posterior import PosteriorSummary
from skerry.runs.predictions import PredictionSummary
from skerry.runs.record import Record
from skerry.runs.run_folder import Recipe


@dataclass(frozen=True, eq=False)
class Account:
    record: Record
    course: Course
    subject: Subject | None  # None without parameters, or without the problem
    findings: Findings | None  # of a full analysis

    def __post_init__(self) -> None:
        found: object = self.findings
        if found and not (isinstance(found, Findings) and found.fit == self.record.identity):
            raise InputError("The analysis is not of this result. Give `skerry.analyze(result)`.")
        if self.subject and self.subject.box.names != tuple(self.record.parameters):
            raise InputError("The problem has other parameters. Give the one that was fitted.")

    @cached_property
    def appraisal(self) -> Appraisal | None:
        found = self.findings or self.record.uncertainty
        if found and found.poorly_fitted is None and self.subject:  # 0.1.0 did not store them
            parts = Goodness.behind(self.subject, found).poor_parts()
            return found.model_copy(update={"poorly_fitted": parts})
        return found

    @property
    def estimates(self) -> dict[str, Estimate]:
        return self.appraisal.parameters if self.appraisal else {}

    @property
    def is_likelihood(self) -> bool:
        """A sum of squares is its own chi2."""
        if self.subject:
            return self.subject.likelihood is not None
        return not abs(self.record.cost - self.record.chi2) <= 1e-9 * abs(self.record.cost)


@dataclass(frozen=True, eq=False)
class ReportedRun:
    recipe: Recipe
    problem: Problem
    account: Account
    from_checkpoint: bool  # and not from result.json
    prediction: tuple[PredictionSummary, pa.Table] | None = None
    posterior: tuple[PosteriorSummary, pa.Table] | None = None
