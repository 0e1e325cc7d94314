from typing import get_args

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from skerry.islands.core.settings import Topology
from skerry.islands.policy.topology import sources


@pytest.mark.parametrize("topology", get_args(Topology))
@pytest.mark.parametrize("islands", [1, 2, 3, 4, 7, 12, 64])
def test_every_island_can_reach_every_other_unless_there_is_no_topology(topology, islands):
    links = np.zeros((islands, islands))
    for island in range(islands):
        senders = sources(topology, island, islands, 1, 0)
        assert list(senders) == sorted(set(senders) - {island})
        links[list(senders), island] = 1
    parts, _ = connected_components(links, connection="strong")
    assert parts == (islands if topology == "none" else 1)


@pytest.mark.parametrize(
    ("topology", "island", "islands", "expected"),
    [
        ("ring", 0, 5, (4,)),
        ("torus", 0, 16, (1, 3, 4, 12)),
        ("torus", 5, 12, (2, 3, 4, 8)),
        ("torus", 0, 7, (1, 6)),
        ("star", 0, 4, (1, 2, 3)),
        ("star", 2, 4, (0,)),
        ("full", 1, 4, (0, 2, 3)),
    ],
)
def test_neighbours_are_those_of_the_named_shape(topology, island, islands, expected):
    assert sources(topology, island, islands, 1, 0) == expected


def test_the_random_ring_changes_with_seed_and_epoch():
    def ring(seed, epoch):
        return tuple(sources("random", i, 1024, seed, epoch) for i in range(1024))

    assert len({ring(1, 0), ring(1, 1), ring(2, 0), ring(1, 0)}) == 3
