"""The partial derivatives of a system: all that differs between systems' sensitivity equations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from skerry.models.core.arrays import Floats, Ints
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace


class SlopeLaw(Protocol):
    """The part of a kernel that works them out, at a point in each lane."""

    x: Array  # the states, and then the latches
    coefficients: Array
    results: Array  # the derivatives by the terms, and then by the uses

    def __init__(self, code: Code, space: Workspace) -> None: ...

    def restart(self) -> None:
        """Take note that the coefficients have changed."""

    def update(self, record: Value) -> None:
        """Fill `results`. Each lane's point is that of this kind of `Record`."""


@dataclass(frozen=True, eq=False)
class Slopes:
    """Some *fluxes* change the states. A *term* is a state in a flux, and a *use* a coefficient.

    In a jump, the changes are sudden, and further states stand for the times of switches and for
    what events remember.
    """

    states: int
    change_start: Ints  # by flux
    change_state: Ints
    change_weight: Floats
    term_flux: Ints
    term_state: Ints
    use_flux: Ints
    use_coefficient: Ints
    law: type[SlopeLaw]
    arguments: Callable[[int], dict[str, Any]]  # of the law, for so many lanes
    operations: float
    damps_itself: bool = False  # the Jacobian's diagonal tells how fast its modes are
