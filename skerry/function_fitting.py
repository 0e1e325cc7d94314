"""`curve_fit`: the islands, for any Python function."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from skerry.cluster.search.outcome import Progress, SearchFailed
from skerry.cluster.search.run import search
from skerry.console.progress import SearchDisplay
from skerry.fitting import check_counts, chosen_seed, limits
from skerry.islands.core.settings import merge_settings
from skerry.islands.plan import resolve
from skerry.loading import given
from skerry.models.core.arrays import Floats
from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.objectives.function_fit import FunctionFit
from skerry.results.result import Result
from skerry.runner import FitError
from skerry.supervisor import Supervisor

LOG_RATIO = 30  # bounds of one sign that are this many times apart are searched on a log scale


def curve_fit(
    f: Callable[..., Any],
    x: Any,
    y: ArrayLike,
    *,
    bounds: tuple[ArrayLike, ArrayLike],
    sigma: ArrayLike | None = None,
    p0: ArrayLike | None = None,
    seed: int | None = None,
    algorithm: str | Sequence[str] | None = None,
    islands: int | None = None,
    settings: Mapping[str, Any] | None = None,
    target: float | None = None,
    max_epochs: int | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    workers: int | None = None,
    address: str | None = None,
    progress: bool | Callable[[Progress], None] = False,
) -> Result:
    """Find the parameters within `bounds` = (lower, upper) for which f(x, *p) fits y best.

    The cost is the sum of squared residuals, each divided by its `sigma` if that is given. No
    start is needed, but `p0` is tried. Parameters are named after the function's arguments. The
    other keywords are those of `fit`.
    """
    check_counts(seed=seed, workers=workers)
    y, box = _finite("y", y), _box(f, bounds, p0)
    sd = None if sigma is None else _finite("sigma", sigma, y.shape)
    if sd is not None and not (sd > 0).all():
        raise InputError(f"sigma holds {sd.min()}. Make every value positive.")
    x = np.asarray(x, dtype=np.float64) if isinstance(x, list | tuple) or hasattr(x, "index") else x
    _try_out(f, x, y, box)
    # A log scale needs positive numbers, so the search sees negative parameters mirrored.
    signs = np.where(box.upper < 0, -1.0, 1.0)
    lower, upper = np.sort([signs * box.lower, signs * box.upper], axis=0)
    log = (lower > 0) & (upper >= LOG_RATIO * lower)
    objective = FunctionFit(
        f, x, y, sd, Box(box.names, lower, upper, log, signs * box.start), signs
    )

    stop = limits(target, max_epochs, max_evaluations, max_seconds)
    options = given({"algorithm": algorithm, "islands": islands, "stop": stop})
    chosen = resolve(merge_settings(("settings", settings or {}), ("options", options)), objective)
    seed, supervisor, cause = chosen_seed(seed), Supervisor(progress), None
    with supervisor.attending(SearchDisplay) as (watch, _):
        told: dict[str, Any] = {"on_progress": watch, "on_notice": supervisor.notify}
        try:
            outcome = search(objective, chosen, seed=seed, workers=workers, address=address, **told)
        except SearchFailed as error:
            outcome, cause = error.outcome, str(error)

    found = math.isfinite(outcome.cost)
    simulated = objective.predict(outcome.x) if found else np.full(y.size, np.nan)
    noise = objective.data.sd
    columns = {"value": y.ravel(), "sd": noise, "simulated": simulated}
    fitted = pa.table(columns | {"residual": (y.ravel() - simulated) / noise})
    best = (signs * outcome.x, objective.evaluate(outcome.x)) if found else None
    result = Result.assemble(box, best, fitted, sd is not None, outcome, seed, supervisor.notes)
    unmirrored = replace(box, log=log & (signs > 0))
    candidates = [signs * each for each in outcome.candidates()]
    result = result.appraised(
        FunctionFit(f, x, y, sd, unmirrored, np.abs(signs)), chosen, candidates
    )
    if cause:
        raise FitError(cause, result)
    return result


def _finite(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    try:
        array = np.array(values, dtype=np.float64, ndmin=1)
        array = np.broadcast_to(array, shape or array.shape).copy()
    except (TypeError, ValueError):
        wanted = "numbers" if shape is None else f"one number, or an array of shape {shape}"
        raise InputError(f"{name} must be {wanted}.") from None
    if not array.size:
        raise InputError(f"{name} is empty. Give at least one value.")
    if len(bad := np.flatnonzero(~np.isfinite(array))):
        raise InputError(f"{name}[{bad[0]}] is {array.flat[bad[0]]}. Give finite numbers only.")
    return array


def _box(f: Callable[..., Any], bounds: tuple[ArrayLike, ArrayLike], p0: ArrayLike | None) -> Box:
    if len(bounds) != 2:
        raise InputError("bounds must be (lower, upper), each with a value for every parameter.")
    try:
        arguments = list(inspect.signature(f).parameters.values())[1:]
    except ValueError:  # a built-in
        arguments = []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names = [argument.name for argument in arguments if argument.kind in positional]
    sizes = [np.size(each) for each in (*bounds, p0) if np.ndim(each)]  # type: ignore[arg-type]
    if not (count := max(sizes, default=len(names))):
        raise InputError("f names no parameters. Give bounds with a value for each parameter.")
    lower, upper = (_finite(f"bounds[{i}]", each, (count,)) for i, each in enumerate(bounds))
    names = names[:count] + [f"p{index}" for index in range(len(names), count)]
    start = np.full(count, np.nan) if p0 is None else _finite("p0", p0, (count,))
    for name, low, high, first in zip(names, lower, upper, start, strict=True):
        if not low < high:
            raise InputError(
                f"the bounds of {name} are {low:g} and {high:g}. Give (lower, upper), with every "
                "lower bound below its upper one."
            )
        if first < low or first > high:
            raise InputError(f"p0 for {name} is {first:g}. Put it within {low:g} to {high:g}.")
    return Box(tuple(names), lower, upper, np.zeros(count, dtype=bool), start)


def _try_out(f: Callable[..., Any], x: Any, y: Floats, box: Box) -> None:
    """Let a mistake in the function show itself, rather than count as a failing candidate."""
    points = box.from_unit(np.random.default_rng(0).random((200, len(box))))
    for left, point in zip(range(len(points), -1, -1), [box.nominal(), *points], strict=True):
        try:
            with np.errstate(all="ignore"):
                shape = np.shape(f(x, *point))
        except (ArithmeticError, ValueError):
            if left:
                continue
            raise
        if shape not in (y.shape, ()):
            raise InputError(
                f"f returns shape {shape}, and y has shape {y.shape}. Make them alike."
            )
        return
