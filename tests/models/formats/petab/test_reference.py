"""The PEtab test suite, and published problems against AMICI's log-likelihoods."""

import csv
import math

import numpy as np
import pytest
import yaml

import skerry
from skerry.models.formats.petab.formulas import parse
from skerry.models.likelihood.priors import Priors

CASES = [f"v1.0.0/{case:04}" for case in range(1, 21)]
CASES += [f"v2.0.0/{case:04}" for case in range(1, 33) if case != 19]
PROBLEMS = [
    "Bachmann", "Beer", "Bertozzi", "Boehm", "Borghans", "Bruno", "Chen", "Crauste", "Elowitz",
    "Fujita", "Isensee", "Lang", "Liu", "Raia", "Raimundez", "Smith", "Weber", "Zheng",
]  # fmt: skip


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def test_every_case_and_problem_is_tested(reference_data):
    cases = rows(reference_data / "petab/test-suite/INDEX.tsv")
    assert [f"{row['version']}/{row['case']}" for row in cases] == CASES
    problems = rows(reference_data / "petab/benchmarks/INDEX.tsv")
    assert [row["problem"].partition("_")[0] for row in problems] == PROBLEMS


@pytest.mark.parametrize("case", CASES)
def test_a_case_of_the_suite_gives_its_solution(reference_data, case):
    folder = reference_data / "petab/test-suite" / case
    solution = yaml.safe_load((folder / f"_{folder.name}_solution.yaml").read_text())
    problem = skerry.load(folder / f"_{folder.name}.yaml")
    found = skerry.simulate(problem, measured=True).to_pydict()
    expected = [row for name in solution["simulation_files"] for row in rows(folder / name)]
    assert found["observableId"] == [row["observableId"] for row in expected]
    assert found["time"] == [float(row["time"]) for row in expected]
    values = [float(row["simulation"]) for row in expected]
    assert found["simulation"] == pytest.approx(values, abs=solution["tol_simulations"])
    score = skerry.evaluate(problem)
    assert score.chi2 == pytest.approx(solution["chi2"], abs=solution["tol_chi2"])
    assert score.log_likelihood == pytest.approx(solution["llh"], abs=solution["tol_llh"])
    posterior = solution.get("unnorm_log_posterior", solution["llh"])
    assert -score.cost == pytest.approx(posterior, abs=solution["tol_llh"])
    priors = {
        prior.parameter: -float(Priors([prior], problem.box).cost(problem.box.nominal()))
        for prior in problem.study.likelihood.priors
    }
    assert priors == pytest.approx(solution.get("log_prior", {}), abs=1e-13)


def test_formulas_have_the_values_that_the_suite_gives(reference_data):
    path = reference_data / "petab/test-suite/v2.0.0/math_tests.yaml"
    cases = yaml.load(path.read_text(), yaml.BaseLoader)["cases"]
    assert len(cases) > 90
    for case in cases:
        if case["expected"] == "a * b":
            assert parse(case["expression"]).arguments == ("a", "b")
        else:
            assert parse(case["expression"]) == pytest.approx(float(case["expected"])), case


@pytest.mark.parametrize("author", PROBLEMS)
def test_a_published_problem_has_its_reference_likelihood(reference_data, author):
    folder = reference_data / "petab/benchmarks"
    row = next(row for row in rows(folder / "INDEX.tsv") if row["problem"].startswith(author))
    problem = skerry.load(folder / row["problem"] / row["yaml"])
    assert len(problem.box) == int(row["estimated_parameters"])
    assert len(problem.study.measurements.value) == int(row["data_points"])
    score = skerry.evaluate(problem)
    assert math.isfinite(score.cost)
    if row["reference_llh"]:
        expected = float(row["reference_llh"])
        assert score.log_likelihood == pytest.approx(expected, abs=0.01, rel=1e-6)
    assert np.all(problem.box.lower <= problem.box.start)
