"""Puts one curve in each vector lane, and solves its linear parameters within their bounds.

A model is `start * (1 - g) + end * g`, where g is its shape. The exponential is instead
`start + end * g`, with `start` fixed at the data's zero. A curve's replicates arrive as one
weighted mean per dose; its weights sum to 1, and its weighted responses to 0.

Short curves are padded with doses of weight 0, which add exactly nothing to any sum.
"""

from collections.abc import Iterator, Sequence

from skerry.models.curves.kernels.shapes import SHAPES, ZERO_DOSE, Share
from skerry.models.kernel.emit import Array, Code, Operand, Value
from skerry.models.kernel.workspace import Workspace

LINEAR = 2
"""Parameters that come before the genes."""

MOST_ANCHORS = 32
SCRATCH_PER_DOSE, SCRATCH_FIXED = 8, 256
_TINY = 1e-300


class CurveLanes:
    """The curves now in the lanes. Per-curve arguments have one row for each quantity."""

    def __init__(self, code: Code, shape: str) -> None:
        self.code, self._anchored = code, shape == "exponential"
        self._shape, self.genes = SHAPES[shape]
        self.space, self.capacity = Workspace(code), code.integer("capacity")
        self.x, self.y, self.w = (self.space.take(self.capacity) for _ in range(3))
        # The midpoint's lower bound, some of the positive doses in order, and its upper bound.
        self.anchors = self.space.take(MOST_ANCHORS + 2)

    def groups(self) -> Iterator[None]:
        """Loop over the curves, a vector at a time."""
        code = self.code
        for self._group in code.range(0, code.integer("groups")):
            size = LINEAR + self.genes
            self.lower = [self.row("lower", i)[0] for i in range(size)]
            self.upper = [self.row("upper", i)[0] for i in range(size)]
            self.anchor_count = self._counts("anchor_count")[0]
            self.doses, self.most_anchors = self._most("count"), self._most("anchor_count")
            self._gather()
            total = code.vector(0.0)
            for i in code.range(0, self.doses):
                total.now = code.fma(self.w[i] * self.y[i], self.y[i], total.now)
            self._total = total.now
            yield

    def row(self, name: str, index: int = 0) -> Array:
        """Return these curves' place in one row of an argument."""
        rows = self.code.reals(name, self.code.lanes)
        return rows.after(self.code.integer("groups") * index + self._group)

    def share(self, genes: Sequence[Value], sign: "Operand | None" = None) -> Share:
        """Return the shape with these genes."""
        default = self.code.real("direction") if self._anchored else 1.0
        return self._shape(genes, default if sign is None else sign)

    def clip(self, value: Value, index: int) -> Value:
        """Bring a parameter within its bounds."""
        return self.code.at_most(self.code.at_least(value, self.lower[index]), self.upper[index])

    def rise(self, start: Value, end: Value) -> Value:
        """Return the multiplier of the shape."""
        return end if self._anchored else end - start

    def solve(self, genes: Sequence[Value], keep: Array | None = None) -> tuple[Value, ...]:
        """Return the cost, start and end of the best fit with these genes.

        `keep` receives the share and its derivatives at each dose.
        """
        code, share = self.code, self.share(genes)
        mean, square, product = (code.vector(0.0) for _ in range(3))
        for i in code.range(0, self.doses):
            g, derivatives = share(self.x[i])
            weighted = self.w[i] * g
            mean.now += weighted
            square.now = code.fma(weighted, g, square.now)
            product.now = code.fma(weighted, self.y[i], product.now)
            if keep is not None:
                for j, value in enumerate((g, *derivatives)):
                    keep[i * (self.genes + 1) + j] = value
        return self._linear(mean.now, code.at_least(square.now, _TINY), product.now)

    def _linear(self, mean: Value, square: Value, product: Value) -> tuple[Value, ...]:
        code = self.code
        variance = code.at_least(square - mean * mean, _TINY)

        def costed(start: Value, end: Value) -> tuple[Value, ...]:
            rise = self.rise(start, end)
            offset = code.fma(rise, mean, start)
            cost = self._total + rise * (rise * variance - 2.0 * product) + offset * offset
            return cost, start, end

        if self._anchored:
            return costed(self.lower[0], self.clip((product - self.lower[0] * mean) / square, 1))
        rise = product / variance
        start, end = self.clip(-rise * mean, 0), self.clip(rise - rise * mean, 1)
        inside = start.equals(-rise * mean) & end.equals(rise - rise * mean)
        best = [code.variable(value) for value in costed(start, end)]

        def replace(where: Value, fit: Sequence[Value]) -> None:
            for variable, value in zip(best, fit, strict=True):
                variable.now = code.select(where, value, variable.now)

        # The cost is convex, so its least value in the box is on an edge that the free one breaks.
        with code.when((~inside).any()):
            rest = 1.0 - mean
            replace(~inside, costed(start, self.clip(start + (product - start * mean) / square, 1)))
            other = end - (product + end * rest) / (variance + rest * rest)
            fit = costed(self.clip(other, 0), end)
            replace(~inside & (fit[0] < best[0].now), fit)
        direction = code.real("direction")
        with code.when(abs(direction) > 0.0):
            level = self.clip(self.clip(code.vector(0.0).now, 0), 1)
            replace((best[2].now - best[1].now) * direction < 0.0, costed(level, level))
        return tuple(variable.now for variable in best)

    def _counts(self, name: str) -> Array:
        return self.code.integers(name).vectors(self.code.lanes).after(self._group)

    def _most(self, name: str) -> Value:
        most = self.code.variable(0)
        for lane in self.code.range(0, self.code.lanes):
            most.now = self.code.at_least(most.now, self._counts(name).lane(0, lane).now)
        return most.now

    def _gather(self) -> None:
        code = self.code
        for i in code.range(0, self.doses):
            self.x[i], self.y[i], self.w[i] = ZERO_DOSE, 0.0, 0.0
        for i in code.range(0, self.most_anchors + 2):
            self.anchors[i] = code.select(i > 0, self.upper[LINEAR], self.lower[LINEAR])
        for lane in code.range(0, code.lanes):
            first, count, anchors, stride = (
                self._counts(name).lane(0, lane).now
                for name in ("first", "count", "anchor_count", "anchor_stride")
            )
            for i in code.range(0, count):
                for name, into in (("x", self.x), ("y", self.y), ("w", self.w)):
                    into.lane(i, lane).now = code.reals(name)[first + i]
            for i in code.range(0, anchors):
                from_top = first + count - 1 - i * stride
                self.anchors.lane(anchors - i, lane).now = code.reals("x")[from_top]
        for i in code.range(1, self.most_anchors + 1):
            self.anchors[i] = self.clip(self.anchors[i], LINEAR)
