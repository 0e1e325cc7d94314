"""One step of an explicit and of a stiff method, in every lane at once.

The coefficients are those of Hairer, Norsett and Wanner, Solving Ordinary Differential
Equations I (Dormand-Prince 5(4), section II.5) and II (RODAS, section IV.7). After `attempt`,
the system's `point` is the end of the step. Both methods interpolate in one form:

    x(s) = x + s (d + (1 - s) (p + s (q + (1 - s) r))),  d = end - x,  0 <= s <= 1
"""

from collections.abc import Sequence
from typing import Protocol

from skerry.models.kernel.emit import Array, Code, Operand, Value
from skerry.models.kernel.power_law import PowerLaw
from skerry.models.kernel.sparse_lu import SparseLU
from skerry.models.kernel.workspace import Workspace


class Stepper(Protocol):
    error_order: int  # the local error estimate shrinks as this power of the step

    def restart(self, live: Value) -> None:
        """Take note that the states or the coefficients have changed from outside."""

    def attempt(self, h: Value, live: Value) -> tuple[Value, Value]:
        """Return the squared error, summed over states, and where stability limits the step."""

    def bends(self, state: Value, h: Value, change: Value) -> tuple[Value, Value, Operand]:
        """Return p, q and r."""

    def advance(self, accepted: Value) -> None:
        """Move the lanes that accept the step to its end."""


def combine(weights: Sequence[float], values: Sequence[Value], start: Value | None = None) -> Value:
    """Return start + the sum of weight * value, leaving out zero weights."""
    for weight, value in zip(weights, values, strict=False):
        if weight:
            start = weight * value if start is None else value.code.fma(weight, value, start)
    assert start is not None
    return start


class _Stages:
    def __init__(self, code: Code, space: Workspace, system: PowerLaw, x: Array, count: int):
        self.code, self.system, self.x = code, system, x
        self._memory, self._count = space.take(system.states * count), count
        self._floor = code.reals("error_floor")

    def stage(self, state: Value) -> Array:
        return self._memory.after(state * self._count)

    def stages(self, state: Value, count: int) -> list[Value]:
        return [self.stage(state)[index] for index in range(count)]

    def weight(self, state: Value) -> Value:
        size = self.code.at_least(abs(self.system.point[state]), abs(self.x[state]))
        return 1.0 / (size + self._floor[state])

    def evaluate_start(self, live: Value) -> None:
        for state in self.code.range(0, self.system.states):
            self.system.put(state, self.x[state])
        self.system.update(live)


