import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import skerry
from tests.skerry.screening.tables import DOSES, curve, many_curves

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--{data}"
LISTED = "[...document.querySelectorAll('#rows tr')].map(row => row.cells[%d].textContent)"


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "out"
    frames = [
        curve("exact", [0, *DOSES], spread=0).sample(frac=1, random_state=1),
        curve(MARKUP),
        curve("weak", end=0, ec50=200, slope=1, spread=0.01),
        curve("empty").assign(response=np.nan),
        curve("untreated", [0]),
        many_curves(400),
    ]
    return folder / "curves.html", skerry.screen(pd.concat(frames), out=folder, models="hill,flat")


@pytest.fixture
def page(browser, screen):
    """The page, which must meet no error and ask for no other file."""
    browser.open(screen[0])
    yield browser
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []
    assert len(browser.seen("Network.requestWillBeSent")) == 1


def search(page, text):
    page.run("document.getElementById('search').select()")
    page.run("document.getElementById('search').focus()")
    page.call("Input.insertText", text=text)
    return page.run(LISTED % 0)


def test_only_the_rows_in_view_exist_and_scrolling_reaches_the_last(page):
    assert 10 < len(page.run(LISTED % 0)) < 40
    page.run("document.getElementById('scroller').scrollTop = 1e6")
    page.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.run(LISTED % 0)[-1] == "C399"


def test_a_header_sorts_by_number_in_both_directions(page, screen):
    rows = screen[1].to_pandas().dropna(subset="ec50").sort_values("ec50")
    click = "[...document.querySelectorAll('th button')].find(b => b.textContent == 'EC50').click()"
    page.run(click)
    assert page.run(LISTED % 4)[:10] == list(rows.ec50_text[:10])
    page.run(click)
    assert page.run(LISTED % 4)[:10] == list(rows.ec50_text[::-1][:10])


def test_a_search_finds_ids_and_flags_and_shows_the_plot(page):
    assert search(page, "c39") == ["C39", *(f"C39{n}" for n in range(10))]
    assert search(page, "too few") == ["empty", "untreated"]
    assert search(page, "nothing like it") == []
    assert search(page, "weak") == ["weak"]
    assert re.search(r"EC50, relative\s+> 32\n", page.run("document.body.innerText"))


def test_the_line_passes_through_exact_points_and_zero_stands_apart(page):
    search(page, "exact")
    on_line = page.run(
        """[...document.querySelectorAll('#plot circle')].map(point =>
            [...document.querySelectorAll('#plot .fit')].findIndex(line =>
                line.isPointInStroke({x: point.cx.baseVal.value, y: point.cy.baseVal.value})))"""
    )
    assert on_line[:2] == [1, 1]
    assert on_line[4:-2] == [0] * 12  # the outermost points lie on the line's very ends


def test_an_id_stays_text(page):
    assert search(page, "onerror") == [MARKUP]
    assert page.run("document.getElementById('curve').textContent") == MARKUP
    assert page.run("document.images.length") == 0


def test_a_screen_too_large_to_show_shows_its_surest_curves(
    table, here, monkeypatch, small_batches
):
    monkeypatch.setattr("skerry.screening.results.MOST_SHOWN", 12)
    rows = skerry.screen(table, out="out").to_pandas()
    text = (here / "out/curves.html").read_text()
    about, columns, _, plots = json.loads(re.search(r'application/json">(.*?)</', text)[1])
    assert set(dict(columns)["curve"]) == set(rows.nsmallest(12, "p_value").curve)
    assert (about["curves"], len(plots)) == (60, 12)
    assert "hold the 12 curves" in dict(about["facts"])["Shown"]
    assert openpyxl.load_workbook("out/curves.xlsx").sheetnames == ["12 of 60"]
