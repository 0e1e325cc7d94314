import base64
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pypdf import PdfReader

import skerry
from tests.skerry.screening.tables import DOSES, by_curve, curve, many_curves

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--{data}"
LONG = [f"{'Kinase-inhibitor-' * 3}{n}{'-in-resistant-cells' * 3}" for n in ("A17", "B17", "A18")]
BUBBLES = "{bubbles: true}"
CUT_OFF = """[...document.querySelectorAll('#rows div')].filter(cell =>
    cell.scrollHeight > cell.clientHeight + 2 || cell.scrollWidth > cell.clientWidth).length"""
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
        curve("BxPC-3_NPC-26"),
        curve("PC-3_NPC-26", start=10, end=60),
        *(curve(name, ec50=20) for name in LONG),
        many_curves(400),
    ]
    return folder / "curves.html", skerry.screen(pd.concat(frames), out=folder, models="hill,flat")


@pytest.fixture
def page(browser, screen):
    """The page, which must meet no error and ask for no other file."""
    resize(browser, 1280, 720)
    browser.open(screen[0])
    yield browser
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []
    assert len(browser.seen("Network.requestWillBeSent")) == 1


def resize(page, width, height):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    page.call("Emulation.setDeviceMetricsOverride", **size)
    page.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def text_of(page, name):
    return page.run(f"document.getElementById('{name}').innerText")


def pick(page, **values):
    """Set filters, and return how many rows are then listed."""
    for name, value in values.items():
        page.run(f"document.getElementById('{name}').value = '{value}'")
        page.run(f"document.getElementById('{name}').dispatchEvent(new Event('input', {BUBBLES}))")
    return int(text_of(page, "count").split()[0])


def box(page, selector):
    return page.run(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")


def click(page, selector):
    """With the mouse, so that it fails on what is hidden or covered."""
    own = box(page, selector)
    place = {"x": own["x"] + own["width"] / 2, "y": own["y"] + own["height"] / 2, "clickCount": 1}
    for kind in ("mousePressed", "mouseReleased"):
        page.call("Input.dispatchMouseEvent", type=kind, button="left", **place)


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
    assert search(page, "onerror")[0].startswith("</script><img src=x")
    assert page.run("document.getElementById('curve').textContent") == MARKUP
    assert page.run("document.images.length") == 0


def test_a_whole_id_opens_that_curve_whatever_the_filters(page):
    assert search(page, "PC-3_NPC-26") == ["PC-3_NPC-26", "BxPC-3_NPC-26"]
    assert text_of(page, "curve") == "PC-3_NPC-26"
    pick(page, call="inactive")
    assert search(page, " pc-3_npc-26") == ["PC-3_NPC-26"]


def test_filters_keep_the_rows_that_the_table_would(page, screen):
    rows = screen[1].to_pandas()
    assert pick(page, direction="rising") == (rows.effect > 0).sum() > 0
    assert pick(page, direction="falling", effect=95) == (rows.effect <= -95).sum() > 0
    flagged = rows["flags"].str.contains("no_plateau")
    assert pick(page, direction="", effect="", flag="no_plateau") == flagged.sum() > 0
    assert pick(page, flag="-no_plateau", call="active") == (~flagged & rows.active).sum()
    assert pick(page, flag="none", call="") == (rows["flags"] == "").sum()


@pytest.mark.parametrize("width", [1280, 800, 390])
def test_flags_are_in_view_and_long_ids_are_distinct(page, width):
    resize(page, width, 720)
    assert len(set(search(page, "Kinase"))) == 3
    assert page.run(CUT_OFF) == 0
    search(page, "weak")
    flags = box(page, "#rows .flags")
    assert (flags["width"] > 90, flags["right"] <= box(page, "#list")["right"]) == (True, True)
    assert (page.run(CUT_OFF), page.run("document.body.scrollWidth") <= width) == (0, True)


def test_printing_gives_the_whole_filtered_list_with_every_column(page, screen):
    rows = screen[1].to_pandas().query("active and effect < 0")
    pick(page, call="active", direction="falling")
    printed = base64.b64decode(page.call("Page.printToPDF", preferCSSPageSize=True)["data"])
    text = "\n".join(each.extract_text() for each in PdfReader(io.BytesIO(printed)).pages)
    assert f"{len(rows)} of {len(screen[1])}; active; falling" in text
    assert re.findall(r"^C\d+", text, re.M) == [name for name in rows.curve if name[0] == "C"]
    assert re.search(r"Curve.*Model.*EC50.*IC50.*Effect.*Slope.*R².*q.*95%.*Flags", text, re.S)
    assert LONG[0] in "".join(text.split())


@pytest.mark.parametrize(("width", "height"), [(390, 700), (800, 500)])
def test_a_small_window_shows_rows_and_a_plot_with_about_open(page, width, height):
    resize(page, width, height)
    click(page, "summary")
    search(page, "C1")
    assert box(page, "#facts")["height"] > 60
    assert box(page, "#rows tr:nth-child(2)")["bottom"] <= height
    click(page, "#rows tr:nth-child(2)")
    plot = box(page, "#plot svg")
    assert text_of(page, "curve") == "C10"
    assert (plot["width"] > 250, plot["right"] <= width, plot["bottom"] <= height) == (True,) * 3
    if width < 700:
        click(page, "#back")
        assert box(page, "#plot svg")["width"] == 0


def test_the_page_shows_comparisons_and_plates(browser, root, tmp_path):
    folder = root / "examples/screen"
    data, given = sorted(folder.glob("plate[12].csv")), {"compare": "cell_line=sensitive"}
    rows = by_curve(skerry.screen(data, plate_map=folder / "map.csv", out=tmp_path, **given))
    resize(browser, 1280, 900)
    browser.open(tmp_path / "curves.html")
    click(browser, "#views button:nth-child(2)")
    assert pick(browser, shift="higher") == 3
    assert browser.run(LISTED % 3) == [rows[f"SK-00{n}|resistant"]["ratio_text"] for n in (1, 2, 3)]
    assert browser.run("document.querySelectorAll('#plot .fit').length") == 2
    assert "dose (µM)" in browser.run("document.querySelector('#plot svg').textContent")
    click(browser, "#views button:nth-child(3)")
    assert browser.run("document.querySelectorAll('#plot .well').length") == 96
    click(browser, "#plot .well:nth-child(63)")  # F3
    assert text_of(browser, "curve") == "SK-002|resistant"
    assert browser.seen("Runtime.exceptionThrown") == []


def test_a_screen_too_large_to_show_shows_its_surest_curves(
    table, here, monkeypatch, small_batches
):
    monkeypatch.setattr("skerry.screening.results.MOST_SHOWN", 12)
    rows = skerry.screen(table, out="out").to_pandas()
    text = (here / "out/curves.html").read_text()
    about, columns, _, plots, _ = json.loads(re.search(r'application/json">(.*?)</', text)[1])
    assert set(dict(columns)["curve"]) == set(rows.nsmallest(12, "p_value").curve)
    assert (about["curves"], len(plots)) == (60, 12)
    assert "hold the 12 curves" in dict(about["facts"])["Shown"]
    assert openpyxl.load_workbook("out/curves.xlsx").sheetnames == ["12 of 60"]