class DormandPrince(_Stages):
    """Explicit, of order 5. The last stage of one step is the first of the next."""

    error_order = 5
    A = (
        (1 / 5,),
        (3 / 40, 9 / 40),
        (44 / 45, -56 / 15, 32 / 9),
        (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
        (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
        (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
    )
    ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
    DENSE = (
        -12715105075 / 11282082432,
        0,
        87487479700 / 32700410799,
        -10690763975 / 1880347072,
        701980252875 / 199316789632,
        -1453857185 / 822651844,
        69997945 / 29380423,
    )
    STIFF = 2.0  # h times the largest eigenvalue; the method is stable up to 3.3

    def __init__(self, code: Code, space: Workspace, system: PowerLaw, x: Array) -> None:
        super().__init__(code, space, system, x, 7)

    def restart(self, live: Value) -> None:
        self.evaluate_start(live)
        for state in self.code.range(0, self.system.states):
            self.stage(state)[0] = self.system.slope(state)

    def attempt(self, h: Value, live: Value) -> tuple[Value, Value]:
        code, system = self.code, self.system
        for index, weights in enumerate(self.A):
            for state in code.range(0, system.states):
                if index:
                    self.stage(state)[index] = system.slope(state)
                slope = combine(weights, self.stages(state, index + 1))
                point = code.fma(h, slope, self.x[state])
                if index == 5:  # the second stage is spent; its place serves the stiffness test
                    self.stage(state)[1] = point - system.point[state]
                system.put(state, point)
            system.update(live)
        error, rise, run = (code.vector(0.0) for _ in range(3))
        for state in code.range(0, system.states):
            self.stage(state)[6] = system.slope(state)
            k, weight = self.stages(state, 7), self.weight(state)
            for total, part in ((error, combine(self.ERROR, k)), (rise, k[6] - k[5]), (run, k[1])):
                weighted = part * weight
                total.now = code.fma(weighted, weighted, total.now)
        return h * h * error.now, h * h * rise.now > self.STIFF**2 * run.now

    def bends(self, state: Value, h: Value, change: Value) -> tuple[Value, Value, Operand]:
        k = self.stages(state, 7)
        p = h * k[0] - change
        return p, change - h * k[6] - p, h * combine(self.DENSE, k)

    def advance(self, accepted: Value) -> None:
        for state in self.code.range(0, self.system.states):
            k = self.stage(state)
            k[0] = self.code.select(accepted, k[6], k[0])
            self.x[state] = self.code.select(accepted, self.system.point[state], self.x[state])


class Rodas(_Stages):
    """A Rosenbrock method of order 4, L-stable and stiffly accurate."""

    error_order = 4
    GAMMA = 0.25
    A = (
        (1.544,),
        (0.9466785280815826, 0.2557011698983284),
        (3.314825187068521, 2.896124015972201, 0.9986419139977817),
        (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950),
        (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1.0),
    )
    C = (
        (-5.6688,),
        (-2.430093356833875, -0.2063599157091915),
        (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
        (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160),
        (8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
         -6.058818238834054),
    )  # fmt: skip
    DENSE = (
        (10.12623508344586, -7.487995877610167, -34.80091861555747, -7.992771707568823,
         1.025137723295662),
        (-0.6762803392801253, 6.087714651680015, 16.43084320892478, 24.76722511418386,
         -6.594389125716872),
    )  # fmt: skip

    def __init__(self, code: Code, space: Workspace, system: PowerLaw, x: Array) -> None:
        super().__init__(code, space, system, x, len(self.A) + 1)
        self._lu = SparseLU(code)
        self._vector, self._matrix = space.take(system.states), space.take(self._lu.size)

    def restart(self, live: Value) -> None:
        self.evaluate_start(live)

    def attempt(self, h: Value, live: Value) -> tuple[Value, Value]:
        code, system, vector = self.code, self.system, self._vector
        rate = 1.0 / code.at_least(h, 1e-100)  # a step may have no length
        self.evaluate_start(live)
        for at in code.range(0, self._lu.size):
            self._matrix[at] = 0.0
        for row in code.range(0, system.states):
            self._matrix[self._lu.diagonal[row]] = rate * (1 / self.GAMMA)
        system.subtract_jacobian(self._matrix, vector, live)
        self._lu.factor(self._matrix, vector)
        for state in code.range(0, system.states):
            vector[state] = system.slope(state)
        for index, (a, c) in enumerate(zip(self.A, self.C, strict=True)):
            self._lu.solve(self._matrix, vector)
            for state in code.range(0, system.states):
                self.stage(state)[index] = vector[state]
                system.put(state, combine(a, self.stages(state, index + 1), self.x[state]))
            system.update(live)
            for state in code.range(0, system.states):
                earlier = combine(c, self.stages(state, index + 1))
                vector[state] = code.fma(rate, earlier, system.slope(state))
        self._lu.solve(self._matrix, vector)
        error = code.vector(0.0)
        for state in code.range(0, system.states):
            system.point[state] += vector[state]
            weighted = vector[state] * self.weight(state)
            error.now = code.fma(weighted, weighted, error.now)
        return error.now, live & ~live

    def bends(self, state: Value, h: Value, change: Value) -> tuple[Value, Value, Operand]:
        k = self.stages(state, len(self.A))
        return combine(self.DENSE[0], k), combine(self.DENSE[1], k), 0.0

    def advance(self, accepted: Value) -> None:
        for state in self.code.range(0, self.system.states):
            self.x[state] = self.code.select(accepted, self.system.point[state], self.x[state])
