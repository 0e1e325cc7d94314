"""The work of an analysis that can be spread out. Each task is a function of its number alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field

from skerry.analysis.covariance import Covariance
from skerry.analysis.ensemble import member
from skerry.analysis.noise_level import NoiseLevel
from skerry.analysis.profiles import Walk
from skerry.analysis.refits import KINDS, Kind, LocalMinimum, Refits
from skerry.analysis.resampling import leave_out, replicate
from skerry.analysis.subject import Subject
from skerry.cluster.search.run import search
from skerry.islands.core.settings import SearchSettings
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.errors import HopelessError, InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.runs.findings import Finding

MOST_REPEATS = 100_000
Repeats = Annotated[int, Field(ge=0, le=MOST_REPEATS)]


class AnalysisRequest(Finding):
    """What is asked for beyond the Fisher information."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    profiles: bool | tuple[str, ...] = False
    bootstrap: Repeats = 0
    seeds: Repeats = 0
    leave_out: bool = False

    @classmethod
    def of(
        cls,
        profiles: bool | str | Sequence[str] = False,
        bootstrap: int = 0,
        seeds: int = 0,
        leave_out: bool = False,
    ) -> Self:
        for name, value in {"bootstrap": bootstrap, "seeds": seeds}.items():
            if isinstance(value, bool) or value not in range(MOST_REPEATS + 1):
                raise InputError(
                    f"{name} cannot be {value!r}. Give a number of refits, up to {MOST_REPEATS:,}."
                )
        if isinstance(profiles, str):
            profiles = [profiles]
        chosen = tuple(map(str, profiles)) if hasattr(profiles, "__iter__") else bool(profiles)
        return cls(profiles=chosen, bootstrap=bootstrap, seeds=seeds, leave_out=bool(leave_out))

    def tasks(self, subject: Subject) -> list[tuple[Kind, int]]:
        """List the tasks, or refuse what does not suit the fit."""
        names = subject.box.names
        chosen = set(names if self.profiles is True else self.profiles or ())
        if unknown := sorted(chosen - set(names)):
            raise InputError(
                f"{quoted(unknown[0])} cannot be profiled, since it is not estimated."
                + suggestion(unknown[0], names)
            )
        measured = np.unique(subject.data.experiment).tolist()
        if self.leave_out and len(measured) < 2:
            raise InputError("No experiment can be left out, since only one has measurements.")
        profiled = [j for j, name in enumerate(names) if name in chosen and not subject.pruned[j]]
        numbers: dict[Kind, Sequence[int]] = {
            "searches": range(self.seeds),  # the longest come first
            "branches": [2 * j + side for j in profiled for side in (0, 1)],
            "left_out": measured if self.leave_out else (),
            "replicates": range(self.bootstrap),
        }
        return [(kind, number) for kind in numbers for number in numbers[kind]]


class AnalysisTask(Finding):
    kind: Kind
    number: int
    rise: float = 0.0  # these two are a `Walk`'s
    guide: tuple[float, ...] = ()

    @classmethod
    def of(cls, kind: Kind, number: int, covariance: Covariance | None) -> Self:
        if kind != "branches":
            return cls(kind=kind, number=number)
        assert covariance
        (j, is_upper), subject = divmod(number, 2), covariance.subject
        rise = max(covariance.rises[j], covariance.least_rise)
        size = abs(subject.x[j]) or subject.box.slope(subject.x)[j]
        if covariance.information.redundant[j]:
            guide = covariance.information.free_direction(j) * size
        else:
            reach = covariance.reach[j] * np.sqrt(rise / covariance.rises[j])
            guide = covariance.information.direction(j) * min(reach, 3 * size)
        return cls(kind=kind, number=number, rise=rise, guide=guide if is_upper else -guide)


def task_seed(seed: int, kind: Kind, number: int) -> int:
    """Three numbers in the key keep these streams apart from those of the fit's epochs."""
    sequence = np.random.SeedSequence(seed, spawn_key=(0, KINDS.index(kind), number))
    return int(sequence.generate_state(1)[0])


@dataclass
class Worker:
    """Turns an `AnalysisTask` into `Refits`, both as JSON."""

    subject: Subject
    fit: str
    seed: int
    settings: SearchSettings
    noise: NoiseLevel | None
    redundant: Bools
    optima: Sequence[Floats]  # beside the best

    def __call__(self, order: bytes) -> bytes:
        task = AnalysisTask.model_validate_json(order)
        answer = {"fit": self.fit, task.kind: {task.number: self._answer(task)}}
        return Refits.model_validate(answer).model_dump_json().encode()

    def _answer(self, task: AnalysisTask) -> Finding | None:
        subject, seed = self.subject, task_seed(self.seed, task.kind, task.number)
        match task.kind:
            case "branches":
                guide = np.array(task.guide)
                return Walk(subject, task.number // 2, task.rise, guide).branch()
            case "replicates":
                assert self.noise
                return replicate(subject, self.noise.scatter, np.random.default_rng(seed))
            case "members":
                assert self.noise
                return member(subject, self.optima, self.noise, task.number, seed)
            case "left_out":
                return leave_out(subject, task.number, self.redundant)
            case "searches":
                return self._search(seed)

    def _search(self, seed: int) -> LocalMinimum | None:
        fit = self.subject.objective
        try:
            x = search(fit.searched, self.settings, seed=seed, workers=0).x
        except HopelessError:
            return None
        x = fit.completed(x)
        return LocalMinimum.of(x, self.subject.at(x).cost)
