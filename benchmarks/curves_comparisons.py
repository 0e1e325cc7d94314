"""Whether the intervals of fold shifts, IC50s and benchmark doses cover, on simulated curves."""

import argparse
import sys
import time
from dataclasses import replace

import numpy as np

from benchmarks.curves_lab import LABS, Lab, screened
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.options import CurveOptions

COVERAGE, LEVEL = (0.93, 0.97), (0.03, 0.07)
SHARING = ((), ("emin", "emax"), ("emin", "emax", "slope"))
DESIGNS = {"constant, single wells": Lab(10, 1), "noise that differs": Lab(unequal=0.5)} | LABS


def paired(lab, pairs, rng, size=2):
    """Return groups of curves of one shape, of which every other one has no shift."""
    curves, truth = lab.simulate(pairs * size, 1, rng, size)
    first = np.repeat(truth["ec50"][::size], size)
    return replace(curves, group=np.arange(pairs * size) // size), truth["ec50"] / first


def compared(curves, share, size=None):
    """Return the columns, with the curves taken as screens of this size."""
    options, parts = CurveOptions(compare="line=first", share=share), []
    for first in range(0, len(curves), size := size or len(curves)):
        part = replace(
            curves, offsets=curves.offsets[first : first + size + 1], group=curves.group[:size]
        )
        parts.append(fit_curves(part, options, 1).columns)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def shift_scores(found, ratio):
    """Return the share of intervals that cover, and of unshifted pairs with p below 0.05."""
    own = found["reference"] >= 0
    covers = (found["ratio_low"] <= ratio) & (ratio <= found["ratio_high"])
    return covers[own].mean(), np.mean(found["ratio_p_value"][own & (ratio == 1)] < 0.05)


def potency_scores(lab, count, rng):
    """Return how often the IC50's interval covers, and the BMDL is below the true dose."""
    curves, truth = lab.simulate(count, 1, rng)
    found = screened(curves, bmr="10%")
    ic50, bmd = (
        truth["ec50"] * (fall / (100 - truth["emin"] - fall)) ** (-1 / truth["slope"])
        for fall in (50, 10)
    )
    covers = (found["ic50_low"] <= ic50) & (ic50 <= found["ic50_high"])
    return covers[found["ic50_side"] == 0].mean(), np.mean(found["bmdl"] <= bmd)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=4000)
    parser.add_argument("--alone", action="store_true", help="screen each pair by itself")
    parser.add_argument("--only", default="", help="the designs whose names hold this")
    given, missed = parser.parse_args(), []
    print("Shifts covered, and false at 5%: sharing nothing, plateaus, all. IC50, BMDL covered")
    for name, lab in DESIGNS.items():
        if given.only not in name:
            continue
        rng, began = np.random.default_rng(1), time.process_time()
        curves, ratio = paired(lab, given.pairs, rng)
        found = [shift_scores(compared(curves, x, 2 * given.alone), ratio) for x in SHARING]
        scores = *np.ravel(found), *potency_scores(lab, given.pairs, rng)
        seconds = time.process_time() - began
        print(f"  {name:28}", *(f"{x:6.1%}" for x in scores), f"{seconds:5.1f} s", flush=True)
        sound = (COVERAGE[0] <= a <= COVERAGE[1] and LEVEL[0] <= b <= LEVEL[1] for a, b in found)
        missed += [name] * (not all(sound))
    if missed:
        sys.exit(f"These miss their targets: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
