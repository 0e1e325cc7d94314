import json
import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from skerry.islands.core.settings import PRESETS, SearchSettings, merge_settings
from skerry.islands.plan import resolve
from skerry.models.core.errors import InputError
from tests.objectives import sphere


def test_later_layers_win_key_by_key():
    settings = merge_settings(
        ("problem.toml", {"islands": 4, "mga": {"bits": 8, "population": 10}}),
        ("flags", {"mga": {"population": 20}}),
    )
    assert (settings.islands, settings.mga.bits, settings.mga.population) == (4, 8, 20)


def test_explicit_keys_beat_a_preset_from_any_layer():
    settings = merge_settings(("a", {"mga": {"population": 10}}), ("b", {"preset": "mga-paper"}))
    assert (settings.mga.population, settings.mga.parent_bias, settings.islands) == (10, 1.2, 1)


def test_algorithms_and_overrides_are_dealt_out_in_turn():
    settings = SearchSettings(
        algorithm=["mga", "eadrm"],
        mga={"bits": 8},
        island=[{}, {"mga": {"population": 10}}, {"algorithm": "eadrm"}],
    )
    islands = [settings.for_island(i) for i in range(5)]
    assert [own.algorithm for own in islands] == ["mga", "eadrm", "eadrm", "eadrm", "mga"]
    assert [own.mga.population for own in islands] == [64, 10, 64, 64, 10]
    assert {own.mga.bits for own in islands} == {8}


@pytest.mark.parametrize("preset", [None, *PRESETS])
def test_resolved_settings_survive_json(preset):
    table = {"preset": preset, "mga": {"bits": 8}, "island": [{"mga": {"elites": 5}}]}
    settings = resolve(merge_settings(("a", table)), sphere())
    text = json.dumps(settings.model_dump(mode="json", exclude_unset=True))
    again = SearchSettings.model_validate(json.loads(text))
    assert again == settings
    assert again.for_island(0) == settings.for_island(0)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"islands": 0}, "search.islands cannot be 0. Make it greater than or equal to 1"),
        ({"islands": True}, "search.islands cannot be True. Make it a number"),
        ({"algorithm": "pso"}, "'mga', 'eadrm', 'cmaes' or 'de'"),
        ({"mga": 3}, "search.mga cannot be 3. Make it a table"),
        ({"mga": {"crossover_points": [3, 1]}}, "[fewest, most]"),
        ({"stop": {"target": float("nan")}}, "search.stop.target cannot be nan"),
        ({"stop": {"max_epoch": 3}}, "Did you mean max_epochs?"),
        ({"migration": {"zzz": 3}}, "Use one of: interval, count"),
        ({"island": [{}, {"mga": {"bit": 3}}]}, "number 2) is not a setting. Did you mean bits?"),
    ],
)
def test_a_bad_setting_names_its_source_key_and_fix(table, message):
    with pytest.raises(InputError, match=rf"^tuning\.toml: .*{re.escape(message)}"):
        merge_settings(("problem.toml", {}), ("tuning.toml", table), ("flags", {"islands": 2}))


def test_the_reference_has_a_row_for_every_key():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    for name, value in SearchSettings():
        table = isinstance(value, BaseModel)
        section = page.split(f"## `[search.{name}]`" if table else "## `[search]`")[1]
        for key in dict(value) if table else [name]:
            assert f"| `{key}` |" in section.split("\n## ")[0]
