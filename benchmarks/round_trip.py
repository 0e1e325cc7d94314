"""From a published SBML model and a workbook to a fitted SBML file, checked in libRoadRunner.

The model is Boehm et al.'s of STAT5, and the workbook has simulated data on a sheet for each
condition. Two commands are run. libRoadRunner then simulates the file that they give, with each
condition set by hand, and again from a file for each experiment.

    python -m benchmarks.round_trip
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import roadrunner

import skerry

PROBLEM = """
model = "model.xml"
data = "lab.xlsx"

[parameters]
Epo_degradation_BaF3 = { bounds = [1e-5, 1e5], scale = "log" }
k_exp_hetero = { bounds = [1e-5, 1e5], scale = "log" }
k_exp_homo = { bounds = [1e-5, 1e5], scale = "log" }
k_imp_hetero = { bounds = [1e-5, 1e5], scale = "log" }
k_imp_homo = { bounds = [1e-5, 1e5], scale = "log" }
k_phos = { bounds = [1e-5, 1e5], scale = "log" }
left = { bounds = [0, 1] }

[experiments.WT]

[experiments."STAT5A siRNA"]
STAT5A = "left * STAT5A"

[experiments.LMB]
k_exp_hetero = 0
k_exp_homo = 0
"""


def command(folder: Path, line: str) -> None:
    print(f"$ skerry {line}")
    subprocess.run([sys.executable, "-m", "skerry", *line.split()], cwd=folder, check=True)


def cost(result: skerry.Result, experiment: str, runner: roadrunner.RoadRunner) -> float:
    """Return the experiment's share of the cost, under the run's weights."""
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-10, 1e-12
    rows = [row for row in result.fitted.to_pylist() if row["experiment"] == experiment]
    times, names = (sorted({row[key] for row in rows}) for key in ("time", "observable"))
    course = np.array(runner.simulate(times=times, selections=[f"[{name}]" for name in names]))
    simulated = [course[times.index(r["time"]), names.index(r["observable"])] for r in rows]
    return sum(((r["value"] - y) / r["sd"]) ** 2 for r, y in zip(rows, simulated, strict=True))


def main() -> None:
    reference = Path(os.environ["SKERRY_REFERENCE_DATA"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (model,) = (reference / "petab/benchmarks/Boehm_JProteomeRes2014").glob("*.xml")
        shutil.copy(model, folder / "model.xml")
        shutil.copy(reference / "faults/tables/sheets.xlsx", folder / "lab.xlsx")
        (folder / "problem.toml").write_text(PROBLEM)
        command(folder, "fit problem.toml --out run --seed 1 --workers 0 --quiet")
        command(folder, "export run --out fitted.xml")
        result, by_hand, by_file = skerry.Result.load(folder / "run"), 0.0, 0.0
        for number, experiment in enumerate(("WT", "STAT5A siRNA", "LMB")):
            runner = roadrunner.RoadRunner(str(folder / "fitted.xml"))
            if experiment == "LMB":
                runner["k_exp_hetero"] = runner["k_exp_homo"] = 0
            elif experiment != "WT":
                runner["[STAT5A]"] *= result.parameters["left"]
            by_hand += cost(result, experiment, runner)
            path = skerry.export(folder / "run", folder / f"{number}.xml", experiment=experiment)
            by_file += cost(result, experiment, roadrunner.RoadRunner(str(path)))
    print(f"skerry {result.cost:.8g}; libRoadRunner {by_hand:.8g}, and by file {by_file:.8g}")


if __name__ == "__main__":
    main()
