"""One dose-response curve as a calibration problem, for `fit`'s islands and run folders."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from skerry.models.core.errors import InputError
from skerry.models.curves.bounds import Extent, default_bounds
from skerry.models.problem import Problem

_RISE = "(dose / ec50)^slope"
_SHARES = {
    "hill": f"1 - 1 / (1 + {_RISE})",
    "hill5": f"1 - (1 + (2^(1 / asymmetry) - 1) * {_RISE})^-asymmetry",
    "bell": f"(1 - 1 / (1 + {_RISE})) / (1 + (dose / (ec50 * width))^return_slope)",
}
_SHAPES = {"hill": (), "hill5": ("asymmetry",), "bell": ("width", "return_slope")}


def curve_problem(
    dose: ArrayLike,
    response: ArrayLike,
    *,
    model: str = "hill",
    sd: ArrayLike = 1.0,
    bounds: Mapping[str, tuple[float, float] | float] | None = None,
) -> Problem:
    """Make the problem of fitting a "hill", "hill5" or "bell" curve, within the default bounds.

    The parameters are `e0` and `einf`, the responses at no effect and at full effect, `ec50`, a
    positive `slope`, and the model's own. `bounds` replaces a default with a range or a fixed
    number.
    """
    if model not in _SHARES:
        raise InputError(f"model cannot be {model!r}. Use one of: {', '.join(_SHARES)}.")
    try:
        x, y, noise = np.broadcast_arrays(*(np.asarray(a, float) for a in (dose, response, sd)))
    except ValueError:
        raise InputError("dose, response and sd must be numbers, equally many of each.") from None
    x, y, noise = (array[~np.isnan(y)] for array in (x, y, noise))
    if not (np.all((x >= 0) & (x < np.inf)) and x.any() and np.ptp(y) > 0):
        raise InputError(
            "a curve needs finite doses from zero up, not logarithms, and responses that differ."
        )
    defaults = default_bounds(Extent(x[x > 0].min(), x.max(), y.min(), y.max()))
    parameters: dict[str, object] = {}
    for name in ("e0", "einf", "ec50", "slope", *_SHAPES[model]):
        level = name in ("e0", "einf")
        span = (bounds or {}).get(name, defaults["emin" if level else name])
        scale = "linear" if level else "log"
        parameters[name] = {"bounds": np.array(span), "scale": scale} if np.ndim(span) else span
    if unknown := set(bounds or ()) - set(parameters):
        raise InputError(f"bounds: {min(unknown)} is not one of: {', '.join(parameters)}.")
    return Problem(
        variable="dose",
        observables={"response": f"e0 + (einf - e0) * ({_SHARES[model]})"},
        parameters=parameters,
        data={"dose": x, "observable": ["response"] * len(x), "value": y, "sd": noise},
    )
