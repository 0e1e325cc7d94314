"""What the kinds of work on a finished fit share: see `kinds.WorkKind`."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic

from pydantic import BaseModel, ValidationError

from skerry.analysis.refits import Refits
from skerry.analysis.running import AnalysisProgress
from skerry.cluster.storage.store import RunStore
from skerry.memory import MemoryPlan
from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import main_file, study_from_files
from skerry.models.problem import Problem
from skerry.results.opening import OpenFit, opened
from skerry.runs.findings import REFITS
from skerry.runs.record import RESULT, Record
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import SETTINGS, Model, read_record
from skerry.service.kinds import REQUESTS
from skerry.service.options import parse_options
from skerry.service.shares import Needs

PROGRESS = "progress.json"
PROGRESS_SECONDS = 1.0
Watch = Callable[[AnalysisProgress], None]


@dataclass(frozen=True)
class AfterFit(ABC, Generic[Model]):
    kind: str
    model: type[Model]  # of its request
    outcome: str  # the file that it writes last

    @abstractmethod
    def work(
        self,
        fit: OpenFit,
        request: Model,
        share: Callable[[], int],
        address: str | None,
        watch: Watch,
    ) -> None: ...

    @abstractmethod
    def planned(self, fit: OpenFit, request: Model, plan: MemoryPlan) -> Needs:
        """Refuse a request that does not suit the fit."""

    def attachments(self, request: Model) -> list[str]:
        """Name the files that come with a request, beside those of the fit."""
        return []

    def prepare(
        self, options: str, files: Mapping[str, bytes], store: RunStore, address: str | None
    ) -> Needs:
        request = parse_options(options, self.model)
        recipe, record = _uploaded(files, SETTINGS, Recipe), _uploaded(files, RESULT, Record)
        attached = self.attachments(request)
        own = {name: files[name] for name in files.keys() - {SETTINGS, RESULT, REFITS, *attached}}
        problem = Problem.from_study(study_from_files(own, main_file(own)))
        recipe, canonical = recipe.describing(
            problem
        )  # so the upload names no file that is written
        for name in set(attached) - files.keys():
            raise InputError(f"The options name a table, which must be sent as {name}.")
        recipe.write(store, canonical | {name: files[name] for name in attached})
        kept: dict[str, BaseModel] = {RESULT: record, REQUESTS[self.kind]: request}
        if REFITS in files:
            kept[REFITS] = _uploaded(files, REFITS, Refits)
        for name, content in kept.items():
            store.write(name, content.model_dump_json().encode())
        fit = OpenFit(record, record.as_fitted(problem), recipe.search, store)
        return self.planned(fit, request, MemoryPlan.of(problem, recipe.search))

    def run(
        self, store: RunStore, share: Callable[[], int], address: str | None, needs: Needs
    ) -> bool:
        due = -math.inf

        def note(now: AnalysisProgress) -> None:
            nonlocal due
            if now.tasks and (now.seconds >= due or now.tasks_done == now.tasks):
                due = now.seconds + PROGRESS_SECONDS
                status = {key: value for key, value in vars(now).items() if key != "noun"}
                store.write(PROGRESS, json.dumps({"format": 1, **status}).encode())

        try:
            with opened(store) as fit:
                self.work(fit, self._request(store), share, address, note)
        except KeyboardInterrupt:
            return False
        return True

    def progress(self, store: RunStore) -> dict[str, Any]:
        status = json.loads(store.read(PROGRESS)) if store.exists(PROGRESS) else {}
        return {key: value for key, value in status.items() if key != "format"}

    def saved(self, store: RunStore) -> int:
        return len(read_record(store, REFITS, Refits)) if store.exists(REFITS) else 0

    def is_done(self, store: RunStore) -> bool:
        return store.exists(self.outcome)

    def needs(self, store: RunStore) -> Needs:
        recipe, record = Recipe.read(store), read_record(store, RESULT, Record)
        plan = MemoryPlan.of(recipe.problem(store), recipe.search)
        return self.planned(OpenFit.of_run(store, record), self._request(store), plan)

    def inputs(self, options: str, store: RunStore) -> object:
        fit, request = read_record(store, RESULT, Record).identity, self._request(store)
        return Recipe.read(store), fit, request, [*map(store.read, self.attachments(request))]

    def _request(self, store: RunStore) -> Model:
        return read_record(store, REQUESTS[self.kind], self.model)


def _uploaded(files: Mapping[str, bytes], name: str, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(files[name])
    except (KeyError, ValidationError):
        raise InputError(f"An analysis needs {name}, as it is in the fit's run folder.") from None
