"""report.html in a real browser."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import skerry
from skerry.reporting.charts import BLUE, Axis, Chart, Mark
from skerry.reporting.page import ReportPage
from tests.skerry.reporting.cases import MARKUP

FIRSTS = "[...document.querySelectorAll('.rows td:first-child')].map(cell => cell.textContent)"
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
