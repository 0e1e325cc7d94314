import io
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import skerry
from skerry.analysis.subject import Subject
from skerry.reporting.figures import KINDS
from skerry.reporting.fit_charts import FitCharts
from tests.skerry.reporting.cases import MARKUP, NAMES, SHORT, turnover


def marked(axes, marker):
    """Return x and y of the lines with this marker; "None" gives the fit and then the bars."""
    return [np.array(line.get_data()) for line in axes.lines if line.get_marker() == marker]


def test_the_fit_shows_the_data_the_curve_and_the_noise(decay):
    result = skerry.fit(decay(), **SHORT)
    (axes,) = result.plot().axes
    (t, curve), (_, bars) = marked(axes, "None")
    assert marked(axes, "o")[0][0].tolist() == [1, 2, 4]
    assert len(t) > 50
    assert curve == pytest.approx(2 * np.exp(-result.parameters["k"] * t), rel=1e-5)
    assert bars[1::3] - bars[::3] == pytest.approx([0.2] * 3)


def test_bands_match_the_closed_form(analysed):
    result = skerry.Result.load(analysed)
    k, a = result.x
    (band,) = result.plot(experiments="_hidden").axes[0].collections
    t, y = band.get_paths()[0].vertices.T

    def gradient(t):
        return np.c_[-a * t, np.ones(len(t))] * np.exp(-k * t)[:, None]

    jacobian = gradient(result.fitted["time"].to_numpy()) / 0.05
    variance = np.sum(gradient(t) @ np.linalg.inv(jacobian.T @ jacobian) * gradient(t), axis=1)
    assert np.abs(y - a * np.exp(-k * t)) == pytest.approx(1.96 * np.sqrt(variance), rel=1e-2)


def test_a_likelihood_shows_its_estimated_noise_on_its_own_scale_and_its_limits(decay):
    problem = decay(
        observables={"Y": {"formula": "X", "transform": "log10", "sd": "s"}},
        parameters={"k": {"bounds": [0.01, 10]}, "s": {"bounds": [0.001, 1], "scale": "log"}},
        data={"time": [1, 2, 3, 4, 9], "Y": [1.25, 0.7, 0.46, 0.26, "<0.1"]},
    )
    result = skerry.fit(problem, **SHORT)
    s, (axes,) = result.parameters["s"], result.plot().axes
    bars = marked(axes, "None")[1][1]
    assert result.cost < 0
    assert axes.get_yscale() == "log"
    assert np.log10(bars[1::3] / bars[::3]) == pytest.approx([2 * s] * 4)
    assert marked(axes, "v")[0].tolist() == [[9], [0.1]]
    assert result.fitted["sd"].to_pylist() == pytest.approx([s] * 5)
    residuals = marked(result.plot("residuals").axes[0], "o")[0][1]
    assert len(residuals) == 4
    assert np.mean(residuals**2) == pytest.approx(1, rel=1e-3)
    heights = [line.get_ydata() for line in result.plot("convergence").axes[0].lines]
    assert np.nanmin(np.concatenate(heights)) == 0


@pytest.mark.parametrize("time", [np.inf, 2.0])
@pytest.mark.parametrize(("doses", "label"), [([10, 0, 0.1], "u"), ([1, 1, 2], "experiment")])
def test_single_measurements_are_drawn_against_the_dose_that_tells_them_apart(doses, label, time):
    experiments = {name: {"u": dose} for name, dose in zip("abc", doses, strict=True)}
    result = skerry.fit(turnover({"time": time, "X": np.array(doses) / 2}, **experiments), **SHORT)
    (axes,) = result.plot().axes
    (x, y), k = axes.lines[0].get_data(), result.parameters["k"]
    assert axes.get_xlabel() == label
    assert list(x) == (sorted(doses) if label == "u" else [0, 1, 2])
    assert y == pytest.approx(np.sort(doses) / k * -np.expm1(-k * time), abs=1e-4)


def test_a_second_factor_gets_a_line_for_each_level():
    design = {f"e{u}_{v}": {"u": u, "v": v} for u in (1, 2, 4) for v in (1, 3)}
    result = skerry.fit(turnover({"time": np.inf, "X": [1, 3, 2, 6, 4, 12]}, **design), **SHORT)
    figure = result.plot()
    assert [text.get_text() for text in figure.legends[0].texts] == ["v = 1", "v = 3"]
    assert marked(figure.axes[0], "None")[1] == pytest.approx(
        np.array([[1, 2, 4], [3, 6, 12]]), 1e-4
    )


def test_every_petab_measurement_lies_on_a_line_of_its_own_formula(reference_data):
    problem = skerry.load(next(reference_data.glob("petab/benchmarks/Bachmann*/*.yaml")))
    fit = FitCharts(subject := Subject(problem, problem.box.nominal()))
    assert sorted(np.concatenate([panel.rows for panel in fit.panels])) == list(range(541))
    assert any(panel.x.log and panel.experiment is None for panel in fit.panels)
    for panel, chart in zip(fit.panels, fit.apart(fit.panels), strict=True):
        lines = [mark for mark in chart.marks if mark.kind in ("line", "levels")]
        for series, line in zip(panel.series, lines, strict=True):
            drawn = line.y[np.searchsorted(line.x, series.x)]
            assert drawn == pytest.approx(subject.predicted[series.rows], rel=1e-4, abs=1e-7)


