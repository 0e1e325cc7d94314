"""Rank fits of the same data by their information criteria."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np

from skerry.analysis.goodness import criteria
from skerry.analysis.subject import Subject
from skerry.cluster.search.outcome import UNFINISHED
from skerry.cluster.storage.store import RunStore
from skerry.console.wording import aligned, count, printable
from skerry.loading import Location
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.markup import displayed, facts_html, table_html
from skerry.results.full_record import FullRecord
from skerry.results.opening import OpenFit
from skerry.results.standing import present_record
from skerry.runs.findings import Criteria
from skerry.runs.record import Record

Fit = FullRecord | Location


@dataclass(frozen=True)
class RankedFit:
    run: str
    parameters: int  # those estimated and not pruned, and the noise if it is estimated afterwards
    log_likelihood: float
    aic: float
    aicc: float | None  # None if there are too few measurements
    bic: float
    delta_aic: float
    delta_bic: float
    weight: float  # Akaike's: the share of exp(-AIC / 2) among these fits
    bic_weight: float


@dataclass(frozen=True)
class Comparison:
    """Fits, from the lowest AIC to the highest. It prints as a table."""

    fits: tuple[RankedFit, ...]
    measurements: int
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        reading = f"Fits of {count(self.measurements, 'measurement')}. Lower criteria are better."
        return "\n".join([*aligned(self._rows()), "", reading, *map(printable, self.notes)])

    def _repr_html_(self) -> str:
        headers, *rows = self._rows()
        notes = facts_html(("Note", note) for note in self.notes)
        return displayed(table_html(headers, rows, "fits"), notes)

    def _rows(self) -> list[list[str]]:
        rows = [
            ["Run", "Parameters", "Log-likelihood", "AIC", "AICc", "BIC", "Weight", "BIC weight"]
        ]
        for fit in self.fits:
            scores = (fit.log_likelihood, fit.aic, fit.aicc, fit.bic)
            cells = ["-" if score is None else f"{score:.2f}" for score in scores]
            weights = [f"{weight:.3f}" for weight in (fit.weight, fit.bic_weight)]
            rows.append([printable(fit.run), f"{fit.parameters:,}", *cells, *weights])
        return rows


def compare(*fits: Fit | Sequence[Fit] | Mapping[str, Fit]) -> Comparison:
    """Rank two or more results or run folders. A mapping gives them names.

    The models, their noise and their names for things may differ, but not the measurements.
    """
    opened = {name: _opened(name, fit) for name, fit in _named(fits).items()}
    (first, (_, subject)), *others = opened.items()
    for name, (_, other) in others:
        if difference := _difference(subject, other):
            raise InputError(
                f"{first} and {name} are fits of different data: {difference}. Their likelihoods "
                "cannot be compared. Fit both models to the same measurements."
            )
    found = {name: _criteria(name, *each) for name, each in opened.items()}
    aic, bic = (np.array([getattr(c, key) for c in found.values()]) for key in ("aic", "bic"))
    columns = np.array([aic - aic.min(), bic - bic.min(), _weights(aic), _weights(bic)]).T.tolist()
    ranked = [
        RankedFit(name, own.parameters, own.log_likelihood, own.aic, own.aicc, own.bic, *row)
        for (name, own), row in zip(found.items(), columns, strict=True)
    ]
    notes = [
        f"The search of {name} has not finished, so it may deserve a better rank."
        for name, (record, _) in opened.items()
        if record.stop_reason in UNFINISHED
    ]
    if any(each.likelihood and each.likelihood.priors for _, each in opened.values()):
        notes.append("Priors have moved some fits, and are no part of the criteria.")
    if any(each.aicc is None for each in ranked):
        notes.append("Some fits have about as many parameters as measurements, or more.")
    return Comparison(tuple(sorted(ranked, key=lambda fit: fit.aic)), len(subject.sd), tuple(notes))


def _named(given: Sequence[Any]) -> dict[str, Fit]:
    fits = given[0] if len(given) == 1 and isinstance(given[0], list | tuple | Mapping) else given
    if len(fits) < 2:
        raise InputError("there is nothing to compare. Give two or more runs.")
    if isinstance(fits, Mapping):
        return {str(name): fit for name, fit in fits.items()}
    named: dict[str, Fit] = {}
    for number, fit in enumerate(fits, 1):
        name = str(fit) if isinstance(fit, str | PathLike) else f"result {number}"
        if name in named:
            raise InputError(f"{name} is given twice, which would halve its weight. Give it once.")
        named[name] = fit
    return named


def _opened(name: str, fit: Fit) -> tuple[Record, Subject]:
    if not isinstance(fit, FullRecord | str | PathLike):
        raise InputError(f"{name} is a {type(fit).__name__}. Give results or run folders.")
    record: Record
    if not isinstance(fit, FullRecord):
        run = OpenFit.of_run(store := RunStore(fit), present_record(store))
        record, objective, settings = run.record, run.objective, run.settings
    elif fit.origin:
        record, (objective, settings) = fit, fit.origin
    else:
        raise InputError(f"{name} does not hold its problem. Give its run folder.")
    if not record.parameters:
        raise InputError(f"{name} has found no fit yet. Resume it.")
    return record, Subject(objective, record.x, bool(settings.sparsity))


def _difference(a: Subject, b: Subject) -> str | None:
    """Say how two fits' measurements differ. Their order and their names do not count."""
    if len(a.sd) != len(b.sd):
        return f"they have {len(a.sd):,} and {len(b.sd):,} measurements"
    # An sd is part of the data only where both have it as a number, on one scale.
    is_stated = all(s.data.sd_given and not s.noise_is_fitted for s in (a, b))
    has_sd = is_stated and np.array_equal(
        np.sort(a.objective.log_bases), np.sort(b.objective.log_bases)
    )

    def rows(subject: Subject) -> Floats:
        data, likelihood = subject.data, subject.likelihood
        censored = likelihood.censored if likelihood else np.zeros(len(data.sd))
        table: Floats = np.array([data.time, data.value, censored, data.sd * has_sd])
        return table[:, np.lexsort(table[::-1])]

    labels = ("times", "values", "censored values", "sds")
    same = np.isclose(rows(a), rows(b), rtol=1e-12, atol=0).all(axis=1)
    return None if same.all() else f"their {labels[same.argmin()]} differ"


def _criteria(name: str, record: Record, subject: Subject) -> Criteria:
    found = criteria(subject, record.weighting)
    if found is None or not np.isfinite(found.aic):
        raise InputError(
            f"{name} has no finite likelihood, as with an exact fit of data without an sd."
        )
    return found


def _weights(criterion: Floats) -> Floats:
    support: Floats = np.exp((criterion.min() - criterion) / 2)
    return support / float(support.sum())
