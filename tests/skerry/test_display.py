"""Progress and the closing summary."""

import os
import pty
import subprocess
from contextlib import suppress

import numpy as np
import pytest

import skerry
from skerry.console.progress import SearchDisplay, island_rows
from skerry.reporting.summary import summarise

SHORT = {"seed": 1, "islands": 2, "workers": 0, "max_epochs": 1}


def test_a_weeks_log_is_sparse_and_gives_the_recent_rate(capsys):
    show = SearchDisplay()
    for seconds in range(1, 7 * 86_400, 20):
        evaluations = 100 * seconds + 400 * max(0, seconds - 86_400)
        show(skerry.Progress(seconds, None, 1.5, np.array([1.5, 2]), evaluations, seconds, 2))
    lines = capsys.readouterr().err.splitlines()
    assert 900 < len(lines) < 1100
    assert lines[-1].endswith("best cost 1.5 | 500 evaluations/s | 2 Ray workers | islands 1.5 2")


def test_long_epochs_show_signs_of_life_and_a_steady_rate(capsys):
    show = SearchDisplay()
    for seconds in range(1000):
        epoch = seconds // 100
        show(skerry.Progress(epoch, None, 1.5, np.array([1.5]), 5000 * epoch, seconds, 0))
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "2.0 s | epoch 0 | best cost 1.5 | islands 1.5"
    assert all("| 50 evaluations/s" in line for line in lines if "epoch 0" not in line)


@pytest.mark.parametrize("islands", [1, 20, 21, 1000, 10_000])
@pytest.mark.parametrize("width", [10, 80, 200])
def test_any_number_of_islands_fits_in_five_rows(islands, width):
    costs = np.random.default_rng(1).lognormal(0, 30, islands)
    costs[::7] = np.inf
    _, *rows = island_rows(costs, width)
    assert 1 <= len(rows) <= 4
    assert max(map(len, rows)) <= max(width, 16)


def test_the_best_island_has_the_lowest_bar_and_a_failing_one_has_none():
    costs = np.arange(100.0)[::-1].copy()
    costs[1] = np.inf
    bars = island_rows(costs, 100)[1]
    assert (bars[0], bars[1], bars[-1]) == ("█", " ", "▁")


def test_a_terminal_gets_a_live_display(here, program):
    ours, theirs = pty.openpty()
    line = "fit problem.toml --out run --workers 0 --max-seconds 1 --max-epochs 100000"
    options = {
        "stderr": theirs,
        "stdout": subprocess.DEVNULL,
        "env": os.environ | {"TERM": "xterm"},
    }
    shown = b""
    with subprocess.Popen([*program, *line.split()], **options) as process, suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert b"Best cost of each island" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back


def test_a_parameter_held_by_its_bound_is_marked(decay):
    result = skerry.fit(decay(k={"bounds": [1, 10]}), **SHORT | {"max_epochs": 5})
    assert result.on_bound == {"k": "lower"}
    row = summarise(result).splitlines()[1]
    assert (row.split()[:2], "on lower bound" in row) == (["k", "1"], True)
    assert "root mean square" not in summarise(result)


def test_a_summary_of_5000_parameters_is_short_and_leads_with_those_on_a_bound(finished):
    changes = {
        "parameters": {f"k{i}[\x1b[2J]": 1.0 for i in range(5000)},
        "on_bound": {"k4000[\x1b[2J]": "upper"},
        "uncertainty": None,
        "failures": {"drained": 3, "blow_up": 1200},
    }
    text = summarise(skerry.Result.load(finished).model_copy(update=changes))
    assert len(text.splitlines()) < 45
    assert text.splitlines()[1].startswith(r"k4000[\x1b[2J]")
    assert "4,970 more" in text
    assert "1,200 blew up, 3 drained" in text


def test_islands_that_have_not_reported_show_no_cost(capsys):
    show = SearchDisplay()
    for seconds, costs in ((2, [np.inf, np.inf]), (9, [-53.25, np.inf])):
        show(skerry.Progress(0, None, min(costs), np.array(costs), 0, seconds, 0))
    assert capsys.readouterr().err.splitlines() == [
        "2.0 s | epoch 0 | no cost yet | islands - -",
        "9.0 s | epoch 0 | best cost -53.25 | islands -53.25 -",
    ]