def test_a_large_problem_shows_a_sample_from_the_worst_fit_or_what_is_asked_for(decay):
    experiments = [f"e{i}" for i in range(15)]
    data = {"experiment": experiments * 2, "time": [1] * 15 + [2] * 15}
    data |= {f"Y{i}": [1.2 if i != 17 else 0.001] * 30 for i in range(30)}
    problem = decay(
        experiments,
        data=data,
        observables={f"Y{i}": {"formula": "X", "sd": 0.1} for i in range(30)},
    )
    result = skerry.fit(problem, **SHORT)
    figure = result.plot()
    assert (len(figure.axes), len(figure.legends[0].texts)) == (12, 10)
    assert figure.axes[0].get_title() == "Y17"
    assert marked(figure.axes[-1], "o")[0].shape == (2, 900)
    assert "110 of 450 curves" in figure.texts[0].get_text()
    (axes,) = result.plot(experiments=["e3", "e14"], observables="Y5").axes
    assert (axes.get_title(), len(marked(axes, "o"))) == ("Y5", 2)


@pytest.mark.filterwarnings("error", "ignore:Glyph")
def test_every_figure_saves_as_a_vector_with_names_as_text(analysed):
    result, settings = skerry.Result.load(analysed), dict(matplotlib.rcParams.copy())
    across = turnover({"time": np.inf, "X": [1, 2]}, **{"$^$": {}, "$_$": {}})
    for figure in [
        *map(result.plot, set(KINDS) - {"experiments"}),
        skerry.fit(across, **SHORT).plot(),
    ]:
        figure.savefig(saved := io.BytesIO(), format="svg")
        assert ElementTree.fromstring(saved.getvalue()).tag.endswith("svg")
    assert [text.get_text() for text in result.plot().legends[0].texts][1:] == list(NAMES[1:])
    assert dict(matplotlib.rcParams.copy()) == settings


def test_figures_need_no_pyplot_and_show_in_a_notebook(analysed):
    script = """import sys, skerry
assert skerry.Result.load(sys.argv[1]).plot("profiles")._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script, analysed], check=True)


def test_the_parameters_and_correlations_are_those_of_the_analysis(analysed):
    result, found = skerry.Result.load(analysed), skerry.Uncertainty.load(analysed)
    k, frame = found.parameters["k"], result.to_pandas()
    reach = np.concatenate([x for x, _ in marked(result.plot("parameters").axes[0], "None")])
    assert (np.nanmin(reach), np.nanmax(reach)) == (k.lower, k.upper)
    cells = result.plot("correlations").axes[0].collections[0].get_array()
    assert cells.tolist() == [list(row) for row in found.correlations.matrix]
    assert frame.loc["k", ["value", "lower", "method"]].tolist() == [k.value, k.lower, "profile"]
    assert frame.bootstrap_lower.isna().all()


def test_a_function_is_drawn_against_its_x():
    x = np.array([3.0, 1, 2])
    result = skerry.curve_fit(lambda x, a: a * x, x, 2 * x + 0.01, bounds=(0, 9), **SHORT)
    assert marked(result.plot().axes[0], "o")[0][0].tolist() == [1, 2, 3]
    assert len(result.plot("residuals", skerry.analyze(result)).axes) == 4


def test_what_cannot_be_drawn_is_explained(decay, analysed):
    result = skerry.fit(decay(), **SHORT)
    copied = pickle.loads(pickle.dumps(result))
    for words, call in {
        "Use one of: fit": lambda: result.plot("fits"),
        "no observable": lambda: result.plot(observables="x"),
        "profiles=True": lambda: result.plot("profiles"),
        "not of this result": lambda: result.plot("fit", skerry.Uncertainty.load(analysed)),
        "other parameters": lambda: result.plot(problem=analysed / "problem.toml"),
        "Give `problem`": copied.plot,
    }.items():
        with pytest.raises(skerry.InputError, match=words):
            call()
    assert copied.plot(problem=decay()).axes


def test_notebooks_get_short_tables_with_names_as_text(analysed):
    result = skerry.Result.load(analysed)
    many = {"parameters": {f"{MARKUP}{i}": 1.0 for i in range(5000)}, "uncertainty": None}
    shown = result.model_copy(update=many)._repr_html_()
    assert "4,970 more" in shown
    assert f"<td>{result.uncertainty.parameters['k'].se:.6g}</td>" in result._repr_html_()
    others = skerry.load(analysed / "problem.toml"), skerry.Uncertainty.load(analysed)
    for text in (shown, *(each._repr_html_() for each in others)):
        assert MARKUP in "".join(ElementTree.fromstring(text).itertext())
