"""Write data.csv: SciPy's steady state of each strain at invented kinetics, plus seeded noise.

The equations are written out here, so that a fit can be checked against something other than
skerry. Run `python examples/yeast/simulate.py [FOLDER]`.
"""

import csv
import math
import sys
import tomllib
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

HERE = Path(__file__).parent
WILD = tomllib.loads((HERE / "problem.toml").read_text())["states"]
# Each step's flux in the wild type, and its kinetic orders.
STEPS = {
    "hxk": (10, {"ATP": 0.2, "G6P": -0.6}),
    "pgi": (23.4, {"G6P": 0.8}),
    "pgi_back": (14, {"F6P": 0.7}),
    "pfk": (9.7, {"F6P": 0.9, "ADP": 0.4}),
    "fba": (19.7, {"FBP": 0.6}),
    "fba_back": (10, {"GAP": 1.4}),
    "tdh": (18.65, {"GAP": 0.8, "NAD": 0.6, "ADP": 0.5}),
    "pyk": (18.65, {"PEP": 0.7, "ADP": 0.4, "FBP": 0.3}),
    "pdc": (17.95, {"PYR": 1.2}),
    "adh": (17.75, {"ACA": 0.7, "NADH": 0.6}),
    "ald": (0.2, {"ACA": 0.6, "NADP": 0.5}),
    "gpd": (0.9, {"GAP": 0.6, "NADH": 0.9}),
    "zwf": (0.6, {"G6P": 0.4, "NADP": 0.8}),
    "tkl": (0.15, {"R5P": 1.3}),
    "nucleotides": (0.15, {"R5P": 0.5}),
    "amino_acids": (0.7, {"PYR": 0.3, "NADPH": 0.7}),
    "atpase": (17.6, {"ATP": 1.0}),
}
TRUE = {f"g_{step}_{x}": g for step, (_, orders) in STEPS.items() for x, g in orders.items()}
for step, (flux, orders) in STEPS.items():
    TRUE[f"k_{step}"] = flux / math.prod(WILD[x] ** g for x, g in orders.items())
METABOLITES = ["G6P", "F6P", "FBP", "GAP", "PEP", "PYR", "R5P", "ATP", "ADP", "NADH", "NADPH"]
FLUXES = {"glucose": "hxk", "ethanol": "adh", "glycerol": "gpd", "acetate": "ald", "ppp": "zwf"}


def rates(states: np.ndarray, strain: dict[str, str]) -> dict[str, float]:
    levels = dict(zip(WILD, states, strict=True))
    return {
        step: TRUE[f"k_{step}"]
        * float(strain.get(step.removesuffix("_back").upper()) or 1)
        * math.prod(levels[x] ** g for x, g in orders.items())
        for step, (_, orders) in STEPS.items()
    }


def slopes(_: float, states: np.ndarray, strain: dict[str, str]) -> list[float]:
    v = rates(states, strain)
    pgi, fba = v["pgi"] - v["pgi_back"], v["fba"] - v["fba_back"]
    atp = v["tdh"] + v["pyk"] - v["hxk"] - v["pfk"] - v["atpase"]
    nadh = v["tdh"] - v["adh"] - v["gpd"]
    nadph = 2 * v["zwf"] + v["ald"] - 2 * v["amino_acids"]
    net = {
        "G6P": v["hxk"] - pgi - v["zwf"],
        "F6P": pgi - v["pfk"] + 2 * v["tkl"],
        "FBP": v["pfk"] - fba,
        "GAP": 2 * fba + v["tkl"] - v["tdh"] - v["gpd"],
        "PEP": v["tdh"] - v["pyk"],
        "PYR": v["pyk"] - v["pdc"] - v["amino_acids"],
        "ACA": v["pdc"] - v["adh"] - v["ald"],
        "R5P": v["zwf"] - 3 * v["tkl"] - v["nucleotides"],
    }
    net |= {"ATP": atp, "ADP": -atp, "NADH": nadh, "NAD": -nadh, "NADPH": nadph, "NADP": -nadph}
    return [net[name] for name in WILD]


def table(rng: np.random.Generator) -> list[str]:
    """Wide form, with a row for each of three cultures of a strain."""
    rows = [",".join(["strain", "time", *METABOLITES, *FLUXES])]
    for strain in csv.DictReader((HERE / "strains.csv").read_text().splitlines()):
        options = {"args": (strain,), "rtol": 1e-10, "atol": 1e-12}
        states = solve_ivp(slopes, (0, 1000), list(WILD.values()), "LSODA", **options).y[:, -1]
        assert np.abs(slopes(0, states, strain)).max() < 1e-6, strain["strain"]
        values = dict(zip(WILD, states, strict=True)) | rates(states, strain)
        for _ in range(3):
            noisy = [values[name] * rng.lognormal(0, 0.1) for name in METABOLITES]
            noisy += [values[step] * rng.lognormal(0, 0.03) for step in FLUXES.values()]
            rows.append(",".join([strain["strain"], "inf", *(f"{each:.3g}" for each in noisy)]))
    return rows


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE
    (folder / "data.csv").write_text("\n".join(table(np.random.default_rng(1))) + "\n")
