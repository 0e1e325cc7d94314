import io
import shutil
from xml.etree import ElementTree

import pytest
from PIL import Image

import skerry


@pytest.mark.parametrize("name", ["figures/parameters.pdf", "report.html"])
def test_a_file_of_the_users_stops_the_report_before_it_writes(cli, here, finished, contents, name):
    (here / "paper/figures").mkdir(parents=True)
    (here / "paper" / name).write_bytes(b"%PDF-1.4 mine")
    before = contents(here / "paper")
    ran = cli(f"report {finished} --out paper --figures pdf")
    assert contents(here / "paper") == before
    assert (ran.code, f"paper/{name}" in ran.err) == (2, True)


def test_a_figure_that_the_run_lacks_goes_only_if_a_report_wrote_it(finished, analysed, tmp_path):
    skerry.report(analysed, out=tmp_path, figures="svg")
    (tmp_path / "figures/profiles.svg").write_text("<svg>mine</svg>")
    ElementTree.parse(tmp_path / "figures/correlations.svg")
    skerry.report(finished, out=tmp_path, figures="svg")
    assert (tmp_path / "figures/profiles.svg").read_text() == "<svg>mine</svg>"
    assert not (tmp_path / "figures/correlations.svg").exists()


@pytest.mark.parametrize("form", ["pdf", "png"])
def test_a_report_replaces_its_own_figure_until_someone_edits_it(
    finished, tmp_path, form, monkeypatch
):
    monkeypatch.setattr("skerry.reporting.document.KINDS", ["fit"])
    for _ in range(2):
        skerry.report(finished, out=tmp_path, figures=form)
    path = tmp_path / f"figures/fit.{form}"
    if form == "png":
        Image.open(io.BytesIO(path.read_bytes())).verify()
    path.write_bytes(edited := path.read_bytes().replace(b"Matplotlib", b"Inkscape 1"))
    with pytest.raises(skerry.InputError, match=f"fit.{form}"):
        skerry.report(finished, out=tmp_path, figures=form)
    assert path.read_bytes() == edited


def test_in_the_runs_own_folder_an_edited_figure_is_kept_beside_the_new_one(
    finished, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("skerry.reporting.document.KINDS", ["fit"])
    figures = shutil.copytree(finished, tmp_path / "run") / "figures"
    figures.mkdir(exist_ok=True)
    for text in ("first", "second"):
        (figures / "fit.svg").write_text(text)
        skerry.report(figures.parent, figures="svg")
    assert [path.read_text() for path in sorted(figures.glob("fit.kept-*"))] == ["first", "second"]
    assert "fit.kept-2.svg" in caplog.text
    ElementTree.parse(figures / "fit.svg")
