"""The keys of checkpoints. Never regenerate checkpoint-0.1.0.arrow.

That release wrote it for the chain example, on an island of each algorithm, with epochs so short
that local searches were unfinished.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from skerry.cluster.search.checkpoint import _assemble, _decode
from skerry.cluster.search.tally import RunTotals
from skerry.islands.core.stored import from_arrays, from_json, stored, to_arrays, to_json
from skerry.islands.state import IslandState

MANIFEST, ARRAYS = _decode((Path(__file__).parent / "checkpoint-0.1.0.arrow").read_bytes())
TOTALS = MANIFEST["tally"]
STATES = [
    {key.split("/")[3]: a for key, a in ARRAYS.items() if key.split("/")[:3:2] == ["state", island]}
    for island in "0123"
]


def test_released_states_are_written_back_under_the_same_keys():
    snapshots = _assemble(RunTotals(), dict(ARRAYS)).saved.snapshots
    states = [snapshots[island][1] for island in range(4)]
    for state, arrays in zip(states, STATES, strict=True):
        added = {"outdated": False}
        if "life.climb.unit" in arrays:
            added |= {"life.climb.least": np.inf, "life.climb.usual": 0, "life.climb.firmness": 0}
        np.testing.assert_equal(to_arrays(state), arrays | added)
    memories = [type(state.memory).__name__ for state in states]
    assert memories == ["NoneType", "NoneType", "Successes", "Distribution"]
    assert any("life.climb.tether" in arrays for arrays in STATES)


def test_released_totals_are_written_back_under_the_same_keys():
    added = {"summits": [], "landmark": None, "landmark_epoch": 0, "tightening": 0}
    added["convergence"] = TOTALS["convergence"] | {"earlier_work": 0.0, "landmark": None}
    assert to_json(from_json(RunTotals, TOTALS)) == TOTALS | added


@pytest.mark.parametrize("key", ["tally.work", "life.over", "memory.age", "memory.headway.idle"])
def test_a_missing_key_does_not_become_a_default(key):
    arrays = dict(STATES[3])
    del arrays[key]
    with pytest.raises(ValueError, match="keys"):
        from_arrays(IslandState, arrays)


def test_an_unknown_key_is_not_dropped():
    with pytest.raises(ValueError, match="keys"):
        from_json(RunTotals, TOTALS | {"other": 1})


def test_a_field_cannot_be_renamed_without_naming_its_key():
    @dataclass
    class Renamed:
        new: int

    with pytest.raises(TypeError, match="old"):
        stored("old")(Renamed)
    assert to_json(stored("old", new="old")(Renamed)(1)) == {"old": 1}
