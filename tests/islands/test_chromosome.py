import numpy as np
import pytest

from skerry.islands.evolution.chromosome import crossover_masks, decode, encode, mutate


def chains(genes, bits):
    """Spell out the bits, highest first."""
    return ((genes[..., None] >> np.arange(bits)[::-1]) & 1).reshape(len(genes), -1)


@pytest.mark.parametrize("gray", [False, True])
@pytest.mark.parametrize("bits", [2, 5, 16, 17, 32])
def test_coding_loses_at_most_half_a_grid_step(bits, gray):
    unit = np.append(np.random.default_rng(1).random(500), [0, 1])
    again = decode(encode(unit, bits, gray), bits, gray)
    assert np.abs(again - unit).max() <= 0.5 / (2**bits - 1)
    assert again[-2:].tolist() == [0, 1]


def test_neighbours_in_gray_code_differ_by_one_bit():
    genes = encode(np.linspace(0, 1, 256), 8, True)
    assert set(np.bitwise_count(genes[1:] ^ genes[:-1])) == {1}


@pytest.mark.parametrize(
    ("parameters", "bits", "points", "expected"),
    [(5, 7, (2, 4), {2, 3, 4}), (2, 32, (1, 1), {1}), (3, 4, (0, 0), {0}), (1, 3, (1, 9), {1, 2})],
)
def test_crossover_changes_parent_as_often_as_asked(parameters, bits, points, expected):
    masks = crossover_masks(2000, parameters, bits, points, np.random.default_rng(1))
    cuts = np.diff(chains(masks, bits), axis=1) != 0
    assert set(cuts.sum(axis=1)) == expected
    assert cuts.mean(axis=0) == pytest.approx(cuts.mean(), abs=0.03)


@pytest.mark.parametrize("bits", [5, 32])
def test_every_bit_flips_at_the_given_rate(bits):
    genes = np.zeros((5000, 3), dtype=np.uint32)
    mutants = mutate(genes, bits, 0.2, np.random.default_rng(1))
    assert chains(mutants, bits).mean(axis=0) == pytest.approx(0.2, abs=0.025)
    assert mutants.max() < 2**bits
