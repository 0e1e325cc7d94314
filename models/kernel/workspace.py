"""Scratch memory, handed out in vectors."""

from skerry.models.kernel.emit import Array, Code, Value


class Workspace:
    """Carves arrays from the caller's zeroed `scratch` argument."""

    def __init__(self, code: Code) -> None:
        self._rest = code.reals("scratch", code.lanes)

    def take(self, size: Value | int) -> Array:
        taken, self._rest = self._rest, self._rest.after(size)
        return taken
