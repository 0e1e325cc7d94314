"""Where a model's usual symmetries would put a second optimum, given one."""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.box import Box

_MOST = 2_000  # that are looked at, whether within the bounds or not


def images(box: Box, x: Floats) -> Iterator[Floats]:
    """Yield `x` with signs changed or with values swapped, the simplest first.

    One swap is that of absorption with elimination, and two those of the amounts and the rates of
    two like terms.
    """
    for image in islice(_images(box, x), _MOST):
        if np.all((box.lower <= image) & (image <= box.upper)):
            yield image


def _images(box: Box, x: Floats) -> Iterator[Floats]:
    signed = np.flatnonzero((box.lower <= -x) & (-x <= box.upper) & (x != 0)).tolist()
    fits = (box.lower[:, None] <= x) & (x <= box.upper[:, None])
    pairs = np.argwhere(np.triu(fits & fits.T, 1))[:_MOST].tolist()

    def changed(flips: tuple[int, ...] = (), swaps: tuple[list[int], ...] = ()) -> Floats:
        image = x.copy()
        image[list(flips)] *= -1
        for pair in swaps:
            image[pair] = image[pair[::-1]]
        return image

    for number in (1, 2, 3):
        yield from (changed(flips=each) for each in combinations(signed, number))
        for swaps in islice(combinations(pairs, number), 10 * _MOST):
            if len({j for pair in swaps for j in pair}) == 2 * number:
                yield changed(swaps=swaps)
