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


def skip_pandas() -> None:
    """Keep pyarrow from importing pandas, a quarter of a second, to see if arrays are its own.

    pyarrow looks once and remembers. pandas can still be imported and used afterwards.
    """
    import pyarrow as pa

    class NoPandas:
        def find_spec(self, name: str, path: object, target: object = None) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, finder := NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)
