"""Parameter values that a user brings: to evaluate, or to start a search from."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from numbers import Real
from os import PathLike
from pathlib import Path
from reprlib import repr as brief
from statistics import median
from typing import Any, TypeAlias

import numpy as np
from pydantic import ValidationError

from skerry.cluster.storage.store import RunStore
from skerry.console.wording import count
from skerry.loading import Location, load
from skerry.models.core.arrays import Floats
from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.core.files import read_file
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.export.parameter_values import TABLE_SUFFIXES, ParameterTable
from skerry.models.formats.problem_file import require_data, varied_study
from skerry.models.problem import Problem
from skerry.models.tables.reading import split_sheet
from skerry.results.full_record import FullRecord
from skerry.results.standing import present_record
from skerry.runs.record import RESULT, Record
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import SCREEN, SETTINGS

Named: TypeAlias = Record | Mapping[str, float] | Location
Parameters: TypeAlias = Named | Sequence[float] | Floats
Source: TypeAlias = Problem | FullRecord | Location
_GIVEN = "the given parameters"
_NEEDS_NAMES = 'give names and values, such as {"k1": 0.5}.'
_MAX_BYTES = 200_000_000


def problem_at(
    source: Source,
    parameters: Parameters | None,
    set: Mapping[str, float] | None = None,
    needs_data: bool = True,
) -> tuple[Problem, Floats]:
    """Return a problem and a point of it. A run gives its problem and its fitted values."""
    problem, x, _ = located(source, parameters)
    if needs_data:
        require_data(problem.study)
    problem, fixed = with_values(problem, set)
    return problem, np.where(np.isnan(fixed), x, fixed)


def located(source: Source, parameters: Parameters | None) -> tuple[Problem, Floats, bool]:
    """Also say whether the point is anyone's choice, and not just the problem's start.

    The problem is scored as the run was, or else as the fit that the parameters are from.
    """
    fit: Record | None = None
    if isinstance(source, FullRecord):
        problem, fit = problem_of(source), source
    elif isinstance(source, str | PathLike) and _is_run(source):
        store = RunStore(source)
        problem = Recipe.read(store).problem(store)
        with nullcontext() if parameters is None else suppress(InputError):  # it may have none yet
            fit = present_record(store)
    else:
        problem = source if isinstance(source, Problem) else load(source)
    given = fit if parameters is None else _opened(parameters)
    name = _name(source if parameters is None else parameters)
    if isinstance(given, ParameterTable):
        given.check_fixed(problem.study)
    x = parameter_vector(problem.box, given, name)
    fit = fit or (given if isinstance(given, Record) else None)
    return fit.as_fitted(problem) if fit else problem, x, given is not None


def problem_of(result: FullRecord) -> Problem:
    """Return the problem that a result is the fit of."""
    if result.origin and isinstance(problem := result.origin[0], Problem):
        return problem
    raise InputError(
        "this result does not hold its problem, as one from curve_fit or from a pickle does not. "
        "Give the problem, and the result as its parameters."
    )


def with_values(problem: Problem, values: Mapping[str, float] | None) -> tuple[Problem, Floats]:
    """Apply `--set`. Also return the value of each estimated parameter that it names, else NaN.

    The name of a per-experiment parameter stands for all of its copies.
    """
    if values is not None and not hasattr(values, "items"):
        raise InputError(f"set: {_NEEDS_NAMES}")
    given, names = _numbers(values or {}, "set"), problem.box.names
    fixed = np.array([given.get(name, given.get(_stem(name), np.nan)) for name in names], float)
    estimated = {*names, *map(_stem, names)}
    if others := {name: value for name, value in given.items() if name not in estimated}:
        problem = Problem.from_study(varied_study(problem.study, others))
    return problem, fixed


def _is_folder(location: Location) -> bool:
    return "://" in str(location) or Path(location).is_dir()


def _is_run(location: Location) -> bool:
    if not _is_folder(location):
        return False
    return "://" in str(location) or any(map(RunStore(location).exists, (SETTINGS, SCREEN)))


def parameter_vector(box: Box, parameters: Parameters | None, source: str = _GIVEN) -> Floats:
    """Put a value for every estimated parameter in the box's order."""
    if parameters is None:
        stated = box.start if box.stated is None else box.stated
        return np.where(np.isnan(stated), box.nominal(), stated)
    if not isinstance(parameters, Record | ParameterTable | str | PathLike) and not hasattr(
        parameters, "keys"
    ):
        if np.shape(parameters) != (len(box),):
            raise InputError(
                f"parameters: the shape is {np.shape(parameters)}. Give "
                f"{count(len(box), 'value')}, in the order of parameter_names, or a mapping."
            )
        parameters = dict(zip(box.names, parameters, strict=True))
    source, values = named_values(parameters, source, box)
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
    source, values = named_values(earlier, box=box)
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


def _name(given: object) -> str:
    return str(given) if isinstance(given, str | PathLike) else _GIVEN


def _opened(given: Any) -> Any:
    """Read a run folder, a PEtab parameter table or a JSON file. Anything else is itself."""
    if not isinstance(given, str | PathLike):
        return given
    if _is_folder(given):
        return present_record(RunStore(given))
    if Path(given).name == RESULT and Path(given).is_file() and _is_run(Path(given).parent):
        return present_record(RunStore(Path(given).parent))
    if Path(split_sheet(str(given))[0]).suffix.lower() in TABLE_SUFFIXES:
        return ParameterTable(given)
    if not isinstance(values := _read_json(given), Record | dict):
        raise InputError(f"{given}: {_NEEDS_NAMES}")
    return values


def named_values(
    given: Any, source: str = _GIVEN, box: Box | None = None
) -> tuple[str, dict[str, float]]:
    """Read a result, a mapping, a file or a run folder, and name it for messages."""
    source, given = _name(given) if source == _GIVEN else source, _opened(given)
    if isinstance(given, ParameterTable):
        return source, given.estimates(box.names if box else ())
    values = given.parameters if isinstance(given, Record) else given
    if not hasattr(values, "items"):
        raise InputError(f"{source}: {_NEEDS_NAMES}")
    return source, _numbers(values, source)


def _numbers(values: Mapping[Any, Any], source: str) -> dict[str, float]:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(
                f"{source}: {quoted(name)} is {brief(value)}. Make it a finite number."
            )
    return {str(name): float(value) for name, value in values.items()}


def _read_json(path: Location) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
            raise ValueError(f"{quoted(repeated[0])} is given twice")
        return dict(pairs)

    content = read_file(Path(path), _MAX_BYTES).text()
    try:
        document = json.loads(content, object_pairs_hook=without_repeats, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: cannot be read as JSON ({error}). Give a run folder, a result.json, or an "
            'object such as {"k1": 0.5}, or a PEtab parameter table (.tsv).'
        ) from None
    is_result = isinstance(document, dict) and isinstance(document.get("parameters"), dict)
    with suppress(ValidationError):
        return Record.model_validate(document)
    return document["parameters"] if is_result else document
