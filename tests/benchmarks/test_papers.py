"""The commands behind docs/papers.md, and the searches that they compare skerry with."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.papers import eadrm, hill, mga, rivals

PAGE = Path(__file__).parents[2] / "docs/papers.md"
RIVALS = pytest.mark.parametrize("search", [rivals.simple_ga, rivals.annealing])
TINY = {
    mga: ["--repeats=1", "--default-repeats=1", "--generations=2"],
    eadrm: ["--repeats=1", "--generations=2"],
}


def tables(text):
    """Map each table's header to the first cells of its rows."""
    found = re.findall(r"^### (.*)\n(?:(?!\||#).*\n)*(.*)\n\|---.*\n((?:\|.*\n)+)", text, re.M)
    return {
        (title, header): frozenset(row.split("|")[1].strip() for row in rows.splitlines())
        for title, header, rows in found
    }


@pytest.mark.parametrize(("command", "count"), [(mga, 3), (eadrm, 5)], ids=["mga", "eadrm"])
def test_a_command_prints_its_tables_with_the_searches_of_the_page(command, count, capsys):
    command.main(TINY[command])
    printed = capsys.readouterr().out
    assert "nan" not in printed
    assert len(tables(printed)) == count
    section = PAGE.read_text().split(f"## {command.__name__.rpartition('.')[2].upper()}\n")[1]
    named = re.findall(r"^\| (.*?) \| (?:Paper's|Off-centre) \|", section, re.M)
    assert {"Default", *named} <= set().union(*tables(printed).values())


@pytest.mark.parametrize("command", TINY, ids=["mga", "eadrm"])
def test_only_default_runs_no_other_search(command, capsys, monkeypatch):
    monkeypatch.setattr(mga, "fit", lambda *_: mga.Run(0, 0, True, 1, 0))
    command.main([*TINY[command], "--only-default"])
    for rows in tables(capsys.readouterr().out).values():
        assert {row.split(",")[0] for row in rows} - {"Truth", "Paper"} == {"Default"}


@RIVALS
def test_a_rival_finds_the_lowest_of_many_minima_beside_failures(search):
    lowest = np.array([0.15, 0.8, 0.3])

    def rastrigin(unit):  # a thousand minima
        z = 10 * (unit - lowest)
        costs = np.sum(z**2 + 10 * (1 - np.cos(2 * np.pi * z)), axis=1)
        return np.where(unit[:, 0] > 0.6, np.inf, costs)

    best = search(rastrigin, 3, 100_000, 200, np.random.default_rng(1))
    assert best == pytest.approx(lowest, abs=1e-4)


@RIVALS
def test_a_rival_spends_its_budget_in_the_cube_and_returns_the_best_that_it_saw(search):
    seen = []

    def costs(unit):
        seen.extend(unit)
        return unit.sum(axis=1)

    best = search(costs, 4, 3010, 20, np.random.default_rng(2))
    assert 3010 - 20 < len(seen) <= 3010
    assert 0 <= np.min(seen) < np.max(seen) <= 1
    assert best.sum() == np.sum(seen, axis=1).min()


def test_only_the_papers_bounds_put_the_truth_in_the_middle():
    centred, shifted = (mga.Case(False, each, 1).problem() for each in (True, False))
    assert centred.box.to_unit(mga.TRUE) == pytest.approx(0.5)
    assert abs(shifted.box.to_unit(mga.TRUE) - 0.5) == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize(("noisy", "low", "high"), [(False, 0, 1e-6), (True, 140, 260)])
def test_the_truth_costs_what_the_noise_explains(noisy, low, high):
    assert low <= mga.Case(noisy, True, 1).problem().costs([mga.TRUE])[0] < high


@pytest.mark.parametrize("method", ["lm", "trf", "evolution"])
def test_each_search_recovers_a_falling_hill_curve(method):
    y = 20 + 80 * expit(-1.2 * np.log(hill.DOSES / 0.5))
    if method == "evolution":
        found, r2 = hill.evolve(y, hill.start(y), {}, 60, 1)
        assert len(r2) == 61
        assert r2[0] < r2[-1] == pytest.approx(hill.r_squared(found, y), abs=1e-12)
    else:
        found = hill.descend(y, np.array([20, 100, 0.3, 2.5]), method)
    assert found == pytest.approx([100, 20, 0.5, -1.2], rel=0.01)
