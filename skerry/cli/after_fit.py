"""What `analyze`, `predict` and `sample` share: each runs here or on a service, and resumes."""

from typing import Any

import skerry
from skerry.cli.process import FAILED, INTERRUPTED, stop
from skerry.cli.remote import work_on
from skerry.models.core.errors import InputError

_OUTCOMES = {"analyze": "Uncertainty", "predict": "Prediction", "sample": "Posterior"}


def carried_out(
    command: str,
    run: str,
    asked: dict[str, Any],
    workers: int | None,
    address: str | None,
    server: str | None,
    quiet: bool,
) -> Any:
    """Return what the function of this name would, or end the process."""
    if server and (workers is not None or address):
        raise InputError(
            "--workers and --address are for a local analysis. Leave them out with --server, "
            "since the service places its runs."
        )
    try:
        if server:
            work_on(server, command, run, asked, quiet)
            return getattr(skerry, _OUTCOMES[command]).load(run)
        placed = {"workers": workers, "address": address, "progress": not quiet}
        return getattr(skerry, command)(run, **asked, **placed)
    except KeyboardInterrupt:
        stop(INTERRUPTED, "Interrupted. The same command goes on from here.")
    except skerry.AnalysisError as error:
        stop(FAILED, f"error: {error}\nThe same command goes on from here.")
