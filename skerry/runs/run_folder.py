"""Claim a run folder, and record in it what the run is: its problem, settings and seed."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_serializer, field_validator

from skerry.cluster.storage.lease import LOCK_FILES
from skerry.cluster.storage.store import RunStore
from skerry.islands.core.settings import SearchSettings
from skerry.loading import Location
from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import main_file, study_files, study_from_files
from skerry.models.problem import Problem
from skerry.models.study.fingerprint import fingerprint
from skerry.runs.claiming import FolderKind
from skerry.runs.stored import SETTINGS, encoded, read_file, read_record

# What a search writes beside the recipe and the problem.
_SEARCH_FILES = ("status.json", "history.parquet", "migrations.parquet", "population.parquet")
_SEARCH_FOLDERS = ("checkpoints", "journal/history", "journal/migrations", "journal")


class Recipe(BaseModel):
    """settings.json: with the problem, all that decides a run's result."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1]
    seed: int
    search: SearchSettings
    checkpoint_epochs: int | None
    fingerprint: str = ""  # of the problem and its data
    files: tuple[str, ...] = ()  # that hold them
    start: tuple[float | None, ...] | None  # from an earlier run; None where it had no value
    start_from: str | None = None  # the path of that run or file
    solves_totals: bool = False  # 0.1.0 searched for them, so its checkpoints hold them

    @field_validator("search", mode="before")
    @classmethod
    def _as_it_began(cls, search: Any) -> Any:
        """A run that does not say was begun by 0.1.0, and keeps that release's weights."""
        return {"fit_noise": False} | search if isinstance(search, dict) else search

    @field_serializer("search")
    def _search_table(self, search: SearchSettings) -> dict[str, Any]:
        return search_table(search)

    @classmethod
    def read(cls, store: RunStore) -> Self:
        return read_record(store, SETTINGS, cls)

    def write(self, store: RunStore, files: Mapping[str, bytes]) -> None:
        """Write this first: a kill at any moment then leaves what `fit --resume` can complete."""
        store.write(SETTINGS, encoded(self))
        for name, content in files.items():
            if not store.exists(name):  # else the run goes on
                store.write(name, content)

    def describing(self, problem: Problem) -> tuple[Self, dict[str, bytes]]:
        """Return this recipe with the problem's identity, and the problem's files."""
        files = study_files(problem.study)
        identity = {"fingerprint": fingerprint(problem.study), "files": tuple(files)}
        return self.model_copy(update=identity), files

    def problem(self, store: RunStore) -> Problem:
        files = {name: read_file(store, name) for name in self.files}
        study = study_from_files(files, f"{store.location.rstrip('/')}/{main_file(files)}")
        if fingerprint(study) != self.fingerprint:
            raise InputError(
                f"{study.source} or its data has been edited since the run began. Undo that, or "
                "fit the new problem into another folder with --start-from this one."
            )
        return self.as_searched(Problem.from_study(study))

    def as_searched(self, problem: Problem) -> Problem:
        """Return the problem with the closed forms that this run began with."""
        if problem.study.solves_totals == self.solves_totals or not problem.is_likelihood:
            return problem
        return Problem.from_study(replace(problem.study, solves_totals=self.solves_totals))


def search_table(search: SearchSettings) -> dict[str, Any]:
    """Spell out every setting, so that later defaults cannot change a run.

    An island's overrides are the exception, since they mean only the keys that they set.
    """
    overrides = [own.model_dump(exclude_unset=True) for own in search.island]
    return search.model_dump() | {"island": overrides}


def claim(out: Location, *, resume: bool) -> AbstractContextManager[RunStore]:
    return FolderKind("run", SETTINGS, _is_vacant).claim(RunStore(out), resume)


def discard(store: RunStore, recipe: Recipe) -> None:
    """Remove a run that never got going, so that the corrected command can use its folder."""
    nested = [f"{folder}/{name}" for folder in _SEARCH_FOLDERS[:-1] for name in store.names(folder)]
    for name in (*nested, *_SEARCH_FILES, *recipe.files, SETTINGS):
        store.delete(name)
    for folder in _SEARCH_FOLDERS:
        store.prune(folder)


def _is_vacant(store: RunStore) -> bool:
    """An object store may keep the markers of folders that `discard` emptied."""
    return set(store.names()) <= {*LOCK_FILES, *_SEARCH_FOLDERS} and not store.names("checkpoints")
