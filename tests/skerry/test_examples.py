"""The examples, and the code in the README and the manual."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import skerry
from skerry.cli.app import app
from tests.skerry.batch.conftest import slurm  # noqa: F401

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# The service's and the screens' tests run their pages. The other two need a cluster or a cloud.
ELSEWHERE = ("service.md", "screens.md", "clusters.md", "deployment.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def test_the_committed_data_are_what_the_script_simulates(root, tmp_path):
    subprocess.run([sys.executable, root / "examples/simulate_data.py", tmp_path], check=True)
    for name in ("chain/data.csv", "enzyme/data.csv", "pathway/data.csv"):
        assert (tmp_path / name).read_text() == (root / "examples" / name).read_text()


@pytest.mark.parametrize("name", ["chain", "pathway"])
def test_an_example_recovers_the_parameters_that_made_its_data(root, name):
    truth = runpy.run_path(root / "examples/simulate_data.py")[name.upper()]
    problem = skerry.load(root / "examples" / name / "problem.toml")
    result = skerry.fit(problem, seed=1, workers=0)
    assert result.cost <= skerry.evaluate(problem, truth).cost
    assert result.parameters == pytest.approx(truth, rel=0.15)


def test_the_python_example_recovers_logistic_growth(root):
    found = runpy.run_path(root / "examples/in_python.py")["result"].parameters
    truth = {"growth": 0.9, "order": 2, "inoculum[sparse]": 5, "inoculum[dense]": 60}
    assert {name: found[name] for name in truth} == pytest.approx(truth, rel=0.05)


def test_the_enzyme_examples_intervals_cover_the_truth(root):
    truth = runpy.run_path(root / "examples/simulate_data.py")["ENZYME"]
    found = skerry.fit(root / "examples/enzyme/problem.toml", seed=1, workers=0).uncertainty
    assert all(each.lower < truth[name] < each.upper for name, each in found.parameters.items())


def test_the_sbml_example_is_the_petab_example_as_a_workbook(root):
    theirs = skerry.load(root / "examples/petab/problem.yaml")
    point = dict(zip(theirs.parameter_names, theirs.box.nominal(), strict=True))
    ours = skerry.evaluate(root / "examples/sbml/problem.toml", point)
    assert ours.cost == pytest.approx(skerry.evaluate(theirs, point).cost, rel=1e-5)


def commands_on(page):
    return "".join(block for block in blocks(page, "sh") if block.startswith("skerry "))


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if p.name not in ELSEWHERE and (commands_on(p) or blocks(p, "python"))],
    ids=lambda page: page.name,
)
def test_the_code_on_a_page_runs(root, here, slurm, page):  # noqa: F811
    shutil.copytree(root / "examples", "examples")
    subprocess.run(["sh", "-ec", commands_on(page)], check=True)
    exec("".join(blocks(page, "python")), {})


def test_every_command_in_the_manual_is_well_formed():
    commands = typer.main.get_command(app).commands
    shell = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    lines = re.findall(r"(?:^|\(|-- +)skerry ([^)'\n]*)", shell, re.M)
    assert any("--address auto" in line for line in lines)
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page(root):
    readme = (root / "README.md").read_text()
    assert [p.name for p in root.glob("docs/*.md") if f"](docs/{p.name}) |" not in readme] == []


def test_the_tutorial_quotes_the_example_files(root):
    examples = "".join(
        path.read_text() for path in root.glob("examples/*/*.*") if path.suffix in (".toml", ".csv")
    )
    quoted = blocks(root / "docs/tutorial.md", "(?:toml|csv)")
    assert quoted
    assert [part for block in quoted for part in block.split("\n\n") if part not in examples] == []


def test_the_manual_lists_every_option(root):
    manual = (root / "docs/commands.md").read_text()
    commands = typer.main.get_command(app).commands
    flags = {flag for c in commands.values() for p in c.params for flag in p.opts if "--" in flag}
    assert "--seed" in flags
    assert [name for name in (*commands, *flags) if not re.search(rf"{name}[ `]", manual)] == []
