"""Measures how many different patterns a family of shapes can take at a curve's doses.

Centred and scaled to length 1, a shape's values at the doses are a point on a sphere. Two free
genes sweep out a surface, whose area and perimeter give the p-value of the best fit.
"""

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.curves.kernels.lanes import LINEAR, CurveLanes
from skerry.models.kernel.emit import Code, Value


def quadrature(order: int) -> Floats:
    """Return rows of node and weight on [0, 1]: Gauss-Legendre, and both ends with no weight."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return np.array([[0, 0], *zip((nodes + 1) / 2, weights / 2, strict=True), [1, 0]])


def measure_curves(code: Code, shape: str, second: int) -> None:
    """Write the kernel that integrates over the midpoint, gap by gap, and over one other gene."""
    curves = CurveLanes(code, shape)
    rule, nodes = code.reals("rule"), code.integer("nodes")
    for _ in curves.groups():
        area, perimeter = code.vector(0.0), code.vector(0.0)
        genes = curves.lower[LINEAR:]
        least, height = genes[second], curves.upper[LINEAR + second] - genes[second]
        for gap in code.range(0, curves.most_anchors + 1):
            left, width = curves.anchors[gap], curves.anchors[gap + 1] - curves.anchors[gap]
            for i in code.range(0, nodes):
                genes[0], along = code.fma(rule[2 * i], width, left), rule[2 * i + 1] * width
                side = (gap + i).equals(0) | (gap.equals(curves.anchor_count) & i.equals(nodes - 1))
                for j in code.range(0, nodes):
                    genes[second] = code.fma(rule[2 * j], height, least)
                    across = rule[2 * j + 1] * height
                    first, cross, other = _metric(curves, genes, second)
                    area.now += along * across * _root(first * other - cross * cross)
                    edge = j.equals(0) | j.equals(nodes - 1)
                    perimeter.now += code.select(edge, along * _root(first), 0.0)
                    perimeter.now += code.select(side, across * _root(other), 0.0)
        curves.row("measures", 0)[0], curves.row("measures", 1)[0] = area.now, perimeter.now


def _root(value: Value) -> Value:
    return value.code.intrinsic("sqrt", value.code.select(value > 0.0, value, 0.0))


def _metric(curves: CurveLanes, genes: list[Value], second: int) -> list[Value]:
    """Return the products of the unit pattern's derivatives by the two genes."""
    code = curves.code
    # A share near 1 has lost its digits. Its complement is the same pattern, and has not.
    share = curves.share(genes, code.select(genes[0] < curves.anchors[1], -1.0, 1.0))
    means = [code.vector(0.0) for _ in range(3)]
    sums = {(a, b): code.vector(0.0) for a in range(3) for b in range(a, 3)}
    for i in code.range(0, curves.doses):
        g, derivatives = share(curves.x[i])
        columns = g, derivatives[0], derivatives[second]
        for mean, column in zip(means, columns, strict=True):
            mean.now += curves.w[i] * column
        for (a, b), total in sums.items():
            total.now = code.fma(curves.w[i] * columns[a], columns[b], total.now)
    c = {(a, b): total.now - means[a].now * means[b].now for (a, b), total in sums.items()}
    inverse = code.select(c[0, 0] > 1e-11 * sums[0, 0].now + 1e-200, 1.0 / c[0, 0], 0.0)
    return [(c[a, b] - c[0, a] * inverse * c[0, b]) * inverse for a, b in ((1, 1), (1, 2), (2, 2))]
