"""One step of an explicit and of a stiff method, in every lane at once.

The methods are Tsitouras's 5(4) pair and Steinebach's Rodas5P. After `attempt`,
the system's `point` is the end of the step. Both methods interpolate in one form:

    x(s) = x + s (d + (1 - s) (p + s (q + (1 - s) r))),  d = end - x,  0 <= s <= 1
"""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from skerry.models.integrator.rate_law import RateLaw
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace

_STAGES = 8
"""Vectors that either method keeps for each state."""

Floor: TypeAlias = Callable[[Value], Value]
"""Gives the size below which a state's error is absolute rather than relative."""


class Stepper(Protocol):
    """A method whose estimate of the local error shrinks as the fifth power of the step."""

    def restart(self, changed: Value) -> None:
        """Take note of the lanes whose states or coefficients have changed from outside."""

    def attempt(self, h: Value, live: Value, tried: Value) -> tuple[Value, Value]:
        """Return the squared error, summed over states, and where stability limits the step.

        A lane that is `live` and not `tried` wants only the stiff method's factors.
        """

    def bends(self, state: Value, h: Value, change: Value) -> tuple[Value, Value, Value]:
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
    def __init__(self, code: Code, space: Workspace, system: RateLaw, floor: Floor) -> None:
        self.code, self.system, self.x, self._floor = code, system, system.x, floor
        self._memory = space.take(system.states * _STAGES)

    def stage(self, state: Value) -> Array:
        return self._memory.after(state * _STAGES)

    def stages(self, state: Value, count: int) -> list[Value]:
        return [self.stage(state)[index] for index in range(count)]

    def weight(self, state: Value) -> Value:
        size = self.code.at_least(abs(self.system.point[state]), abs(self.x[state]))
        return 1.0 / (size + self._floor(state))

    def evaluate_start(self, live: Value) -> None:
        for state in self.code.range(0, self.system.states):
            self.system.put(state, self.x[state])
        self.system.update(live)


class Tsitouras(_Stages):
    """Explicit, of order 5. The last stage of one step is the first of the next."""

    A = (
        (0.161,),
        (-0.008480655492356989, 0.335480655492357),
        (2.8971530571054935, -6.359448489975075, 4.3622954328695815),
        (5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525),
        (5.86145544294642, -12.92096931784711, 8.159367898576159, -0.071584973281401,
         -0.028269050394068383),
        (0.09646076681806523, 0.01, 0.4798896504144996, 1.379008574103742, -3.290069515436081,
         2.324710524099774),
    )  # fmt: skip
    ERROR = (-0.001780011052225777, -0.0008164344596567469, 0.007880878010261995,
             -0.1447110071732629, 0.5823571654525552, -0.45808210592918697, 1 / 66)  # fmt: skip
    DENSE = (-1.0530884977290216, 0.1017, 2.490627285651253, -16.548102889244902,
             47.37952196281928, -34.87065786149661, 2.5)  # fmt: skip
    STIFF = 2.0  # h times the largest eigenvalue; the method is stable up to 3.5

    def restart(self, changed: Value) -> None:
        self.evaluate_start(changed)
        for state in self.code.range(0, self.system.states):
            k = self.stage(state)
            k[0] = self.code.select(changed, self.system.slope(state), k[0])

    def attempt(self, h: Value, live: Value, tried: Value) -> tuple[Value, Value]:
        code, system = self.code, self.system
        for index, weights in enumerate(self.A):
            for state in code.range(0, system.states):
                if index:
                    self.stage(state)[index] = system.slope(state)
                slope = combine(weights, self.stages(state, index + 1))
                point = code.fma(h, slope, self.x[state])
                if index == 5:  # for the stiffness test
                    self.stage(state)[7] = point - system.point[state]
                system.put(state, point)
            system.update(live)
        error, rise, run = (code.vector(0.0) for _ in range(3))
        for state in code.range(0, system.states):
            self.stage(state)[6] = system.slope(state)
            k, weight = self.stages(state, 8), self.weight(state)
            for total, part in ((error, combine(self.ERROR, k)), (rise, k[6] - k[5]), (run, k[7])):
                weighted = part * weight
                total.now = code.fma(weighted, weighted, total.now)
        return h * h * error.now, h * h * rise.now > self.STIFF**2 * run.now

    def bends(self, state: Value, h: Value, change: Value) -> tuple[Value, Value, Value]:
        k = self.stages(state, 7)
        p = h * k[0] - change
        return p, change - h * k[6] - p, h * combine(self.DENSE, k)

    def advance(self, accepted: Value) -> None:
        for state in self.code.range(0, self.system.states):
            k = self.stage(state)
            k[0] = self.code.select(accepted, k[6], k[0])
            self.x[state] = self.code.select(accepted, self.system.point[state], self.x[state])


