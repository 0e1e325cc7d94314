"""What the steppers need of a model."""

from typing import Protocol

from skerry.models.kernel.emit import Array, Value


class RateLaw(Protocol):
    """Evaluate by calling `put` for every state, then `update`, then `slope`."""

    states: Value
    size: Value  # of `coefficients`
    coefficients: Array
    x: Array  # the states at the start of a step
    point: Array  # as they were last `put`
    vector: Array

    def restart(self) -> None:
        """Take note that the coefficients may have changed."""

    def put(self, state: Value, value: Value) -> None: ...

    def update(self, live: Value) -> None: ...

    def slope(self, state: Value) -> Value: ...

    def update_turnover(self) -> None: ...

    def turnover(self, state: Value) -> Value:
        """Return the sum of all flows into and out of a state."""

    def floor(self, state: Value) -> Value:
        """Return the size below which a state's error is usually absolute."""

    def size_of(self, state: Value) -> Value:
        """Return the size beside which a state is small or large."""

    def linearise(self, shift: Value, live: Value) -> Array:
        """Return `shift` I - the Jacobian at the last `update`, in the pattern of its factors."""

    def factor(self, shift: Value, live: Value) -> None:
        """Factor that matrix. Both spoil `vector`."""

    def pivot(self, state: Value) -> Value:
        """Return the reciprocal of a state's pivot."""

    def solve(self) -> None:
        """Solve in `vector`."""
