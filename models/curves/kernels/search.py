"""The kernels that fit curves: evolution followed by hill-climbing, and profile intervals."""

from collections.abc import Sequence

from skerry.models.curves.kernels.climb import INF, Climber
from skerry.models.curves.kernels.lanes import LINEAR, CurveLanes
from skerry.models.kernel.emit import Array, Code, Value, Variable


def evolve_curves(code: Code, shape: str) -> None:
    """Write the kernel that finds each curve's best fit.

    A steep curve has a minimum near every dose, so the population has a niche for each anchor
    and band of steepness. Each generation, a niche's tournament winner has a brood of mutants.
    The best winners of each band climb, and the best of those climbs on to full precision.

    `draws` holds, for each niche, generation and individual, one number from -1 to 1 per gene.
    All curves share them.
    """
    curves = CurveLanes(code, shape)
    climber, width = Climber(curves), curves.genes + 1
    count, bands = code.integer("finalists"), code.integer("bands")
    finalists = curves.space.take((count * bands + 1) * width)
    for _ in curves.groups():
        last = count * bands
        for rank in code.range(0, last + 1):
            _store(finalists.after(rank * width), [INF, *curves.lower[LINEAR:]])
        for band in code.range(0, bands):
            for niche in code.range(0, curves.most_anchors + 2):
                entrant = _evolve_niche(curves, niche, band)
                entrant[0].now = code.select(niche < curves.anchor_count + 2, entrant[0].now, INF)
                for rank in code.range(band * count, (band + 1) * count):
                    _exchange(finalists.after(rank * width), entrant)
        for rank in code.range(0, last + 1):
            genes = [finalists[rank * width + j] for j in range(1, width)]
            rough = rank < last
            climber.climb(genes, code.select(rough, 1e-5, 1e-12), code.select(rough, 10, 100))
            reached = [climber.cost, *climber.point[LINEAR:]]
            _exchange(finalists.after(last * width), [code.variable(v.now) for v in reached])
        curves.row("cost")[0] = climber.cost.now
        for j, parameter in enumerate(climber.point):
            curves.row("point", j)[0] = parameter.now
        size = len(climber.point)
        for (i, j), entry in climber.covariance().items():
            for index in {i * size + j, j * size + i}:
                curves.row("covariance", index)[0] = entry


def _evolve_niche(curves: CurveLanes, niche: Value, band: Value) -> list[Variable]:
    """Return the cost and genes of a niche's last winner."""
    code = curves.code
    anchor = curves.anchors[niche]
    below = curves.anchors[code.at_least(niche - 1, 0)]
    above = curves.anchors[code.at_most(niche + 1, curves.most_anchors + 1)]
    lower = [0.5 * (below + anchor), *curves.lower[LINEAR + 1 :]]
    upper = [0.5 * (anchor + above), *curves.upper[LINEAR + 1 :]]
    if curves.genes > 1:
        height, edges = upper[1] - lower[1], code.reals("band_edges").after(band)
        lower[1], upper[1] = (code.fma(edges[i], height, lower[1]) for i in range(2))
    centre = [anchor, *(0.5 * (a + b) for a, b in zip(lower[1:], upper[1:], strict=True))]
    winner = [code.vector(INF), *(code.variable(gene) for gene in centre)]
    draws, cursor = code.reals("draws"), code.variable(niche * code.integer("draws_per_niche"))
    for generation in code.range(0, code.integer("generations") + 1):
        parent = [gene.now for gene in winner[1:]]
        size = code.select(generation > 0, code.integer("brood"), code.integer("founders"))
        for _ in code.range(0, size):
            child = []
            for j, (gene, a, b, c) in enumerate(zip(parent, lower, upper, centre, strict=True)):
                u = draws[cursor.now + j]
                moved = code.fma(u, code.select(u < 0.0, c - a, b - c), gene)
                child.append(code.at_most(code.at_least(moved, a), b))
            cursor.now += curves.genes
            cost = curves.solve(child)[0]
            better = cost < winner[0].now
            for variable, value in zip(winner, (cost, *child), strict=True):
                variable.now = code.select(better, value, variable.now)
    return winner


