"""Generated problems say what skerry and SciPy make of their true parameters."""

import pytest

from benchmarks import metabolism, pathways
from benchmarks.confirmation import confirm
from benchmarks.reference import reference

SMALL = ["--metabolites=14", "--strains=3", "--shifts=1"]


@pytest.mark.parametrize(
    ("generator", "options"),
    [
        (metabolism, SMALL),
        (metabolism, [*SMALL, "--concentrations=0", "--seed=2"]),
        (pathways, ["--states=10", "--experiments=2", "--stiffness=3"]),
    ],
)
def test_the_true_parameters_have_the_stated_cost(tmp_path, generator, options):
    generator.main([str(tmp_path), *options])
    case = reference(str(tmp_path))
    assert case.problem.costs(case.true)[0] == pytest.approx(case.cost, rel=1e-4)
    assert confirm(case.problem, case.true) == (pytest.approx(case.cost, rel=1e-4), [])
