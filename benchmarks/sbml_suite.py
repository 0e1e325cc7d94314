"""The time-course cases of the SBML Test Suite: each is right, or refused by name."""

import argparse
import csv
import os
import tempfile
from collections import Counter
from pathlib import Path

import libsbml
import numpy as np

import skerry
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.core.files import File
from skerry.models.formats.sbml.hierarchy import read_flat, self_contained

_YAML = """format_version: 2.0.0
model_files: {m: {language: sbml, location: model.xml}}
parameter_files: [parameters.tsv]
observable_files: [observables.tsv]
measurement_files: [measurements.tsv]
"""


def cases(reference: Path) -> list[Path]:
    return sorted(path for path in (reference / "sbml-test-suite").iterdir() if path.is_dir())


def outcome(case: Path) -> tuple[str, str]:
    """Return "right", "wrong", "refused" or "failed", and any detail."""
    lines = (case / f"{case.name}-settings.txt").read_text().splitlines()
    settings = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    header, *rows = csv.reader((case / f"{case.name}-results.csv").read_text().split("\n"))
    expected = np.array([row for row in rows if row], dtype=float)
    variables, times = [name.strip() for name in header[1:]], expected[:, 0]
    try:
        problem = _problem(max(case.glob(f"{case.name}-*.xml")), variables, settings)
        table = skerry.simulate(problem, times=times).to_pydict()
    except SimulationError as error:
        return "failed", str(error).rpartition(": ")[2]
    except InputError as error:
        return "refused", str(error).rpartition(": ")[2]
    names, values = np.array(table["observable"]), np.array(table["value"])
    for place, name in enumerate(variables):
        found, wanted = values[names == f"out_{place}"], expected[:, place + 1]
        tolerances = float(settings["relative"]), float(settings["absolute"])
        if len(off := np.flatnonzero(~np.isclose(found, wanted, *tolerances, equal_nan=True))):
            return "wrong", f"{name}({times[off[0]]:g}) is {found[off[0]]}, not {wanted[off[0]]}"
    return "right", ""


def _read(path: Path) -> File:
    return File(path.name, path.read_bytes())


def _problem(path: Path, variables: list[str], settings: dict[str, str]) -> skerry.Problem:
    """Observe each variable as the amount or the concentration that the case asks for."""
    # The variables of a case with submodels are those of the flattened model.
    file = self_contained(_read(path), path.name, lambda name: _read(path.parent / name))
    document = read_flat(file)
    model = document.getModel()
    amounts = settings["amount"].replace(",", " ").split()
    observables, measurements = ["observableId\tobservableFormula\tnoiseFormula"], []
    for place, name in enumerate(variables):
        formula = name
        if species := model.getSpecies(name):
            home = species.getCompartment()
            sized = model.getCompartment(home).getSpatialDimensionsAsDouble() != 0
            if sized and (name in amounts) != species.getHasOnlySubstanceUnits():
                formula = f"{name} {'*' if name in amounts else '/'} {home}"
        # A rule keeps names such as `time` and `inf` from meaning something else in a table.
        model.createParameter().setId(f"case_output_{place}")
        model.getParameter(f"case_output_{place}").setConstant(False)
        rule = model.createAssignmentRule()
        rule.setVariable(f"case_output_{place}")
        rule.setMath(libsbml.parseL3FormulaWithModel(formula, model))
        observables.append(f"out_{place}\tcase_output_{place}\t1")
        measurements.append(f"out_{place}\t{settings['duration']}\t1")
    files = {
        "problem.yaml": _YAML,
        "model.xml": libsbml.writeSBMLToString(document),
        "parameters.tsv": "parameterId\testimate\n",
        "observables.tsv": "\n".join(observables),
        "measurements.tsv": "\n".join(["observableId\ttime\tmeasurement", *measurements]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_text(content)
        return skerry.load(Path(folder, "problem.yaml"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="numbers, such as 00978; by default all")
    chosen, counts = parser.parse_args().cases, Counter[str]()
    for case in cases(Path(os.environ["SKERRY_REFERENCE_DATA"])):
        if not chosen or case.name in chosen:
            verdict, detail = outcome(case)
            counts[verdict] += 1
            if detail:
                print(case.name, verdict, detail, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
