"""Turn what a user names into a problem and its search settings."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from reprlib import repr as brief
from typing import Any, Protocol, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from skerry.models.core.errors import InputError, within
from skerry.models.core.files import read_file
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formats.problem_file import require_data
from skerry.models.formats.toml.document import MAX_BYTES, parse_toml
from skerry.models.problem import Problem

Location: TypeAlias = str | PathLike[str]
Layer: TypeAlias = tuple[str, Mapping[str, Any]]  # a raw [search] table and where it came from
Model = TypeVar("Model", bound=BaseModel)


class Fitted(Protocol):
    """A result."""

    @property
    def problem(self) -> Problem: ...


ProblemSource: TypeAlias = Problem | Location | Fitted


def load(path: Location) -> Problem:
    """Read and validate a problem file and its tables, a PEtab problem (.yaml) or an SBML model."""
    return Problem.load(_path(path, "problem"))


def _path(given: object, keyword: str) -> Path:
    if not isinstance(given, str | PathLike):
        other = "a skerry.Problem" if keyword == "problem" else "give a mapping as settings"
        raise InputError(f"{keyword} cannot be a {type(given).__name__}. Give a path, or {other}.")
    return Path(given)


def as_problem(problem: ProblemSource) -> Problem:
    """Return a problem that has data."""
    given: Any = getattr(problem, "problem", problem)
    loaded = given if isinstance(given, Problem) else load(given)
    require_data(loaded.study)
    return loaded


def search_layers(
    problem: Problem,
    config: Location | None,
    settings: Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> list[Layer]:
    """List the sources of search settings, weakest first."""
    layers: list[Layer] = [(problem.study.source, problem.study.document.get("search", {}))]
    if config is not None:
        layers.append((str(config), _read_config(_path(config, "config"))))
    if settings is not None:
        layers.append(("settings", settings))
    return [*layers, ("options", given(options))]


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the options that were left out, at any depth."""
    return {
        key: given(value) if isinstance(value, Mapping) else value
        for key, value in options.items()
        if value is not None
    }


def check_keywords(keywords: Iterable[str], *takers: Callable[..., object]) -> None:
    """Refuse a keyword that none of the functions to which it may be passed on has."""
    known = [
        name
        for taker in takers
        for name, parameter in inspect.signature(taker).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    ]
    if unknown := [key for key in keywords if key not in known]:
        raise InputError(f"unknown option {quoted(unknown[0])}.{suggestion(unknown[0], known)}")


def validated(model: type[Model], keywords: Mapping[str, Any]) -> Model:
    """Make a request of a function's keywords, or refuse the first that is wrong."""
    try:
        return model.model_validate(keywords)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "It should")
        what = f"{fault['loc'][0]} cannot be {brief(fault['input'])}. " if fault["loc"] else ""
        raise InputError(f"{what}{cause}.") from None


def _read_config(path: Path) -> Mapping[str, Any]:
    text = read_file(path, MAX_BYTES).text()
    with within(str(path)):
        document = parse_toml(text)
    if others := [key for key in document if key != "search"]:
        raise InputError(
            f"{path}: {others[0]} is outside [search]. A settings file holds only [search] and "
            "the tables under it, such as [search.stop]."
        )
    table: Mapping[str, Any] = document.get("search", {})
    return table
