"""The weights that a fit ended with, where its data have no sd: a part of result.json."""

import hashlib
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from skerry.models.core.arrays import Floats
from skerry.models.study.description import Study
from skerry.models.study.unstated_noise import as_read, unstated, with_sd

_SHOWN = 4  # observables


class ObservedNoise(BaseModel):
    """One observable's fitted sd, on the scale of its transform."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    smallest: float
    largest: float
    power: float  # of the fitted value, as which it grows: 0 is constant, and 1 proportional

    @classmethod
    def of(cls, sd: Floats, simulated: Floats) -> Self:
        sizes = np.maximum(np.abs(simulated), 1e-3 * np.abs(simulated).max() or 1.0)
        logs = np.log(sizes) - np.log(sizes).mean()
        power = logs @ np.log(sd / sd[0]) / max(logs @ logs, 1e-9)
        return cls(smallest=sd.min(), largest=sd.max(), power=round(power, 2) + 0.0)

    def __str__(self) -> str:
        if self.largest < 1.2 * self.smallest:
            return f"sd {(self.smallest + self.largest) / 2:.2g}"
        kind = "nearly constant" if self.power < 0.2 else "growing with the value"
        kind = "proportional" if self.power > 0.8 else kind
        return f"sd {self.smallest:.2g} to {self.largest:.2g}, {kind}"


class Weighting(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    observables: dict[str, ObservedNoise]  # those without an sd
    data: str  # a digest of the measurements
    sd: tuple[float, ...] = Field(repr=False)  # by which each residual is divided in the cost

    @classmethod
    def of(cls, study: Study, noise: Floats, simulated: Floats) -> Self:
        data, rows = study.measurements, unstated(study)
        observables = {}
        for index in np.unique(data.observable[rows]):
            own = rows & (data.observable == index)
            observables[study.observables[index].name] = ObservedNoise.of(
                noise[own], simulated[own]
            )
        return cls(observables=observables, data=_digest(study), sd=data.sd.tolist())

    def __str__(self) -> str:
        said = [f"{name}: {noise}" for name, noise in self.observables.items()]
        more = [f"and {len(said) - _SHOWN:,} more"] * (len(said) > _SHOWN)
        return "; ".join(said[:_SHOWN] + more)

    def applied_to(self, study: Study) -> Study:
        """Return the study with these weights, unless it has other data."""
        is_same = _digest(study) == self.data and len(self.sd) == len(study.measurements.sd)
        return with_sd(study, np.array(self.sd)) if is_same else study


def _digest(study: Study) -> str:
    data = study.measurements
    columns = [data.experiment, data.observable, data.time, data.value, as_read(data)]
    table = np.array([*columns, unstated(study)], dtype="<f8") + 0.0
    return hashlib.sha256(table.tobytes()).hexdigest()[:16]
