"""Write simulated viability screens, as raw luminescence with controls on each plate.

plate1.csv and plate2.csv are grids as a reader exports them, and map.csv says what their wells
hold. plates.csv is a larger screen, as a table.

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


def percent_left(compound: str, line: str, dose: float) -> float:
    ec50, slope, left = COMPOUNDS[compound]
    return left + (100 - left) / (1 + (dose / (ec50 * LINES[line])) ** slope)


def plate_rows(plate: str, line: str, rng: np.random.Generator) -> list[str]:
    """Each plate has its own background and gain."""
    background, gain = rng.uniform(1500, 2500), rng.uniform(150, 400)
    wells = [("DMSO", "", 100.0)] * 6 + [("no cells", "", 0.0)] * 6
    for compound in COMPOUNDS:
        wells += [(compound, f"{dose:g}", percent_left(compound, line, dose)) for dose in DOSES]
    return [
        f"{plate},{line},{compound},{dose},{background + gain * rng.normal(percent, NOISE):.0f}"
        for compound, dose, percent in wells
    ]


def grid(corner: str, cells: list[list[str]]) -> list[str]:
    rows = (",".join([letter, *row]) for letter, row in zip("ABCDEFGH", cells, strict=True))
    return [",".join([corner, *map(str, range(1, 13))]), *rows, ""]


def write_grids(folder: Path, rng: np.random.Generator) -> None:
    """Each row is a compound in a cell line, with a control at either end."""
    rows = [(line, compound) for line in LINES for compound in list(COMPOUNDS)[:4]]
    doses = [0.0003, *DOSES]
    plate_map = [
        *grid("compound", [["DMSO", *[compound] * 10, "no cells"] for _, compound in rows]),
        *grid("dose (uM)", [["", *(f"{dose:g}" for dose in doses), ""]] * 8),
        *grid("cell_line", [[line] * 12 for line, _ in rows]),
    ]
    (folder / "map.csv").write_text("\n".join(plate_map))
    for number in (1, 2):
        background, gain = rng.uniform(1500, 2500), rng.uniform(150, 400)
        cells = []
        for line, compound in rows:
            percent = [100, *(percent_left(compound, line, dose) for dose in doses), 0]
            cells.append([f"{background + gain * x:.0f}" for x in rng.normal(percent, NOISE)])
        preamble = ["Protocol,Viability", f"Barcode,P{number}", "", "Luminescence (RLU)"]
        (folder / f"plate{number}.csv").write_text("\n".join([*preamble, *grid("", cells)]))


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    rng = np.random.default_rng(1)
    rows = ["plate,cell_line,compound,dose,luminescence"]
    for number, line in enumerate([*LINES, *LINES], 1):
        rows += plate_rows(f"P{number}", line, rng)
    (folder / "plates.csv").write_text("\n".join(rows) + "\n")
    write_grids(folder, rng)
