"""`predict`: simulate an ensemble of good fits under conditions that need not have been fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skerry.analysis.judgement import some
from skerry.analysis.noise_level import NoiseLevel
from skerry.analysis.predictions import FEWEST_KNOWN, HELD_VALUES, TAIL, Ensemble, data_scores
from skerry.analysis.refits import Refits
from skerry.analysis.running import Analysis, AnalysisError, AnalysisProgress
from skerry.cluster.workers.cores import Workers
from skerry.console.wording import count
from skerry.fitting import check_counts
from skerry.loading import Location, validated
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.formats.problem_file import extended_study
from skerry.models.formats.toml.changes import equilibrated
from skerry.models.ode.readout import Points
from skerry.models.ode.time_courses import grid_points, long_table, quantities, time_grid
from skerry.models.problem import Problem
from skerry.models.study.unstated_noise import RELATIVE_SD
from skerry.parameters import with_values
from skerry.reporting.figures import check_names
from skerry.results.opening import FitSource, OpenFit, opened
from skerry.results.prediction import Prediction
from skerry.results.uncertainty import Uncertainty
from skerry.runs.findings import Appraisal
from skerry.runs.predictions import MEMBERS, PredictionRequest, PredictionSummary
from skerry.runs.record import Record
from skerry.supervisor import supervised
from skerry.table_file import check_destination, write_table

Names = str | Sequence[str]
Tables = Mapping[str, Sequence[object]]  # under "data" and "conditions"
MOST_VALUES, _USUAL_VALUES = 5_000_000, 200_000


def predict(
    fit: FitSource,
    result: Record | None = None,
    *,
    experiment: Names = (),
    observable: Names = (),
    times: float | Sequence[float] | Floats | None = None,
    set: Mapping[str, float] | None = None,
    conditions: object = None,
    data: object = None,
    members: int = MEMBERS,
    out: Location | None = None,
    workers: int | None = None,
    address: str | None = None,
    progress: bool | Callable[[AnalysisProgress], None] = False,
) -> Prediction:
    """Return every state, flux and observable, with a 95% interval from an ensemble of good fits.

    Give a run folder, a result, or a problem and its result. The folder or the result keeps the
    ensemble, so only the first call takes long. `times` may hold `inf`, for the steady state, and
    `set` is as in `simulate`. `conditions` is a table of new experiments, and `data` one of
    measurements to score; each is given as to a `Problem`. `out` names a new file for the table.
    """
    check_counts(workers=workers)
    if out is not None:
        check_destination(Path(out))
    request, tables = prediction_request(
        experiment, observable, times, set, conditions, data, members
    )
    with opened(fit, result, even_if_taken=True) as found:
        prediction = Question(found, request, tables).answer(workers, address, progress)
    if out is not None:
        write_table(prediction.table, Path(out))
    return prediction


def prediction_request(
    experiment: Names = (),
    observable: Names = (),
    times: float | Sequence[float] | Floats | None = None,
    set: Mapping[str, float] | None = None,
    conditions: object = None,
    data: object = None,
    members: int = MEMBERS,
) -> tuple[PredictionRequest, Tables]:
    tables = {
        key: list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
        for key, given in {"data": data, "conditions": conditions}.items()
    }
    asked: dict[str, Any] = {
        key: [Path(fspath(t)).name if isinstance(t, str | PathLike) else key for t in own]
        for key, own in tables.items()
    }
    asked |= {"experiments": experiment, "observables": observable, "times": times}
    asked |= {"set": set, "members": members}
    return validated(PredictionRequest, {k: v for k, v in asked.items() if v is not None}), tables


@dataclass
class Question:
    """A request, put to a fit. Making one refuses what does not suit it, before any long work."""

    fit: OpenFit
    request: PredictionRequest
    tables: Tables

    def __post_init__(self) -> None:
        fitted = self.fit.subject.objective
        if not isinstance(fitted, Problem):
            raise InputError(
                "A function from curve_fit has no states or experiments to predict. Call it at "
                "the draws of `skerry.sample`, or take the bands of `skerry.analyze`."
            )
        only = self.request.experiments[0] if len(self.request.experiments) == 1 else None
        study = extended_study(fitted.study, self.tables["data"], self.tables["conditions"], only)
        self._problem, self._fixed = with_values(Problem.from_study(study), self.request.set)
        self._names, self._points = self._chosen_points(fitted)

    @property
    def planned_bytes(self) -> int:
        size = len(self._points.time)
        return 32 * min(size * self.request.members, HELD_VALUES) + 200 * size

    def answer(
        self,
        workers: Workers,
        address: str | None,
        progress: bool | Callable[[AnalysisProgress], None],
    ) -> Prediction:
        fit, request = self.fit, self.request
        refits = Refits.read(fit.store, fit.record.identity)
        analysis = Analysis(fit.subject, fit.record, fit.settings, fit.store, workers, address)
        with supervised(progress, AnalysisError) as show:

            def report(done: int, workers: int = 0) -> None:
                show(AnalysisProgress(request.members, done, 0.0, workers, "refit"))

            def pause() -> None:
                report(min(len(refits.members), request.members))

            noise = None
            if self.tables["data"] or not refits.members.keys() >= {*range(request.members)}:
                noise = NoiseLevel.at(fit.subject, pause)
                analysis.fit_members(request.members, refits, noise, report)
            ensemble = self._ensemble(refits)
            bands, failed = ensemble.bands(self._points, pause)
            scores = (
                data_scores(ensemble, fit.subject, noise, pause)
                if noise and self.tables["data"]
                else None
            )
        if np.isnan(bands).all():
            self._problem.values_at(ensemble.fits[0], self._points)  # which names the cause
            raise SimulationError("No quantity that was asked for has a finite value.")
        columns = dict(zip(("value", "lower", "upper"), bands, strict=True))
        masked = {key: pa.array(values, mask=np.isnan(values)) for key, values in columns.items()}
        summary = PredictionSummary(
            fit=fit.record.identity,
            request=request,
            members=len(ensemble.members),
            score=scores[0] if scores else None,
            scores=scores[1] if scores else {},
            notes=tuple(
                self._notes(ensemble, bands[0], failed, scores[0].unscored if scores else 0)
            ),
        )
        prediction = Prediction(
            summary, long_table(self._problem.study, self._names, self._points, **masked)
        )
        prediction.write(fit.store)
        return prediction

    def _chosen_points(self, fitted: Problem) -> tuple[list[str], Points]:
        problem, request = self._problem, self.request
        study, names, formulas = problem.study, problem.experiment_names, quantities(problem.study)
        check_names("experiment", request.experiments, names)
        check_names("state, flux or observable", request.observables, list(formulas))
        formulas = {name: formulas[name] for name in request.observables or formulas}
        measured = {names[i] for i in np.unique(problem.data.experiment)}
        declared = {name for name in names if equilibrated(name) == name}
        chosen = (
            {*request.experiments}
            or (measured if self.tables["data"] else declared - {*fitted.experiment_names})
            or declared
        )
        even = int(np.clip(_USUAL_VALUES // (len(formulas) * len(chosen)), 11, 101))
        # Where most data are steady states, so is what is wanted of an experiment without data.
        steady = [np.inf] * bool(np.isinf(problem.data.time).mean() > 0.5)

        def grid(place: int) -> Floats:
            times = time_grid(study, place, even)
            return times if place in problem.data.experiment else np.union1d(times, steady)

        times = None if request.times is None else np.array(request.times)
        places = [place for place, name in enumerate(names) if name in chosen]
        return list(formulas), grid_points(study, formulas, places, times, grid, MOST_VALUES)

    @cached_property
    def _appraisal(self) -> Appraisal | None:
        return Uncertainty.current(self.fit.store, self.fit.record) or self.fit.record.uncertainty

    def _ensemble(self, refits: Refits) -> Ensemble:
        """Give the fits values for the copies of parameters that only new experiments have."""
        record, found, box = self.fit.record, self._appraisal, self._problem.box
        others = (*found.other_optima, *found.outlying_fits) if found else ()
        fits = [record.x, *(each.x for each in others)]
        members = [each for n in range(self.request.members) if (each := refits.members[n])]
        if 2 * len(members) < self.request.members:
            raise AnalysisError(
                f"Only {len(members)} of {self.request.members} refits could be simulated."
            )
        drawn = box.from_unit(np.random.default_rng(record.seed).random((len(members), len(box))))

        def extended(rows: Sequence[Any], rest: Floats) -> Floats:
            whole = np.hstack([rows, rest[:, len(record.x) :]])
            return np.where(np.isnan(self._fixed), whole, self._fixed)

        return Ensemble(
            self._problem,
            extended(fits, np.tile(box.nominal(), (len(fits), 1))),
            extended([each.x for each in members], drawn),
            extended([each.onward or each.x for each in members], drawn),
        )

    def _notes(self, ensemble: Ensemble, value: Floats, failed: Ints, unscored: int) -> list[str]:
        names, size = np.array(self._problem.experiment_names), len(ensemble.members)
        found, notes = self._appraisal, []

        def where(points: Any) -> str:
            return some(names[np.unique(self._points.experiment[points])].tolist())

        if np.isnan(value).any():
            notes.append(
                f"The best fit fails or lacks a value in {where(np.isnan(value))}, as when it "
                "reaches no steady state. Those cells are empty."
            )
        if (many := failed > TAIL * size).any():
            notes.append(
                f"Up to {failed.max()} of the {size} fits fail or lack a value in {where(many)}, "
                "as when they reach no steady state. The data allow that outcome, which the "
                "intervals leave out."
                + f" Where fewer than {FEWEST_KNOWN} are left, they are empty."
                * int(size - failed.max() < FEWEST_KNOWN)
            )
        if size < self.request.members:
            notes.append(f"{count(self.request.members - size, 'refit')} could not be simulated.")
        box, first = self._problem.box, len(self.fit.record.x)
        added = [n for n, v in zip(box.names, self._fixed, strict=True) if np.isnan(v)]
        if added := [n for n in added if n in box.names[first:] and n != RELATIVE_SD]:
            notes.append(
                f"No fitted measurement depends on {some(added)}, so the intervals span the "
                "bounds. Give what you know with --set."
            )
        if unscored:
            notes.append(
                f"{count(unscored, 'measurement')} could not be scored, for want of a prediction, "
                "or of an sd for an observable that was not fitted."
            )
        if found and found.goodness.poor:
            notes.append("The fit is poor. The intervals do not allow for a wrong model.")
        if found and not found.at_minimum:
            notes.append("The fit is not at a minimum. Search on, and then predict again.")
        return notes