class Rodas(_Stages):
    """Rodas5P: a Rosenbrock method of order 5, L-stable and stiffly accurate."""

    GAMMA = 0.21193756319429014
    _LAST = (-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256,
             0.030198172008377946)  # fmt: skip
    A = (
        (3.0,),
        (2.849394379747939, 0.45842242204463923),
        (-6.954028509809101, 2.489845061869568, -10.358996098473584),
        (2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641),
        _LAST,
        (*_LAST, 1.0),
        (*_LAST, 1.0, 1.0),
    )
    C = (
        (-14.155112264123755,),
        (-17.97296035885952, -2.859693295451294),
        (147.12150275711716, -1.41221402718213, 71.68940251302358),
        (165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306),
        (24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125,
         -0.6610691825249471),
        (30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783,
         -19.097331116725623, -28.087943162872662),
        (37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047,
         -40.06618937091002, -54.66780262877968, -9.48861652309627),
    )  # fmt: skip
    DENSE = (
        (25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204,
         0.524948541321073, 1.1241088310450404, 0.4272876194431874, -0.17202221070155493),
        (-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796,
         20.176138334709044, 15.98066361424651, -6.789040303419874, -6.710236069923372),
        (11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643,
         -52.072871366152654, -59.78993625266729, -0.15582684282751913, 4.883087185713722),
    )  # fmt: skip

    def restart(self, changed: Value) -> None:
        self.evaluate_start(changed)

    def attempt(self, h: Value, live: Value, tried: Value) -> tuple[Value, Value]:
        code, error = self.code, self.code.vector(0.0)
        rate = 1.0 / code.at_least(h, 1e-100)  # a step may have no length
        self.evaluate_start(live)
        self.system.factor(rate * (1 / self.GAMMA), live)
        with code.when(tried.any()):
            error.now = self._stages(rate, live)
        return error.now, live & ~live

    def _stages(self, rate: Value, live: Value) -> Value:
        code, system, vector = self.code, self.system, self.system.vector
        for state in code.range(0, system.states):
            vector[state] = system.slope(state)
        for index, (a, c) in enumerate(zip(self.A, self.C, strict=True)):
            system.solve()
            for state in code.range(0, system.states):
                self.stage(state)[index] = vector[state]
                system.put(state, combine(a, self.stages(state, index + 1), self.x[state]))
            system.update(live)
            for state in code.range(0, system.states):
                earlier = combine(c, self.stages(state, index + 1))
                vector[state] = code.fma(rate, earlier, system.slope(state))
        system.solve()
        error = code.vector(0.0)
        for state in code.range(0, system.states):
            self.stage(state)[len(self.A)] = vector[state]
            # The fluxes are known to be finite at the embedded solution. If the last small
            # correction would empty a state, which may be an inhibitor, it is left out.
            embedded = system.point[state]
            end = embedded + vector[state]
            emptied = (end <= 0.0) & (embedded > 0.0) & (code.reals("guard")[state] > 0.0)
            system.point[state] = code.select(emptied, embedded, end)
            weighted = vector[state] * self.weight(state)
            error.now = code.fma(weighted, weighted, error.now)
        return error.now

    def bends(self, state: Value, h: Value, change: Value) -> tuple[Value, Value, Value]:
        k = self.stages(state, len(self.A) + 1)
        p, linear, square = (combine(weights, k) for weights in self.DENSE)
        return p, linear + square, -square

    def advance(self, accepted: Value) -> None:
        for state in self.code.range(0, self.system.states):
            self.x[state] = self.code.select(accepted, self.system.point[state], self.x[state])
