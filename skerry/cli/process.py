"""How a command's process prints and ends."""

import json
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from skerry.console.wording import printable
from skerry.models.core.errors import InputError, SimulationError

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 75  # EX_TEMPFAIL of sysexits.h, which schedulers can be told to requeue


def run(command: Callable[[], object]) -> None:
    """Run a command, and turn each error that a user can act on into one message."""
    try:
        command()
    except InputError as error:
        stop(BAD_INPUT, f"error: {error}")
    except (SimulationError, OSError, MemoryError) as error:
        stop(FAILED, f"error: {str(error) or 'out of memory'}")


def stop(code: int, message: str) -> NoReturn:
    print(printable(message), file=sys.stderr)
    sys.exit(code)


def print_json(fields: Mapping[str, Any]) -> None:
    """Print one object. JSON has no infinity, so a number that is not finite becomes null."""
    valid = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in fields.items()
    }
    print(json.dumps(valid, indent=2, allow_nan=False))
