"""The digest by which a run folder knows its problem. The keys here are a stored format."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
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
from skerry.models.study.overlay import Overlay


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
    digest = hashlib.sha256()
    for text in _Writer().pieces(described):
        digest.update(text.encode())
    for array in arrays:
        digest.update((array + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


class _Writer:
    """Writes JSON an experiment at a time, and the entries that they share only once."""

    def __init__(self) -> None:
        self._shared: dict[int, dict[str, str]] = {}

    def pieces(self, part: object, depth: int = 0) -> Iterator[str]:
        if isinstance(part, list | tuple) and depth < 2:
            yield "["
            for index, item in enumerate(part):
                yield ", " * bool(index)
                yield from self.pieces(item, depth + 1)
            yield "]"
        elif isinstance(part, Experiment):
            pairs = sorted(_stored(part).items())
            yield _braced(f'"{key}": {"".join(self.pieces(value, depth))}' for key, value in pairs)
        elif isinstance(part, Overlay):
            if id(part.shared) not in self._shared:
                self._shared[id(part.shared)] = _entries(part.shared)
            yield _braced((self._shared[id(part.shared)] | _entries(part.own)).values())
        else:
            yield _JSON.encode(part)


def _entries(table: Mapping[str, object]) -> dict[str, str]:
    return {key: f"{_JSON.encode(key)}: {_JSON.encode(table[key])}" for key in sorted(table)}


def _braced(entries: Iterable[str]) -> str:
    return "{" + ", ".join(entries) + "}"


def _stored(part: object) -> Any:
    """A key that is added later must be left out where it has its default."""
    match part:
        case Apply(operator, arguments):
            return [operator, arguments]
        case Flux(name, stoichiometry, factors):
            return {"name": name, "stoichiometry": stoichiometry, "factors": factors}
        case Event(name, trigger, assign, fires, rules):
            stored = {"name": name, "trigger": trigger, "assign": assign, "fires_at_start": fires}
            return stored | _given({"delay": rules.delay})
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


_JSON = json.JSONEncoder(default=_stored, sort_keys=True)
