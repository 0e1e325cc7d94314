"""Parameter values that a user brings: to evaluate, or to start a search from."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from reprlib import repr as brief
from statistics import median
from typing import Any, TypeAlias

import numpy as np

from skerry.cluster.store import RunStore
from skerry.loading import Location, as_problem, read_bytes
from skerry.models.arrays import Floats
from skerry.models.box import Box
from skerry.models.errors import InputError
from skerry.models.problem import Problem
from skerry.models.wording import listed, quoted, suggestion
from skerry.record import RESULT, Record
from skerry.run_folder import Recipe
from skerry.stored import SCREEN, SETTINGS, read_record
from skerry.wording import count

Named: TypeAlias = Record | Mapping[str, float] | Location
Parameters: TypeAlias = Named | Sequence[float] | Floats


def problem_at(source: Problem | Location, parameters: Parameters | None) -> tuple[Problem, Floats]:
    """Return a problem and a point of it. A run folder gives its problem and its fitted values."""
    if isinstance(source, str | PathLike) and ("://" in str(source) or Path(source).is_dir()):
        store = RunStore(source)
        if any(map(store.exists, (SETTINGS, SCREEN))) or "://" in str(source):
            problem = Recipe.read(store).problem(store)
            chosen = source if parameters is None else parameters
            return problem, parameter_vector(problem.box, chosen)
    problem = as_problem(source)
    return problem, parameter_vector(problem.box, parameters)


def parameter_vector(box: Box, parameters: Parameters | None) -> Floats:
    """Put a value for every estimated parameter in the box's order."""
    if parameters is None:
        stated = box.start if box.stated is None else box.stated
        return np.where(np.isnan(stated), box.nominal(), stated)
    if not isinstance(parameters, Record | str | PathLike) and not hasattr(parameters, "keys"):
        if np.shape(parameters) != (len(box),):
            raise InputError(
                f"parameters: the shape is {np.shape(parameters)}. Give "
                f"{count(len(box), 'value')}, in the order of parameter_names, or a mapping."
            )
        parameters = dict(zip(box.names, parameters, strict=True))
    source, values = named_values(parameters)
    known = set(box.names)
    if unknown := [name for name in values if name not in known]:
        fix = suggestion(unknown[0], [n for n in box.names if n not in values]) or " Remove it."
        raise InputError(f"{source}: the problem does not estimate {listed(unknown)}.{fix}")
    if missing := [name for name in box.names if name not in values]:
        raise InputError(
            f"{source}: there is no value for {listed(missing)}. "
            "Give one for every estimated parameter."
        )
    return np.array([values[name] for name in box.names])


def starting_point(box: Box, earlier: Named) -> tuple[tuple[float | None, ...], str]:
    """Match earlier values to the box by name, and say how that went.

    A per-experiment value that is new, or one that has become shared, takes the median of the
    earlier values of the same parameter. Others take their start value, or else None.
    """
    source, values = named_values(earlier)
    relatives = defaultdict(list)
    for name, value in values.items():
        relatives[_stem(name)].append(value)
    typical = {stem: median(group) for stem, group in relatives.items()}
    x = np.array([values.get(name, typical.get(_stem(name), np.nan)) for name in box.names])
    if np.isnan(x).all():
        raise InputError(
            f"{source}: none of its parameters ({listed(values)}) is estimated by this "
            "problem. Start from a run of a related problem, or from nothing."
        )
    names, exact = np.array(box.names), np.array([name in values for name in box.names])
    remarks = {
        "taken from other experiments": names[~exact & ~np.isnan(x)],
        "moved inside the new bounds": names[(x < box.lower) | (x > box.upper)],
        "new": names[np.isnan(x)],
    }
    said = [f"matched {exact.sum():,} of {count(len(box), 'parameter')} by name"]
    said += [f"{remark}: {listed(list(some))}" for remark, some in remarks.items() if len(some)]
    x = np.where(np.isnan(x), box.start, np.clip(x, box.lower, box.upper))
    start = tuple(None if math.isnan(value) else value for value in x.tolist())
    return start, f"Started from {source}: {'; '.join(said)}."


def _stem(name: str) -> str:
    return name.partition("[")[0]


def named_values(given: Any) -> tuple[str, dict[str, float]]:
    """Read a result, a mapping, a JSON file or a run folder, and name it for messages."""
    source = "the given parameters"
    if isinstance(given, str | PathLike):
        source = str(given)
        if "://" in source or Path(given).is_dir():
            given = read_record(RunStore(given), RESULT, Record)
        else:
            given = _read_json(given)
    values = given.parameters if isinstance(given, Record) else given
    if not hasattr(values, "items"):
        raise InputError(f'{source}: give names and values, such as {{"k1": 0.5}}.')
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(
                f"{source}: {quoted(name)} is {brief(value)}. Make it a finite number."
            )
    return source, {str(name): float(value) for name, value in values.items()}


def _read_json(path: Location) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
            raise ValueError(f"{quoted(repeated[0])} is given twice")
        return dict(pairs)

    content = read_bytes(path)
    try:
        document = json.loads(content, object_pairs_hook=without_repeats, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: cannot be read as JSON ({error}). Give a run folder, a result.json, or an "
            'object such as {"k1": 0.5}.'
        ) from None
    is_result = isinstance(document, dict) and isinstance(document.get("parameters"), dict)
    return document["parameters"] if is_result else document
