"""A screen's figures show its numbers."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import skerry
from skerry.pages.names import shortened
from tests.skerry.screening.tables import DOSES, curve, hill, many_curves


@pytest.fixture(scope="module")
def plates(root, tmp_path_factory):
    folder, out = root / "examples/screen", tmp_path_factory.mktemp("figures") / "out"
    data = sorted(folder.glob("plate[12].csv"))
    rows = skerry.screen(data, plate_map=folder / "map.csv", out=out, compare="cell_line=sensitive")
    return out, rows.to_pandas().set_index("curve")


def texts(figure):
    figure.canvas.draw()
    return [each.get_text() for each in figure.findobj(lambda x: hasattr(x, "get_text"))]


def test_the_command_draws_the_chosen_curves_and_keeps_a_changed_file(plates, cli):
    shutil.copytree(plates[0], "out")
    assert cli("report out --figures pdf --curve SK-002").code == 0
    names = "comparisons curve-SK-002_resistant curve-SK-002_sensitive hits overlay plate-P1"
    assert (
        sorted(p.stem for p in Path("out/figures").iterdir()) == f"{names} plate-P2 shifts".split()
    )
    text = PdfReader("out/figures/overlay.pdf").pages[0].extract_text()
    assert f"SK-002|resistant: IC50 {plates[1].ic50['SK-002|resistant']:.3g} µM" in text
    assert ("SK-001" in text, "Mean ± SEM" in text, "dose (µM)" in text) == (False, True, True)
    Path("out/figures/overlay.pdf").write_bytes(b"mine")
    cli("report out --figures pdf --curve SK-004|sensitive")
    assert Path("out/figures/overlay.kept-1.pdf").read_bytes() == b"mine"
    assert "Did you mean 'SK-001|" in cli("report out --figures svg --curve SK-01|resistant").err
    assert "--figures" in cli("report out --curve SK-001").err


def test_an_overlay_has_the_fit_and_the_sem_of_the_repeats(here):
    days = [curve("a", [0, *DOSES], ec50=x).assign(day=x) for x in (0.2, 0.3, 0.9)]
    (row,) = skerry.screen(table := pd.concat(days), repeat="day", out="out").to_pylist()
    figure = skerry.plot_screen("out")
    each = table.groupby(["dose", "day"]).response.mean().groupby("dose")
    (means, _, (bars,)) = figure.axes[0].containers[0]
    assert means.get_ydata() == pytest.approx(each.mean().to_numpy())
    assert [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()] == pytest.approx(list(each.sem()))
    dose, line = (values[3:] for values in figure.axes[0].lines[0].get_data())
    fit = hill(dose, row["emax"], row["emin"], row["ec50_pooled"], -row["slope"])
    assert line == pytest.approx(fit)
    assert {"Mean ± SEM of 3 repeats", "0"} <= set(texts(figure))


def test_a_heat_map_has_each_reading_in_its_well(plates, root):
    figure = skerry.plot_screen(plates[0], "plate", plate="P2")
    grid = pd.read_csv(root / "examples/screen/plate2.csv", skiprows=4, index_col=0)
    assert figure.axes[0].collections[0].get_array().tolist() == grid.to_numpy().tolist()
    assert "Luminescence (RLU)" in texts(figure)


def test_shifts_are_drawn_with_their_intervals(plates):
    axes = skerry.plot_screen(plates[0], "shifts").axes[0]
    rows = plates[1].loc[[label.get_text() for label in axes.get_yticklabels()]]
    drawn = axes.lines[1].get_xdata().reshape(-1, 3)[:, :2]
    assert (len(rows), drawn.tolist()) == (3, rows[["ratio_low", "ratio_high"]].to_numpy().tolist())


def test_a_sheet_of_hits_has_the_active_curves_by_potency(here):
    rows = skerry.screen(many_curves(12), out="out").to_pandas().query("active")
    titles = [axes.get_title().split("\n")[0] for axes in skerry.plot_screen("out", "hits").axes]
    assert titles == list(rows.sort_values("ec50").curve)
    with pytest.raises(skerry.InputError, match="has no wells"):
        skerry.plot_screen("out", "plate")


def test_any_curve_can_be_drawn_under_any_id(here):
    frames = [curve("../$a_1$"), curve("..|$a_1$", [0]), curve("empty").assign(response=np.nan)]
    skerry.screen(pd.concat(frames), out="out", loss="robust")
    assert skerry.report("out", figures="svg", out="copy") == str(Path("copy/curves.html"))
    assert len(list(Path("copy/figures").glob("curve-*.svg"))) == 3
    assert "../$a_1$" in Path("copy/figures/overlay.svg").read_text()


def test_a_screen_of_the_first_release_is_drawn():
    stored = Path(__file__).parent / "stored"
    figure = skerry.plot_screen(stored / "finished-0.1.0", curves="*2|sens*")
    assert any(text.startswith("SK-002|sensitive: IC50 0.3") for text in texts(figure))
    assert len(skerry.plot_screen(stored / "finished-0.1.0", "curve").axes) == 1
    with pytest.raises(skerry.InputError, match="has not finished"):
        skerry.plot_screen(stored / "unfinished-0.1.0")


def test_shortened_names_stay_short_and_distinct():
    rng = np.random.default_rng(1)
    for most in (8, 15, 32, 60):
        names = []
        for _ in range(60):
            letters = list("abcdefghij" * 9)[: rng.choice([most, 70, 90])]
            for place in rng.integers(len(letters), size=rng.integers(1, 4)):
                letters[place] = rng.choice(list("XYZ"))
            names.append("".join(letters))
        labels = shortened(names, most)
        assert (len(set(labels.values())), max(map(len, labels.values()))) == (
            len(set(names)),
            most,
        )
    long = [f"{'phospho' * 4}_{site}_{'cytosol' * 4}" for site in ("S473", "T308")]
    assert ["S473" in x or "T308" in x for x in shortened(long, 24).values()] == [True, True]
