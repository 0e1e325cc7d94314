"""Write the examples' data tables: SciPy's solution at known parameters, plus seeded noise.

The equations are written out here, so that a fit can be checked against something other than
skerry. Run `python examples/simulate_data.py [FOLDER]`.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

CHAIN = {"k_absorb": 1.2, "k_clear": 0.5, "g_clear": 0.8}
ENZYME = {"Vmax": 1.5, "Km": 2.0, "sigma": 0.1}
PATHWAY = {
    "k_uptake": 2.0,
    "k_convert": 1.5,
    "k_condense": 0.6,
    "k_export": 0.8,
    "g_feedback": -0.9,
    "g_convert": 0.7,
    "g_condense": 1.4,
    "g_export": 0.6,
    "gain": 40.0,
    "residual": 0.35,
}
NOISE = 0.04  # relative
TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def chain_table(rng: np.random.Generator) -> list[str]:
    """Wide form, with one experiment and no sd."""
    p = CHAIN

    def slopes(_: float, state: np.ndarray) -> list[float]:
        absorb = p["k_absorb"] * state[0]
        return [-absorb, absorb - p["k_clear"] * max(state[1], 0) ** p["g_clear"]]

    times = [0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8]
    exact = solve_ivp(slopes, (0, 8), [10, 0], t_eval=times, **TIGHT).y.T
    noisy = exact * rng.normal(1, NOISE, exact.shape)
    rows = [f"{time},{g:.4g},{c:.4g}" for time, (g, c) in zip(times, noisy, strict=True)]
    return ["time,gut,plasma", *rows]


def enzyme_table(rng: np.random.Generator) -> list[str]:
    """Wide form, with two experiments, constant noise and a detection limit."""
    p, times = ENZYME, [0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15]

    def slopes(_: float, state: np.ndarray) -> list[float]:
        rate = p["Vmax"] * state[0] / (p["Km"] + state[0])
        return [-rate, rate]

    rows = ["experiment,time,S,P"]
    for experiment, start in (("low", 2), ("high", 10)):
        exact = solve_ivp(slopes, (0, 15), [start, 0], t_eval=times, **TIGHT).y.T
        for time, values in zip(times, rng.normal(exact, p["sigma"]), strict=True):
            cells = [f"{value:.2f}" if value >= 0.2 else "<0.2" for value in values]
            rows.append(",".join([experiment, f"{time:g}", *cells]))
    return rows


def pathway_slopes(_: float, state: np.ndarray, substrate: float, enzyme: float) -> list[float]:
    p = PATHWAY
    a, b, product = state
    uptake = p["k_uptake"] * substrate * product ** p["g_feedback"]
    convert = p["k_convert"] * enzyme * a ** p["g_convert"]
    condense = p["k_condense"] * b ** p["g_condense"]
    export = p["k_export"] * product ** p["g_export"]
    return [uptake - convert, convert - 2 * condense, condense - export]


def pathway_table(rng: np.random.Generator) -> list[str]:
    """Long form, with four experiments and an sd for each point."""
    p = PATHWAY
    rows = ["experiment,time,observable,value,sd"]
    for experiment in ("control", "feast", "bolus", "knockdown"):
        enzyme = p["residual"] if experiment == "knockdown" else 1
        state = np.array([1.0, 0.5, 0.8])
        for start, time in pairwise(np.arange(0, 10.5, 0.5)):
            substrate = 1 if experiment != "feast" or start < 2 else 4 if start < 5 else 0.5
            conditions = (substrate, enzyme)
            state = solve_ivp(pathway_slopes, (start, time), state, args=conditions, **TIGHT).y[
                :, -1
            ]
            if experiment == "bolus" and time == 3:
                state[2] += 3
            for name, exact in (("A", state[0]), ("P", state[2])):
                sd = NOISE * exact
                rows.append(f"{experiment},{time:g},{name},{rng.normal(exact, sd):.4g},{sd:.3g}")
            sensor = p["gain"] * p["k_export"] * state[2] ** p["g_export"] * rng.lognormal(0, NOISE)
            rows.append(f"{experiment},{time:g},sensor,{sensor:.4g},{NOISE}")
    return rows


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    tables = {"chain": chain_table, "enzyme": enzyme_table, "pathway": pathway_table}
    for folder, table in tables.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / "data.csv").write_text("\n".join(table(np.random.default_rng(1))) + "\n")
