"""The digest by which a run folder knows its problem. The keys here are a stored format."""

import hashlib
import json
from typing import Any

import numpy as np

from skerry.models.formulas.expression import Apply
from skerry.models.study.description import (
    Change,
    Dose,
    Event,
    Experiment,
    Flux,
    Observable,
    Prior,
    Schedule,
    Study,
)


def fingerprint(study: Study) -> str:
    """Return a digest of the model, the parameters and the data, however they were written."""
    study = (study.petab and study.petab.described) or study
    box, data = study.box, study.measurements
    model = (study.states, study.inputs, study.fluxes, study.observables, study.experiments)
    described: list[object] = [*model, box.names, data.sd_given]
    arrays: list[Any] = [box.lower, box.upper, box.log, np.nan_to_num(box.start, nan=np.inf)]
    arrays += [data.experiment, data.observable, data.time, data.value, data.sd]
    if study.events or study.signed:
        described.append({"events": study.events, "signed": study.signed})
    if (likelihood := study.likelihood) is not None:
        described.append({"formulas": likelihood.formulas, "priors": likelihood.priors})
        arrays += [likelihood.mean, likelihood.noise, likelihood.laplace, likelihood.censored]
    digest = hashlib.sha256(json.dumps(described, default=_stored, sort_keys=True).encode())
    for array in arrays:
        digest.update((array + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def _stored(part: object) -> object:
    """A key that is added later must be left out where it has its default."""
    match part:
        case Apply(operator, arguments):
            return [operator, arguments]
        case Flux(name, stoichiometry, factors):
            return {"name": name, "stoichiometry": stoichiometry, "factors": factors}
        case Event(name, trigger, assign, fires):
            return {"name": name, "trigger": trigger, "assign": assign, "fires_at_start": fires}
        case Observable(name, formula, transform):
            return {"name": name, "formula": formula, "transform": transform}
        case Schedule(times, values, interpolation):
            return {"times": times, "values": values, "interpolation": interpolation}
        case Dose(time, add):
            return {"time": time, "add": add}
        case Change(time, assign):
            return {"time": time, "assign": assign}
        case Prior(parameter, distribution, numbers, scale, truncated):
            known = {"parameter": parameter, "distribution": distribution, "arguments": numbers}
            return known | _given({"scale": scale != "linear" and scale, "truncated": truncated})
        case Experiment():
            return {
                "name": part.name,
                "initial": part.initial,
                "values": part.values,
                "schedules": part.schedules,
                "doses": part.doses,
                "steady_state": part.steady_state,
                "origin": part.origin,
            } | _given({"start": part.start, "changes": part.changes})
    raise TypeError(f"a fingerprint cannot hold {part!r}")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
