"""The negative log-prior, and its rows in a Gauss-Newton model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.likelihood import distributions
from skerry.models.likelihood.distributions import Family
from skerry.models.study.description import Prior, Transform

ARGUMENTS = {
    "uniform": ("lower", "upper"),
    "normal": ("mean", "sd"),
    "laplace": ("location", "scale"),
    "log-uniform": ("lower", "upper"),
    "log-normal": ("mean", "sd"),
    "log-laplace": ("location", "scale"),
    "cauchy": ("location", "scale"),
    "chisquare": ("degrees of freedom",),
    "exponential": ("scale",),
    "gamma": ("shape", "scale"),
    "rayleigh": ("scale",),
}
"""Each distribution's arguments. Those of log-normal and log-laplace describe the logarithm."""

_POSITIVE = ("sd", "scale", "shape", "degrees of freedom")


def check_prior(prior: Prior, where: str) -> None:
    """Refuse an unknown distribution or impossible arguments. `where` begins the message."""
    name, given = prior.distribution, prior.arguments
    if name not in ARGUMENTS:
        raise InputError(
            f"{where}: {quoted(name)} is not a known distribution.{suggestion(name, ARGUMENTS)}"
        )
    wanted = ARGUMENTS[name]
    if len(given) != len(wanted):
        raise InputError(
            f"{where}: a {name} prior takes {len(wanted)} number{'s' * (len(wanted) > 1)}, "
            f"not {len(given)}. Write {name}({', '.join(wanted)})."
        )
    for label, value in zip(wanted, given, strict=True):
        positive = label in _POSITIVE or name == "log-uniform"
        if not math.isfinite(value) or (positive and value <= 0):
            raise InputError(
                f"{where}: the {name} prior has {label} = {value:g}. "
                f"Give a finite number{' above 0' * positive}."
            )
    if wanted[0] == "lower" and given[0] >= given[1]:
        raise InputError(
            f"{where}: the {name} prior runs from {given[0]:g} to {given[1]:g}. "
            "Give a lower end and then a higher one."
        )


class Priors:
    """Independent priors on parameters of a box. Several on one parameter multiply."""

    parameters: Ints
    """The columns of the box whose prior is not flat, in rising order."""

    def __init__(self, priors: Sequence[Prior], box: Box) -> None:
        column_of = {name: column for column, name in enumerate(box.names)}
        members = defaultdict(list)
        self._constant = 0.0
        for prior in priors:
            where = f"The parameter {quoted(prior.parameter)}"
            check_prior(prior, where)
            column = column_of[prior.parameter]
            family, location, width, shape = _standard_form(prior)
            logarithmic = prior.distribution.startswith("log-")
            members[family, prior.scale, logarithmic].append((column, location, width, shape))
            self._constant += family.constant(shape) + math.log(width)
            if prior.truncated:
                mass = prior_mass(prior, box.lower[column], box.upper[column])
                if not mass > 0:
                    raise InputError(
                        f"{where}: its {prior.distribution} prior gives no probability to the "
                        "values within its bounds. Change the prior or the bounds."
                    )
                self._constant += math.log(mass)
        self._groups = [
            _Family(*kind, *(np.array(field) for field in zip(*rows, strict=True)))
            for kind, rows in members.items()
        ]
        self._sloped = [
            group
            for group in self._groups
            if group.logarithmic or group.family is not distributions.UNIFORM
        ]
        sloped = {column for group in self._sloped for column in group.columns}
        self.parameters = np.array(sorted(sloped), dtype=np.int64)

    def cost(self, x: Floats) -> Floats:
        """Return the negative log-prior of each row of x, which is inf outside the support."""
        total = np.full(x.shape[:-1], self._constant)
        with np.errstate(all="ignore"):
            for group in self._groups:
                # A running sum adds in one order, however many candidates there are.
                total += group.costs(x).cumsum(axis=-1)[..., -1]
        # A pole, such as a gamma density can have at 0, would beat every fit to the data.
        return np.where(np.isfinite(total), total, np.inf)

    def rows(self, x: Floats, reweighted: bool = True) -> tuple[Floats, Floats]:
        """Return a residual and a slope for each of `parameters`, at one point.

        Their product is the cost's derivative by the parameter on the linear scale. The square of
        the slope is a positive curvature, which is exact for a normal prior. Unless `reweighted`,
        a kink such as Laplace's claims no more precision than the prior's variance does.
        """
        gradient, curvature = np.zeros((2, len(x)))
        with np.errstate(all="ignore"):
            for group in self._sloped:
                first, second = group.derivatives(x, 1e-3 if reweighted else 2.0)
                np.add.at(gradient, group.columns, first)
                np.add.at(curvature, group.columns, second)
            slopes = np.sqrt(curvature[self.parameters])
            return gradient[self.parameters] / slopes, slopes


def prior_mass(prior: Prior, lower: float, upper: float) -> float:
    """Return the probability that the prior, untruncated, gives to an interval of its parameter."""
    family, location, width, shape = _standard_form(prior)
    ends = _on_scale(np.array([lower, upper]), prior.scale)
    if prior.distribution.startswith("log-"):
        ends = _on_scale(ends, "log")
    low, high = ((ends - location) / width).tolist()
    return family.mass(low, high, shape)


@dataclass(frozen=True, eq=False)
class _Family:
    """Priors that differ only in their numbers."""

    family: Family
    scale: Transform
    logarithmic: bool  # whether the family describes the logarithm of the scaled parameter
    columns: Ints
    location: Floats
    width: Floats
    shape: Floats

    def costs(self, x: Floats) -> Floats:
        u = _on_scale(x[..., self.columns], self.scale)
        if self.logarithmic:
            u = np.log(u)
        costs = self.family.cost((u - self.location) / self.width, self.shape)
        return costs + u if self.logarithmic else costs

    def derivatives(self, x: Floats, kink: float) -> tuple[Floats, Floats]:
        own = x[self.columns]
        u, chain = _on_scale(own, self.scale), 1 / self.width  # chain is dz/dx
        if self.scale != "linear":
            chain = chain / (own * math.log(10) if self.scale == "log10" else own)
        if self.logarithmic:
            u, chain = np.log(u), chain / u
        z = (u - self.location) / self.width
        first, second = self.family.derivatives(z, self.shape, kink)
        return (first + self.width if self.logarithmic else first) * chain, second * chain**2


def _on_scale(x: Floats, scale: Transform) -> Floats:
    if scale == "linear":
        return x
    with np.errstate(divide="ignore"):
        scaled: Floats = (np.log if scale == "log" else np.log10)(np.maximum(x, 0.0))
    return scaled


def _standard_form(prior: Prior) -> tuple[Family, float, float, float]:
    """Return the family, with its location, scale and shape."""
    first, last = float(prior.arguments[0]), float(prior.arguments[-1])
    if prior.distribution == "log-uniform":
        first, last = math.log(first), math.log(last)
    return {
        "uniform": (distributions.UNIFORM, first, last - first, 1.0),
        "normal": (distributions.NORMAL, first, last, 1.0),
        "laplace": (distributions.LAPLACE, first, last, 1.0),
        "cauchy": (distributions.CAUCHY, first, last, 1.0),
        "chisquare": (distributions.GAMMA, 0.0, 2.0, first / 2),
        "exponential": (distributions.GAMMA, 0.0, first, 1.0),
        "gamma": (distributions.GAMMA, 0.0, last, first),
        "rayleigh": (distributions.RAYLEIGH, 0.0, first, 1.0),
    }[prior.distribution.removeprefix("log-")]
