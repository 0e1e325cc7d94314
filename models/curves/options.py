"""What a user can choose about the fitting of curves."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.curves.formulas import MODELS, PARAMETERS, Model

LOGISTIC = ("emin", "emax", "ec50", "slope", "steepness")
CONSTRAINABLE = (*LOGISTIC, "asymmetry", "width", "return_slope", "beta", "rate")
"""`slope` is signed, so it also sets the direction. `steepness` is its magnitude alone."""

SHAREABLE = ("emin", "emax", "slope")

_PRISM = {"bottom": "emin", "top": "emax", "hillslope": "slope"}  # its names for the same
_BMR = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(?P<unit>sd|%|)")
_POSITIVE = ("ec50", "steepness", "asymmetry", "width", "return_slope")


class CurveOptions(BaseModel):
    """Settings shared by all the curves of a screen. Make them with `parse_options`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    preset: Literal["default", "paper"] = "default"
    """`paper` is EADRM as published: Hill and exponential individuals, and no hill-climbing."""
    models: tuple[Model, ...] = ()
    """Also as text, such as "hill,flat". By default, all that can honour the constraints."""
    fixed: dict[str, float] = {}
    bounds: dict[str, tuple[float | None, float | None]] = {}
    """In the data's units. None keeps the default on that side."""
    loss: Literal["squares", "robust"] = "squares"
    ecx: tuple[Annotated[float, Field(gt=0, lt=100)], ...] = (10.0, 90.0)
    """Percentages of the effect. Each gives columns such as ec10, ec10_low and ec10_high."""
    ic50_level: float | None = None
    """The response whose dose is the absolute IC50. By default, half of a full response."""
    untreated: float | None = None
    """The response with no drug, as controls give it, for curves that have no zero dose."""
    threshold: float | None = Field(default=None, ge=0)
    """The least effect of an active curve, in response units. By default, 3 times its noise."""
    fdr: float = Field(default=0.05, gt=0, lt=1)
    bmr: str = "1sd"
    """The change at the benchmark dose: in sds, in percent of the start, or in response units."""
    compare: str | None = None
    """COLUMN=VALUE, which names the reference of each group of curves."""
    share: tuple[str, ...] = ()
    """The parameters that the curves of a group have in common."""

    @property
    def is_grouped(self) -> bool:
        return bool(self.compare or self.share)

    @property
    def shares(self) -> dict[str, float]:
        """The share of the effect for each ECx column."""
        return {name: x / 100 for x in self.ecx if (name := f"ec{x:g}") != "ec50"}

    @property
    def benchmark(self) -> tuple[float, str]:
        """The size of the benchmark response, and its unit: "sd", "%" or none."""
        number = self.bmr.rstrip("sd%")
        return float(number), self.bmr[len(number) :]

    @property
    def candidates(self) -> tuple[Model, ...]:
        """The models that compete, simplest first."""
        if self.models:
            return tuple(model for model in MODELS if model in self.models)
        if self.is_grouped:  # so that the curves of a group do not differ by their models
            return ("flat", "hill", "bell")
        allowed = ("exponential", "hill") if self.preset == "paper" else MODELS
        named = self.constrained
        unable = {
            "exponential": named & set(LOGISTIC) and not named & {"beta", "rate"},
            "hill3": named & {"slope", "steepness"},
        }
        return tuple(model for model in allowed if not unable.get(model))

    @property
    def constrained(self) -> set[str]:
        """The parameters that the user has fixed or bounded."""
        return {*self.fixed, *self.bounds}

    def limits(self, name: str) -> tuple[float | None, float | None]:
        """Return the user's bounds on a parameter, which are equal if it is fixed."""
        if name in self.fixed:
            return self.fixed[name], self.fixed[name]
        return self.bounds.get(name, (None, None))

    @field_validator("models", mode="before")
    @classmethod
    def _read_models(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = [name.strip().lower() for name in given.split(",") if name.strip()]
        for name in given if isinstance(given, list | tuple) else ():
            if name not in MODELS:
                raise ValueError(f"unknown model {quoted(name)}.{suggestion(str(name), MODELS)}")
        return given

    @field_validator("share", mode="before")
    @classmethod
    def _read_share(cls, given: Any) -> Any:
        parts = given if isinstance(given, list | tuple | set) else [given]
        names = ",".join(map(str, parts)).lower().replace(",", " ").split()
        names = [_PRISM.get(name, name) for name in names]
        for name in set(names).difference(SHAREABLE):
            raise ValueError(f"{quoted(name)} cannot be shared.{suggestion(name, SHAREABLE)}")
        return [name for name in SHAREABLE if name in names]

    @field_validator("fixed", "bounds", mode="before")
    @classmethod
    def _read_names(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        named = {_PRISM.get(str(name).lower(), name): value for name, value in given.items()}
        if len(named) < len(given):
            raise ValueError("top, bottom and hillslope are emax, emin and slope. Give each once.")
        return named

    @field_validator("bmr", mode="before")
    @classmethod
    def _read_bmr(cls, given: Any) -> str:
        text = str(given).lower().replace(" ", "")
        if not _BMR.fullmatch(text) or not 0 < float(text.rstrip("sd%")) < math.inf:
            raise ValueError(
                f"bmr cannot be {quoted(given)}. Give a positive change in the response: 1sd, 10% "
                "of the response with no drug, or a plain number."
            )
        return text

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_grouped and (self.preset == "paper" or "exponential" in self.models):
            raise ValueError(
                "only logistic curves can be compared or share parameters. Leave out the "
                "exponential model and the paper preset."
            )
        for name in (*self.fixed, *self.bounds):
            self._check_constraint(name)
        if {"slope", "steepness"} <= self.constrained:
            raise ValueError("slope and steepness are one parameter. Constrain only one of them.")
        floor, ceiling = self.limits("emin")[0], self.limits("emax")[1]
        if floor is not None and ceiling is not None and floor >= ceiling:
            raise ValueError(
                f"emin ({floor:g}) is not below emax ({ceiling:g}). emin is the lower plateau, "
                "whichever way the curve runs."
            )
        if self.preset == "paper" and (
            self.loss == "robust" or not {"hill", "exponential"} >= set(self.models)
        ):
            raise ValueError(
                "the paper preset has only the hill and exponential models, and no robust loss. "
                "Use the default preset for the others."
            )
        return self

    def _check_constraint(self, name: str) -> None:
        if name not in CONSTRAINABLE:
            raise ValueError(f"unknown parameter {quoted(name)}.{suggestion(name, CONSTRAINABLE)}")
        if name in self.fixed and name in self.bounds:
            raise ValueError(f"{name} is both fixed and bounded. Keep one of the two.")
        column = "slope" if name == "steepness" else name
        owners = {model for model in self.candidates if column in PARAMETERS[model]}
        if not owners - ({"hill3"} if column == "slope" else {"flat"}):
            raise ValueError(
                f"none of the models ({', '.join(self.candidates)}) estimates {name}. "
                "Add one that does, or remove the constraint."
            )
        low, high = self.limits(name)
        if (-math.inf if low is None else low) > (math.inf if high is None else high):
            raise ValueError(f"the bounds of {name} are reversed. Put the lower one first.")
        if name in _POSITIVE and (
            (low is not None and low < 0) or (high is not None and high <= 0)
        ):
            raise ValueError(f"{name} must be positive. Give a plain value, not a logarithm.")
        if name in ("slope", "rate") and low == high == 0:
            raise ValueError(f"a {name} of 0 is the flat model. Choose that model instead.")


def parse_options(given: Mapping[str, Any]) -> CurveOptions:
    """Check plain options and report the first fault. A value of None means the default."""
    for key in given:
        if key not in CurveOptions.model_fields:
            known = CurveOptions.model_fields
            raise InputError(f"unknown option {quoted(key)}.{suggestion(key, known)}")
    try:
        return CurveOptions.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
        if fault["type"] == "value_error":
            raise InputError(str(fault["ctx"]["error"])) from None
        key = ".".join(part for part in fault["loc"] if isinstance(part, str))
        wanted = fault["msg"].replace("Input", "it", 1)
        raise InputError(f"{key}: {wanted}, not {quoted(fault['input'])}.") from None
