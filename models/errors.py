"""The error that users can mend."""


class InputError(ValueError):
    """Bad input. The message names the file, the row or key, the cause and the fix."""


class SimulationError(RuntimeError):
    """The model cannot be integrated with the parameters given."""


class HopelessError(InputError):
    """Every candidate that a search has tried has failed."""
