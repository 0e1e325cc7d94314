"""Each curve's chosen model and parameters, and what follows from them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.candidates import flat_level, free_parameters
from skerry.models.curves.choice import Choice
from skerry.models.curves.formulas import MODELS, PARAMETERS, Model, log_dose_ratio, predict
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import Means

NAMES = tuple(dict.fromkeys(name for model in MODELS[::-1] for name in PARAMETERS[model]))
_AREA_NODES = (np.arange(96) + 0.5) / 96


@dataclass(frozen=True)
class Estimates:
    """One model for each curve. Parameters are in the data's units, and NaN where unused."""

    means: Means
    options: CurveOptions
    model: Ints  # positions in MODELS
    values: dict[str, Floats]

    @classmethod
    def flat(cls, means: Means, options: CurveOptions) -> Self:
        """Return estimates in which every curve is flat, until `assign` says otherwise."""
        values = {name: np.full(len(means), np.nan) for name in NAMES}
        values["emin"][:] = values["emax"][:] = flat_level(means, options)
        return cls(means, options, np.zeros(len(means), np.int64), values)

    @classmethod
    def chosen(cls, means: Means, options: CurveOptions, choice: Choice) -> Self:
        """Gather the winners."""
        estimates = cls.flat(means, options)
        for candidate, won in choice.winners():
            parameters = {name: values[won] for name, values in candidate.parameters.items()}
            estimates.assign(candidate.model, candidate.task.curves[won], parameters)
        # Growth has no EC50 of its own, so it takes the one to which the Hill fit extrapolates.
        for hill in (each for each in choice.candidates[::-1] if each.task.shape == "hill"):
            curves, ec50 = hill.task.curves, hill.parameters["ec50"]
            grows = (estimates.values["rate"][curves] > 0) & (ec50 > means.max_dose[curves])
            estimates.values["ec50"][curves[grows]] = ec50[grows]
        return estimates

    def assign(self, model: Model, curves: Ints, parameters: dict[str, Floats]) -> None:
        """Give some curves a model, before anything is derived."""
        self.model[curves] = MODELS.index(model)
        for name, values in parameters.items():
            # Scaling and unscaling must not move a value off the user's bound.
            magnitudes = self.options.limits("steepness") if name == "slope" else ()
            signed = (sign * x for x in magnitudes if x for sign in (-1, 1))
            for limit in (*self.options.limits(name), *signed):
                if limit is not None:
                    size = self.means.span[curves] if name in ("emin", "emax", "beta") else limit
                    values = np.where(np.abs(values - limit) < 1e-10 * np.abs(size), limit, values)
            self.values[name][curves] = values
        if model == "exponential":
            self._describe_exponential(curves)

    def _describe_exponential(self, curves: Ints) -> None:
        """Fill the logistic columns. Growth has no plateau and no EC50, so it ends at the top dose.

        The slope is that of a Hill curve which is as steep at the EC50, or at the top dose.
        """
        beta, rate = self.values["beta"][curves], self.values["rate"][curves]
        growth = rate * self.means.max_dose[curves]
        end = np.where(rate > 0, beta * np.exp(growth), 0.0)
        self.values["emin"][curves] = np.minimum(beta, end)
        self.values["emax"][curves] = np.maximum(beta, end)
        self.values["ec50"][curves] = np.where(rate < 0, -math.log(2) / rate, np.nan)
        self.values["slope"][curves] = np.sign(beta) * np.where(rate > 0, growth, -2 * math.log(2))

    def groups(self) -> Iterator[tuple[Model, Bools, dict[str, Floats]]]:
        """Yield each model in use, with its curves and their parameters."""
        for number, model in enumerate(MODELS):
            if (members := self.model == number).any():
                yield model, members, {name: self.values[name][members] for name in NAMES}

    @cached_property
    def free(self) -> Ints:
        """The number of estimated parameters."""
        return np.array([free_parameters(model, self.options) for model in MODELS])[self.model]

    @cached_property
    def fitted(self) -> Floats:
        """The response at each distinct dose."""
        doses, fitted = self.means.doses, np.empty(len(self.means.dose))
        for model, members, values in self.groups():
            at, count = doses.spread(members), doses.count[members]
            spread = {name: np.repeat(values[name], count) for name in PARAMETERS[model]}
            fitted[at] = predict(model, spread, self.means.dose[at])
        return fitted

    @cached_property
    def residuals(self) -> Floats:
        """Of each point, in units of its sd."""
        points = self.means.points
        fitted: Floats = points.replicates.spread(self.fitted)
        return (points.response - fitted) / points.sd

    @cached_property
    def squares(self) -> tuple[Floats, Floats, Floats]:
        """The sum of squared residuals, the sum of their weights, and the residuals' unit.

        That is the span, in which squares can neither overflow nor vanish.
        """
        points, trust = self.means.points, self.means.trust
        curves, least = points.curves, points.curves.min(points.sd)
        unit = self.means.span / least
        scaled = np.where(trust > 0, self.residuals, 0.0) / curves.spread(unit)
        precision = (curves.spread(least) / points.sd) ** 2
        return curves.sum(trust * scaled**2), curves.sum(trust * precision), unit

    @cached_property
    def noise(self) -> Floats:
        """The residual standard deviation."""
        (squares, weight, _), n = self.squares, self.means.n
        variance = np.where(n > self.free, squares / weight * n / (n - self.free), np.nan)
        return np.asarray(self.means.span * np.sqrt(variance))

    @cached_property
    def effect(self) -> Floats:
        """The largest fitted change from the lowest dose."""
        doses = self.means.doses
        change = self.fitted - doses.spread(self.fitted[doses.first])
        return np.asarray(change[doses.argmax(np.abs(change))])

    def effective_dose(self, share: float) -> Floats:
        """Return the dose that gives this share of the effect."""
        dose = np.empty(len(self.model))
        for model, members, v in self.groups():
            dose[members] = v["ec50"] * np.exp(
                log_dose_ratio(model, share, v["slope"], v["asymmetry"])
            )
        return np.where(self.values["rate"] > 0, np.nan, dose)

    def dose_at(self, responses: Floats) -> Floats:
        """Return the lowest dose that gives each curve its response, or NaN if none does."""
        dose = np.full(len(self.model), np.nan)
        for model, members, v in self.groups():
            response = responses[members]
            done = np.where(v["slope"] > 0, response - v["emin"], v["emax"] - response)
            share = done / (v["emax"] - v["emin"])
            if model == "exponential":
                dose[members] = np.log(response / v["beta"]) / v["rate"]
            elif model != "flat":
                ratio = log_dose_ratio(model, share, v["slope"], v["asymmetry"])
                ratio = _bell_crossing(v, share, ratio) if model == "bell" else ratio
                dose[members] = v["ec50"] * np.exp(ratio)
        return np.where((dose > 0) & (dose < np.inf), dose, np.nan)

    def area(self) -> Floats:
        """Return the mean response over the logarithm of the tested positive doses."""
        area = self.values["emin"].copy()
        for model, members, v in self.groups():
            low, high = np.log(self.means.min_dose[members]), np.log(self.means.max_dose[members])
            if model in ("hill3", "hill"):
                a, b = (v["slope"] * (end - np.log(v["ec50"])) for end in (low, high))
                share = (np.logaddexp(0, b) - np.logaddexp(0, a)) / (b - a)
                area[members] += share * (v["emax"] - v["emin"])
            elif model != "flat":
                dose = np.exp(low[:, None] + (high - low)[:, None] * _AREA_NODES)
                columns = {name: values[:, None] for name, values in v.items()}
                area[members] = predict(model, columns, dose).mean(axis=1)
        return area


def _bell_crossing(v: dict[str, Floats], share: Floats, start: Floats) -> Floats:
    """Return ln(dose / ec50) where a bell first reaches a share, or NaN.

    The log of its share is concave in the log of the dose, so Newton's method never overshoots
    when it starts, as here, from where the first phase alone would reach it.
    """
    first, second, width, x = np.abs(v["slope"]), v["return_slope"], np.log(v["width"]), start
    for _ in range(30):
        up, down = np.logaddexp(0, -first * x), np.logaddexp(0, second * (x - width))
        gradient = second * np.expm1(-down) - first * np.expm1(-up)
        x = np.where(gradient > 0, x + (np.log(share) + up + down) / gradient, np.nan)
    return x
