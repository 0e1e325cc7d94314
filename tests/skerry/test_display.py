"""Progress, the closing summary and the pictures."""

import io
import os
import pty
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from matplotlib.image import imread

import skerry
from skerry.pictures import convergence_figure, draw, fit_figure
from skerry.progress import Display, island_rows
from skerry.summary import summarise

SHORT = {"seed": 1, "islands": 2, "workers": 0, "max_epochs": 1}


def test_a_weeks_log_is_sparse_and_gives_the_recent_rate(capsys):
    show = Display()
    for seconds in range(1, 7 * 86_400, 20):
        evaluations = 100 * seconds + 400 * max(0, seconds - 86_400)
        show(skerry.Progress(seconds, None, 1.5, np.array([1.5, 2]), evaluations, seconds, 2))
    lines = capsys.readouterr().err.splitlines()
    assert 900 < len(lines) < 1100
    assert lines[-1].endswith("best cost 1.5 | 500 evaluations/s | 2 Ray workers | islands 1.5 2")


def test_long_epochs_show_signs_of_life_and_a_steady_rate(capsys):
    show = Display()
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
    assert "1,200 blew up, 3 drained an empty state" in text


def test_the_pictures_show_the_data_the_curve_and_the_history(decay):
    result = skerry.fit(decay(), **SHORT | {"max_epochs": 3})
    (axes,) = fit_figure(decay(), result).axes
    curve, points = axes.lines
    assert points.get_xdata().tolist() == [1, 2, 4]
    exact = 2 * np.exp(-result.parameters["k"] * curve.get_xdata())
    assert len(exact) > 50
    assert curve.get_ydata() == pytest.approx(exact, rel=1e-5)
    assert convergence_figure(result).axes[0].lines[0].get_ydata()[-1] == result.cost


def test_a_large_problem_shows_a_sample_from_the_worst_fit_and_every_point_once(decay):
    experiments = [f"e{i}" for i in range(15)]
    data = {"experiment": experiments, "time": [1] * 15}
    data |= {f"Y{i}": [1.2 if i != 17 else 0.001] * 15 for i in range(30)}
    problem = decay(experiments, data=data, observables={f"Y{i}": "X" for i in range(30)})
    figure = fit_figure(problem, skerry.fit(problem, **SHORT))
    assert len(figure.axes) == 12
    assert len(figure.legends[0].texts) == 10
    assert len(figure.axes[-1].lines[0].get_xdata()) == 450
    assert "11 of 30 observables" in figure.texts[0].get_text()


@pytest.mark.filterwarnings("error")
def test_any_name_is_drawn_as_text(decay):
    names = (r"$\frac{$", "_hidden", "対照")
    result = skerry.fit(decay(names), **SHORT)
    for png in draw(decay(names), result).values():
        assert imread(io.BytesIO(png)).std() > 0.01
    legend = fit_figure(decay(names), result).legends[0]
    assert tuple(text.get_text() for text in legend.texts) == names


def test_steady_states_alone_can_be_drawn(decay):
    fluxes = {
        "make": {"reaction": "-> X", "rate": "1"},
        "loss": {"reaction": "X ->", "rate": "k * X"},
    }
    problem = decay(fluxes=fluxes, data={"time": [np.inf], "X": [4.0]})
    result = skerry.fit(problem, **SHORT)
    (axes,) = fit_figure(problem, result).axes
    assert axes.lines[0].get_ydata() == pytest.approx([1 / result.parameters["k"]], rel=1e-4)


@pytest.mark.parametrize(("doses", "label"), [([10, 0, 0.1], "u"), ([1, 1, 2], "experiment")])
def test_steady_states_are_drawn_against_the_dose_that_tells_them_apart(doses, label):
    problem = skerry.Problem(
        states={"X": 1},
        inputs={"u": 0},
        fluxes={
            "in": {"reaction": "-> X", "rate": "u"},
            "out": {"reaction": "X ->", "rate": "k*X"},
        },
        parameters={"k": {"bounds": [0.1, 10]}},
        experiments={name: {"u": dose} for name, dose in zip("abc", doses, strict=True)},
        data={"experiment": list("abc"), "time": np.inf, "X": np.array(doses) / 2},
    )
    result = skerry.fit(problem, **SHORT)
    (axes,) = fit_figure(problem, result).axes
    x, y = axes.lines[0].get_data()
    assert axes.get_xlabel() == label
    assert list(x) == (sorted(doses) if label == "u" else [0, 1, 2])
    assert y == pytest.approx(np.sort(doses) / result.parameters["k"], abs=1e-4)
