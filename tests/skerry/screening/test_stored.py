"""Screens that a released version stored must open and resume. Never regenerate stored/.

finished-0.1.0 is the manual's example. unfinished-0.1.0 is unfinished.csv with `--sd sd`, stopped
after two of its three batches.
"""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import skerry

STORED = Path(__file__).parent / "stored"


def test_a_finished_screen_opens_and_is_left_as_it_was(here, cli):
    shutil.copytree(STORED / "finished-0.1.0", "out")
    assert json.loads(cli("status out --json").out)["state"] == "finished"
    ended = cli("resume out")
    assert (ended.code, "IC50 (at 50)" in ended.out, "SK-006|resistant" in ended.out) == (0, 1, 1)
    for path in (STORED / "finished-0.1.0").iterdir():
        assert (
            path.name == "status.json" or Path("out", path.name).read_bytes() == path.read_bytes()
        )


def test_the_command_of_a_finished_screen_can_be_repeated(here, root):
    shutil.copytree(STORED / "finished-0.1.0", "out")
    options = {"curve": ["compound", "cell_line"], "response": "luminescence"}
    options |= {"control": "DMSO", "positive_control": "no cells"}
    table = skerry.screen(root / "examples/screen/plates.csv", out="out", resume=True, **options)
    assert table.equals(pq.read_table(STORED / "finished-0.1.0/curves.parquet"))


@pytest.mark.parametrize("line", ["resume out", "screen screen.csv --sd sd --out out --resume"])
def test_an_unfinished_screen_resumes_to_the_rows_of_a_new_one(here, cli, small_batches, line):
    shutil.copytree(STORED / "unfinished-0.1.0", "out")
    shutil.copy(STORED / "unfinished.csv", "screen.csv")
    assert cli(line).code == 0
    table = pq.read_table("out/curves.parquet")
    assert table.equals(skerry.screen("screen.csv", sd="sd"))
    assert table["active"].to_pylist() == [True, False] * 15
