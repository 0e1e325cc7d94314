"""Simulate measurements.tsv with SciPy: python examples/petab/simulate.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

TRUTH = {"basal": 0.02, "gain": 0.08, "Km": 0.3, "k_off": 0.2, "scale": 50.0, "sd_blot": 0.4}
LIGAND = {"low": 1.0, "high": 10.0}
TIMES = (0, 0.5, 1, 1.5, 2, 3, 5, 8, 12, 20, 22, 25, 30, 40)
WASH = 20


def course(ligand: float, start: float, duration: float) -> float:
    """Return the phosphorylated share after a time at one level of ligand."""

    def slope(time: float, phospho: np.ndarray) -> np.ndarray:
        saturation = (1 - phospho) / (TRUTH["Km"] + 1 - phospho)
        return (TRUTH["basal"] + TRUTH["gain"] * ligand) * saturation - TRUTH["k_off"] * phospho

    return float(solve_ivp(slope, (0, duration), [start], rtol=1e-10, atol=1e-12).y[0, -1])


def signal(experiment: str, time: float) -> float:
    stimulated = course(LIGAND[experiment], course(0, 0, 500), min(time, WASH))
    return TRUTH["scale"] * course(0, stimulated, max(time - WASH, 0))


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    lines = ["observableId\texperimentId\ttime\tmeasurement"]
    for experiment in LIGAND:
        for time in TIMES:
            values = rng.normal(signal(experiment, time), TRUTH["sd_blot"], 2)
            lines += [f"blot\t{experiment}\t{time}\t{value:.2f}" for value in values]
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    (folder / "measurements.tsv").write_text("\n".join(lines) + "\n")
