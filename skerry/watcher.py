"""Runs a search in view of the user: its progress, and the notes that it makes on the way."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from skerry.cluster.search.outcome import Outcome, Progress, SearchFailed
from skerry.cluster.search.run import search
from skerry.console.progress import display
from skerry.console.terminal import warn, watching
from skerry.islands.core.settings import SearchSettings
from skerry.models.core.objective import Objective

MOST_NOTES = 100


@dataclass
class Watcher:
    """`progress` shows the search on standard error, or is a function to call with each report."""

    progress: bool | Callable[[Progress], None]
    has_progressed: bool = False  # whether any candidate has had a finite cost
    notes: tuple[str, ...] = ()

    def notify(self, text: str) -> None:
        """Tell the user now, and keep the text for the result."""
        warn(text)
        self.notes = (*self.notes, text)[:MOST_NOTES]

    def search(
        self, objective: Objective, settings: SearchSettings, **options: Any
    ) -> tuple[Outcome, str | None]:
        """Return how the search ended and, if it failed, the cause."""
        with watching(self.progress, display) as watch:

            def report(progress: Progress) -> None:
                self.has_progressed |= progress.cost < math.inf
                watch(progress)

            options |= {"on_progress": report, "on_notice": self.notify}
            try:
                return search(objective, settings, **options), None
            except SearchFailed as error:
                return error.outcome, str(error)
