"""report.html in a real browser."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest

import skerry
from skerry.reporting.charts import BLUE, Axis, Chart, Mark
from skerry.reporting.course import Course
from skerry.reporting.page import ReportPage
from skerry.reporting.parameter_charts import profile_chart
from skerry.runs.findings import Profile
from tests.skerry.reporting.cases import MARKUP, SHORT, reported, strains

FIRSTS = "[...document.querySelectorAll('.rows td:first-child')].map(cell => cell.textContent)"
TEXTS = "[...document.querySelectorAll('svg text')].map(text => text.firstChild?.data ?? '')"
OUTSIDE = """[...document.querySelectorAll('svg text')].filter(text => {
    const [own, all] = [text, text.closest('svg')].map(each => each.getBoundingClientRect());
    return text.textContent && (own.left < all.left - 1 || own.right > all.right + 1);
}).map(text => text.textContent)"""
VALUES = np.random.default_rng(1).lognormal(0, 9, 5000)


@pytest.fixture
def opened(browser):
    """Open a page, which must meet no error and ask for no other file."""
    yield lambda path: browser.open(Path(path)) or browser
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []
    assert len(browser.seen("Network.requestWillBeSent")) == 1


@pytest.fixture
def page(opened, analysed, tmp_path):
    return opened(skerry.report(analysed, out=tmp_path))


@pytest.fixture
def built(opened, tmp_path):
    def build(fill):
        fill(page := ReportPage("", ""))
        (tmp_path / "page.html").write_bytes(page.render())
        return opened(tmp_path / "page.html")

    return build


def test_every_section_is_drawn_and_names_stay_text(page):
    titles = page.run("[...document.querySelectorAll('h1, h2')].map(each => each.textContent)")
    assert " ".join(titles) == (
        "<b>run Verdict Fit Residuals Parameters Correlations Profiles Search Migration Repeat"
    )
    assert MARKUP in page.run(FIRSTS)
    assert page.run("document.querySelector('svg').ariaLabel") == f"X {MARKUP}"
    assert page.run("document.images.length") == 0
    assert page.run("document.querySelectorAll('.band').length") == 4
    assert not page.run("/NaN|undefined|null/.test(document.querySelector('main').innerHTML)")


def test_a_chart_saves_as_an_svg_file_that_needs_no_style_sheet(page):
    text = page.run(
        """new Promise(done => {
            URL.createObjectURL = blob => done(blob.text());
            HTMLAnchorElement.prototype.click = () => {};
            document.querySelector('figure button').click();
        })"""
    )
    svg = ElementTree.fromstring(text)
    assert len(svg.findall(".//{*}circle")) == 5
    assert svg.find(".//{*}path[@class='line']").get("stroke") == BLUE
    assert MARKUP in "".join(svg.itertext())


def test_the_page_follows_a_dark_theme_except_on_paper(page):
    dark = [{"name": "prefers-color-scheme", "value": "dark"}]
    inks = []
    for media in ("screen", "print"):
        page.call("Emulation.setEmulatedMedia", media=media, features=dark)
        inks.append(page.run("getComputedStyle(document.querySelector('svg text')).fill"))
    page.call("Emulation.setEmulatedMedia")
    assert inks == ["rgb(227, 231, 235)", "rgb(29, 35, 42)"]


@pytest.mark.parametrize(
    ("scale", "values"),
    [
        (Axis(), [1e6, 1e6 + 0.01, 1e6 + 0.03]),
        (Axis(log=True), [1e-9, 1e-6, 1]),
        (Axis(log=True, least=0.1), [0, 0.1, 1]),
    ],
)
def test_points_and_ticks_lie_where_their_values_say(built, scale, values):
    mark = Mark("points", BLUE, np.array(values, float), np.ones(3))
    page = built(lambda page: page.charts([Chart("", scale, Axis(), [mark])], wide=True))
    x = page.run("[...document.querySelectorAll('circle')].map(point => point.cx.baseVal.value)")
    ticks = page.run(
        """[...document.querySelectorAll('text[text-anchor=middle]')]
            .filter(text => text.textContent)
            .map(text => [+text.textContent, +text.getAttribute('x')])"""
    )
    assert (x[1] - x[0]) / (x[2] - x[0]) == pytest.approx(1 / 3, abs=0.01)
    assert len({value for value, _ in ticks}) == len(ticks) >= 3
    warp = np.log10 if scale.log and not scale.least else np.asarray
    for value, place in ticks:
        if values[0] <= value <= values[2] and (not scale.least or value in values):
            assert place == pytest.approx(np.interp(warp(value), warp(values), x), abs=1)


def test_5000_rows_can_be_paged_sorted_searched_filtered_and_printed(built):
    names = np.array([f"k{i}" for i in reversed(range(5000))])
    columns, filters = {"Parameter": names.tolist(), "Value": VALUES}, {"Large": VALUES > 1e12}
    page = built(lambda page: page.table("", columns, filters, is_main=True))
    page.run("document.querySelector('[aria-label=\"Next page\"]').click()")
    assert page.run(FIRSTS) == names[25:50].tolist()
    page.run("document.querySelector('th.number button').click()")
    assert page.run(FIRSTS) == names[np.argsort(VALUES)][:25].tolist()
    page.run("dispatchEvent(new Event('beforeprint'))")
    assert page.run("document.querySelector('output').textContent").endswith("200 of 5,000")
    page.run("dispatchEvent(new Event('afterprint')); document.querySelector('input').focus()")
    page.call("Input.insertText", text="K49")
    assert page.run(FIRSTS)[0] == "k49"
    assert page.run("document.querySelector('output').textContent").endswith(
        "111 chosen from 5,000"
    )
    page.run(
        """document.querySelector('input').value = '';
        document.querySelector('select').selectedIndex = 1;
        document.querySelector('select').dispatchEvent(new Event('input', {bubbles: true}))"""
    )
    assert set(page.run(FIRSTS)) == set(names[VALUES > 1e12]) != set()


@pytest.mark.parametrize(
    ("best", "is_likelihood", "shown"), [(191.643907006, False, "191.644"), (-37.6, True, "-37.6")]
)
def test_islands_that_agree_at_once_make_a_level_line_and_say_so(built, best, is_likelihood, shown):
    epoch, island = np.indices((3, 4)).reshape(2, -1)
    history = pa.table({"epoch": epoch, "island": island, "best_cost": best + 2e-9 * island})
    none = np.zeros(0, np.int64)
    migrations = pa.table({"epoch": none, "destination": none, "cost": none, "accepted": none > 0})
    chart = Course(history, migrations).convergence_chart(is_likelihood)
    page = built(lambda page: page.charts([chart], wide=True))
    assert f"{shown}, reached on 4 of 4 islands by epoch 1" in " ".join(page.run(TEXTS))
    tops = page.run("[...document.querySelectorAll('.line')].map(line => line.getBBox().y)")
    assert (np.ptp(tops) < 0.5, page.run(OUTSIDE)) == (True, [])


def test_ticks_of_many_digits_are_whole(built):
    mark = Mark("points", BLUE, np.arange(2.0), np.array([191.6439, 191.64391]))
    page = built(lambda page: page.charts([Chart("", Axis(), Axis("cost"), [mark])]))
    assert ("191.643906" in page.run(TEXTS), page.run(OUTSIDE)) == (True, [])


HELD = "beyond {}, only the bounds of k2 hold it"


@pytest.mark.parametrize(
    ("ends", "remarks", "words"),
    [
        ((0.5, 2), (), ""),
        (
            (None, None),
            (HELD.format(0.5), HELD.format(2)),
            "No lower or upper limit: the cost rises only because the bounds of k2 stop the refit.",
        ),
        (
            (None, None),
            ("the simulation fails beyond 3e+00",),
            "No lower limit: the cost stays under the line as far as the bounds. "
            "No upper limit: the simulation fails beyond 3e+00.",
        ),
    ],
)
def test_a_profile_says_why_an_end_is_open(built, ends, remarks, words):
    given = {"lower": ends[0], "upper": ends[1], "remarks": remarks}
    profile = Profile(values=(0.3, 1, 3), costs=(9, 0, 9), limit=3.84, **given)
    page = built(lambda page: page.charts([profile_chart("k1", profile, 1, 0, False)]))
    assert (words in " ".join(page.run(TEXTS)), page.run(OUTSIDE)) == (True, [])
    assert ("limit" in " ".join(page.run(TEXTS))) == bool(words)


def test_at_390_px_text_keeps_its_size_and_long_names_stay_distinct(built, browser):
    names = tuple(
        f"{'phosphorylated_' * 2}{site}{'_in_the_nucleus' * 2}" for site in ("S47", "T30")
    )
    mark = Mark("points", BLUE, np.arange(2.0), np.arange(2.0))

    def fill(page):
        page.charts([Chart("rows", Axis("value"), Axis(names=names), [mark])], wide=True)
        page.charts([Chart("columns", Axis(names=names), Axis(), [mark])])
        page.charts([Chart(name, Axis(), Axis(), [mark]) for name in names])

    size = {"height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.call("Emulation.setDeviceMetricsOverride", width=390, **size)
    page = built(fill)
    texts, outside = page.run(TEXTS), page.run(OUTSIDE)
    scales = page.run("[...document.querySelectorAll('svg')].map(svg => svg.getScreenCTM().a)")
    browser.call("Emulation.setDeviceMetricsOverride", width=1440, **size)
    assert [sum(site in text for text in texts) for site in ("S47", "T30")] == [3, 3]
    assert (min(scales) > 0.95, outside) == (True, [])


def test_with_estimated_noise_the_worst_observable_is_first_and_censoring_is_told(decay, tmp_path):
    times, wiggle = np.arange(1.0, 7), np.tile([1, -1], 3)
    exact = 2 * np.exp(-times / 2)
    data = {"time": [*times, 9], "A": [*(exact + 0.002 * wiggle), "<0.1"]}
    data |= {"B": [*(exact + 0.1 * wiggle), None], "C": [*(1000 * exact + 20 * wiggle), None]}
    formulas = {"A": "X", "B": "X", "C": "1000 * X"}
    problem = decay(
        observables={name: {"formula": x, "sd": f"s{name}"} for name, x in formulas.items()},
        parameters={
            name: {"bounds": [1e-4, 99], "scale": "log"} for name in ("k", "sA", "sB", "sC")
        },
        data=data,
    )
    skerry.fit(problem, out=tmp_path / "run", **SHORT)
    prose, tables = reported(tmp_path / "run")
    table = tables["By observable, the worst first"]
    assert (table["Observable"], table["Also censored"]) == (["B", "C", "A"], [None, None, 1])
    size = np.sqrt(np.mean(np.square(data["B"][:6])))
    assert table["Off by, %"][0] == pytest.approx(100 * 0.1 / size, rel=0.02)
    assert "1 censored value" in prose


def test_many_strains_are_shown_by_observable_and_by_strain_and_rows_lead_there(opened, tmp_path):
    result = skerry.fit(strains(), out=tmp_path / "run", **SHORT)
    page = opened(skerry.report(tmp_path / "run"))
    titles = """[...document.querySelectorAll('.gallery')[%d].querySelectorAll('svg')]
        .map(svg => svg.querySelector('text').textContent)"""
    assert sorted(page.run(titles % 0)) == ["J", "X", "Y"]
    assert page.run(titles % 1)[0] == "strain 7"
    assert {"furthest: strain 7", "furthest: Y"} <= set(page.run(TEXTS))
    assert page.run("document.querySelector('circle').textContent").startswith("strain 0: ")
    link = "[...document.querySelectorAll('.link')].find(a => a.textContent == '%s').click()"
    page.run(link % "strain 7")
    page.run(link % "Y")
    assert (page.run(titles % 0), page.run(titles % 1)) == (["Y"], ["strain 7"])
    (axes,) = result.plot(observables="Y").axes
    rows = result.fitted.to_pandas().query("observable == 'Y'")
    assert axes.lines[-1].get_ydata() == pytest.approx(rows["value"].to_numpy())
    (axes,) = result.plot("experiments", experiments="strain 7").axes
    x, y = axes.lines[-1].get_data()
    rows = result.fitted.to_pandas().query("experiment == 'strain 7'")
    assert np.abs(y - x).max() == pytest.approx(rows["residual"].abs().max())


@pytest.mark.parametrize("transform", ["log", "log10"])
def test_on_a_log_scale_a_misfit_is_a_percentage_of_its_own_value(decay, tmp_path, transform):
    times = np.arange(1.0, 9)
    values = 2 * np.exp(-times / 2 + 0.1 * np.array([1, -1, -1, 1, -1, 1, 1, -1]))
    observables = {"A": {"formula": "X", "transform": transform}}
    problem = decay(observables=observables, data={"time": times, "A": values})
    skerry.fit(problem, out=tmp_path / "run", **SHORT)
    table = reported(tmp_path / "run")[1]["By observable, the worst first"]
    assert table["Off by, %"] == [pytest.approx(10, rel=1e-3)]
