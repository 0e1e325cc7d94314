"""The error that users can mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the file, the row or key, the cause and the fix."""


class SimulationError(RuntimeError):
    """The model cannot be integrated with the parameters given."""


class HopelessError(InputError):
    """Every candidate that a search has tried has failed."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put a place before the messages that name only a cause."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise InputError(f"{place}: a formula is nested too deeply. Simplify it.") from None