def _store(place: Array, values: Sequence[Value | float]) -> None:
    for j, value in enumerate(values):
        place[j] = value


def _exchange(place: Array, entrant: Sequence[Variable]) -> None:
    """Leave the cheaper individual in the place, and the other in `entrant`."""
    code, better = place.code, entrant[0].now < place[0]
    for j, variable in enumerate(entrant):
        held = place[j]
        place[j] = code.select(better, variable.now, held)
        variable.now = code.select(better, held, variable.now)


def profile_curves(code: Code, shape: str, index: int) -> None:
    """Write the kernel that finds where a plateau or the midpoint raises the cost by `allowance`.

    The other parameters are fitted anew at each value. The root of the rise is nearly linear
    in the distance, so secants find it. An end is infinite if it is the bounds, on that parameter
    or on a plateau, that cut it off and not the data.
    """
    curves = CurveLanes(code, shape)
    climber = Climber(curves)
    for _ in curves.groups():
        best = [curves.row("point", j)[0] for j in range(LINEAR + curves.genes)]
        for side in code.range(0, 2):
            sign = code.select(side > 0, 1.0, -1.0)
            bound = code.select(side > 0, curves.upper[index], curves.lower[index])
            distance = _profile_side(climber, index, best, sign, abs(bound - best[index]))
            end = code.fma(sign, distance, best[index])
            for row in range(2):
                with code.when(side.equals(row)):
                    curves.row("ends", row)[0] = end


def _profile_side(
    climber: Climber, index: int, best: Sequence[Value], sign: Value, room: Value
) -> Value:
    code, curves = climber.code, climber.curves
    first = max(index + 1, LINEAR)  # of the genes that are fitted anew
    near, near_rise, far, far_rise = (code.vector(x) for x in (0.0, 0.0, INF, INF))
    distance = code.variable(code.at_most(curves.row("guess")[0], room))
    others = [code.variable(gene) for gene in best[first:]]
    live, rounds = code.vector(1), code.variable(0)
    with code.repeat(lambda: (live.now > 0).any() & (rounds.now < 24)):
        here = distance.now
        value, genes = code.fma(sign, here, best[index]), [gene.now for gene in others]
        if index == LINEAR:
            climber.climb([value, *genes], 1e-3, 10, pinned=True)
        else:
            box = curves.lower[index], curves.upper[index]
            curves.lower[index] = curves.upper[index] = value
            climber.climb(genes, 1e-3, 10)
            curves.lower[index], curves.upper[index] = box
        excess = code.at_least(climber.cost.now - curves.row("cost")[0], 0.0)
        rise = code.intrinsic("sqrt", excess / curves.row("allowance")[0])
        inside = rise < 1.0
        for variable, value in zip(
            (near, near_rise, *others),
            (here, rise, *(p.now for p in climber.point[first:])),
            strict=True,
        ):
            variable.now = code.select(inside, value, variable.now)
        far.now = code.select(inside, far.now, here)
        far_rise.now = code.select(inside, far_rise.now, rise)
        part = (1.0 - near_rise.now) / (far_rise.now - near_rise.now)
        between = near.now + (far.now - near.now) * code.at_most(code.at_least(part, 0.1), 0.9)
        beyond = code.at_most(here * code.at_most(1.02 / rise, 3.0), room)
        close = abs(rise - 1.0) < 0.03
        open_ended = (inside | close) & ((here >= room) | _strays(climber))
        following = code.select(close, here / rise, code.select(far.now < INF, between, beyond))
        distance.now = code.select(live.now > 0, code.select(open_ended, INF, following), here)
        live.now = code.select(close | open_ended | (far.now < 1.01 * near.now), 0, live.now)
        rounds.now += 1
    return distance.now


def _strays(climber: Climber) -> Value:
    """Find the lanes in which a free plateau is as far from the data as `remote`."""
    curves, remote = climber.curves, climber.code.real("remote")
    start, end = (
        (abs(climber.point[i].now) >= remote) & (curves.lower[i] < curves.upper[i])
        for i in range(LINEAR)
    )
    return start | end
