"""Binary coding, crossover and mutation (MGA sections 2.5 and 2.6).

A chain is a row of genes, one integer for each parameter, read from the first gene's highest bit
to the last gene's lowest.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Floats, Ints

Genes: TypeAlias = NDArray[np.uint32]  # (individuals, parameters)


def encode(unit: Floats, bits: int, gray: bool) -> Genes:
    """Code points of the unit cube on an even grid that includes its faces."""
    genes: Genes = np.rint(np.clip(unit, 0, 1) * (2**bits - 1)).astype(np.uint32)
    return genes ^ (genes >> np.uint32(1)) if gray else genes


def decode(genes: Genes, bits: int, gray: bool) -> Floats:
    """Undo `encode`. Every chain decodes to a point of the cube."""
    if gray:
        for doubling in range((bits - 1).bit_length()):
            genes = genes ^ (genes >> np.uint32(2**doubling))
    return genes / float(2**bits - 1)


def crossover_masks(
    pairs: int, parameters: int, bits: int, points: tuple[int, int], rng: np.random.Generator
) -> Genes:
    """Return, for each pair of parents, the bits that they exchange."""
    gaps = parameters * bits - 1
    counts = np.minimum(rng.integers(*points, size=pairs, endpoint=True), gaps)
    pair, gap = _distinct_draws(counts, gaps, rng)
    gene, kept = np.divmod(gap + 1, bits)
    whole = 2**bits - 1
    tail = (whole >> kept).astype(np.uint32)
    # A cut inverts the tail of its own gene and every later gene. Record the changes from one
    # gene's mask to the next, then run along the chain.
    changes = np.zeros((pairs, parameters + 1), dtype=np.uint32)
    np.bitwise_xor.at(changes, (pair, gene), tail)
    np.bitwise_xor.at(changes, (pair, gene + 1), tail ^ np.uint32(whole))
    return np.bitwise_xor.accumulate(changes[:, :-1], axis=1, dtype=np.uint32)


def mutate(genes: Genes, bits: int, rate: float, rng: np.random.Generator) -> Genes:
    """Flip each bit with probability `rate`. Only the flips are drawn."""
    total = genes.size * bits
    flips = rng.choice(total, rng.binomial(total, rate), replace=False, shuffle=False)
    gene, bit = np.divmod(flips, bits)
    mutants = genes.flatten()
    np.bitwise_xor.at(mutants, gene, (1 << bit).astype(np.uint32))
    return mutants.reshape(genes.shape)


def _distinct_draws(counts: Ints, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw `counts[i]` different numbers below `size` for each row i; return rows and numbers.

    This is Floyd's sampling algorithm, on all rows at once.
    """
    drawn = np.empty((len(counts), counts.max()), dtype=np.int64)
    for turn in range(counts.max()):
        top = size - counts + turn
        draw = rng.integers(top, endpoint=True)
        drawn[:, turn] = np.where((drawn[:, :turn] == draw[:, None]).any(axis=1), top, draw)
    rows, turns = np.nonzero(np.arange(counts.max()) < counts[:, None])
    return rows, drawn[rows, turns]
