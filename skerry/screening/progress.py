"""How far a screen has come: as a line of text, and in status.json."""

import json
import time
from dataclasses import asdict, dataclass

from skerry.cluster.search.status import NAME
from skerry.cluster.storage.store import RunStore
from skerry.console.wording import count, duration


@dataclass(frozen=True)
class ScreenProgress:
    """`seconds` is the time since this start, at which `resumed_from` curves were fitted."""

    curves: int
    fitted: int
    resumed_from: int
    seconds: float
    workers: int

    def __str__(self) -> str:
        parts = [duration(self.seconds), f"{self.fitted:,} of {count(self.curves, 'curve')}"]
        if self.fitted == self.curves:
            parts.append("writing the results")
        elif rate := (self.fitted - self.resumed_from) / max(self.seconds, 1e-3):
            parts += [f"{rate:,.0f}/s", f"{duration((self.curves - self.fitted) / rate)} left"]
        if self.workers:
            parts.append(count(self.workers, "Ray worker"))
        return " | ".join(parts)


def write_status(store: RunStore, state: str, progress: ScreenProgress, **details: str) -> None:
    """Write the keys of a fit's status too, so that one reader serves both."""
    status = {"format": 1, "kind": "screen", "state": state, **asdict(progress)}
    status |= {"epoch": None, "checkpoint_epoch": None, "cost": None}
    status |= {"updated": round(time.time(), 3), **details}
    store.write(NAME, json.dumps(status, indent=2).encode() + b"\n")
