"""Write plates.csv: a simulated viability screen, as raw luminescence with controls on each plate.

Run `python examples/screen/simulate.py [FOLDER]`.
"""

import sys
from pathlib import Path

import numpy as np

# The EC50 in micromolar, the Hill slope, and the percentage of cells left at a saturating dose.
COMPOUNDS = {
    "SK-001": (0.02, 1.0, 0),
    "SK-002": (0.3, 2.2, 5),
    "SK-003": (0.1, 1.2, 60),  # never reaches 50%
    "SK-004": (1.0, 1.0, 100),  # does nothing
    "SK-005": (25.0, 1.3, 0),  # acts beyond the top dose
    "SK-006": (0.2, 1.5, 160),  # stimulates
}
LINES = {"sensitive": 1, "resistant": 4}  # the factor on each EC50
DOSES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
NOISE = 3.0  # percent of the vehicle


def plate_rows(plate: str, line: str, rng: np.random.Generator) -> list[str]:
    """Each plate has its own background and gain."""
    background, gain = rng.uniform(1500, 2500), rng.uniform(150, 400)
    wells = [("DMSO", "", 100.0)] * 6 + [("no cells", "", 0.0)] * 6
    for compound, (ec50, slope, left) in COMPOUNDS.items():
        for dose in DOSES:
            percent = left + (100 - left) / (1 + (dose / (ec50 * LINES[line])) ** slope)
            wells.append((compound, f"{dose:g}", percent))
    return [
        f"{plate},{line},{compound},{dose},{background + gain * rng.normal(percent, NOISE):.0f}"
        for compound, dose, percent in wells
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    rng = np.random.default_rng(1)
    rows = ["plate,cell_line,compound,dose,luminescence"]
    for number, line in enumerate([*LINES, *LINES], 1):
        rows += plate_rows(f"P{number}", line, rng)
    (folder / "plates.csv").write_text("\n".join(rows) + "\n")
