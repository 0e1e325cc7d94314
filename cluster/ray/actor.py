"""The Ray actor, which runs islands' epochs or helps another actor with its own."""

import os
import pickle
import sys
from contextlib import ExitStack, suppress
from typing import Any

import ray

Started = tuple[str, str | None, str]


def actor_class() -> type:
    """Ray sends a local class by value, so it can report from a node with any skerry, or none."""

    class Actor:
        def start(self, version: str, folder: str, path: list[str], job: bytes) -> Started:
            """Load the job. Return the node, and this worker's platform or else why it has none."""
            node = ray.get_runtime_context().get_node_id()
            try:
                import skerry

                if skerry.__version__ != version:
                    return node, None, f"has skerry {skerry.__version__}"
                return node, self._load(folder, path, job), ""
            except Exception as error:
                return node, None, f"cannot load the job ({type(error).__name__}: {error})"

        def _load(self, folder: str, path: list[str], job: bytes) -> str:
            from skerry.cluster.workers.blas import one_thread
            from skerry.cluster.workers.platforms import this_platform

            self._for_life = ExitStack()
            self._for_life.enter_context(one_thread())
            sys.path += [entry for entry in path if entry not in sys.path]
            with suppress(OSError):  # this node need not share the caller's files
                os.chdir(folder)
            loaded = pickle.loads(job)
            self._objective = loaded.objective
            self._host = loaded.host()
            self.lead([])
            return this_platform()

        def lead(self, branches: list[Any]) -> None:
            from skerry.cluster.ray.team import RayTeam

            self._team = RayTeam(self._objective, branches)

        def run(self, tasks: bytes) -> tuple[bytes, list[int]]:
            results = self._host.run(pickle.loads(tasks), self._team)
            return pickle.dumps(results), list(self._team.failed)

        def assist(self, request: Any) -> Any:
            return self._team.assist(request)

    return Actor
