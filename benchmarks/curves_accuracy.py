"""How our fits and calls on real curves compare with the best known fits and with other tools."""

import argparse

import numpy as np

from benchmarks.curves_data import SCREENS, misses, read_curves, read_rows, reference_folder
from skerry.models.curves.calls import call_active
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.options import CurveOptions

HILL = CurveOptions(models="hill")


def best_fits(folder, seeds):
    paths = [folder / "screens" / f"{name}.csv" for name in SCREENS]
    for path in (
        *paths,
        folder / "classic/classic_long.csv",
        folder / "classic/dr4pl_hard_long.csv",
    ):
        ids, curves = read_curves(path)
        fits = [fit_curves(curves, HILL, seed).columns for seed in range(seeds)]
        inside, missed = np.transpose([misses(path, found, ids, curves) for found in fits])
        failed = sum(np.sum(found["status"] != "ok") for found in fits)
        print(
            f"{path.stem}: {len(ids)} curves, {failed} failures; of {inside[0]} references inside"
            f" the bounds, a seed misses {missed.mean():.2f} on average and at most {missed.max()}"
        )


def classic(folder):
    ids, curves = read_curves(folder / "classic/classic_long.csv")
    ours = dict(zip(ids, fit_curves(curves, HILL, 1).columns["ec50"], strict=True))
    rows = read_rows(folder / "classic/classic.drc_LL4_tight.csv")
    errors = [
        abs(ours[row["curve"]] / float(row["e"]) - 1)
        for row in rows
        if row["curve"] not in ("heartrate", "O.mykiss")
    ]
    print(f"{len(errors)} classic EC50s differ from drc's by at most {max(errors):.4%}")


def paper(folder):
    path = folder / "screens" / f"{SCREENS[0]}.csv"
    ids, curves = read_curves(path)
    found = fit_curves(curves, CurveOptions(preset="paper", models="hill"), 1).columns
    print(
        "The paper preset, on {}: of {} references, misses {}".format(
            path.stem, *misses(path, found, ids, curves)
        )
    )


def agreement(folder):
    for name, column in (("ncats_qhts_pmp22", "curve_class"), ("ctrp_40uM", "call")):
        ids, curves = read_curves(folder / "screens" / f"{name}.csv")
        found = fit_curves(curves, CurveOptions(), 1).columns
        active, _ = call_active(found, CurveOptions())
        rows = read_rows(folder / "screens" / f"{name}.published_fits.csv")
        theirs = {row["curve"]: row[column].lstrip("-") or "(none)" for row in rows}
        published = np.array([theirs.get(curve, "(absent)") for curve in ids])
        print(f"{name}: our active calls, by published {column}")
        for label in np.unique(published):
            calls = active[published == label]
            print(f"  {label:9} {calls.sum():4} of {len(calls):4} ({calls.mean():.0%})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds, folder = parser.parse_args().seeds, reference_folder()
    best_fits(folder, seeds)
    classic(folder)
    agreement(folder)
    paper(folder)


if __name__ == "__main__":
    main()
