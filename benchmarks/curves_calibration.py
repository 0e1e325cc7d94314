"""Whether p-values, active calls and intervals mean what they say, on simulated curves."""

import argparse
import sys

import numpy as np

from benchmarks.curves_data import ELEVEN_DOSES, on_one_design, simulate
from benchmarks.curves_lab import HOOK_DESIGNS, LABS, Lab, hooks, scores, screened
from skerry.models.curves.calls import call_active
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.formulas import predict
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions

DESIGNS = {
    "6 doses, 10-fold": 10.0 ** np.arange(6),
    "8 doses, 2-fold": 2.0 ** np.arange(8),
    "11 doses, 3-fold": ELEVEN_DOSES,
    "zero and 16 doses": np.append(0, 2.0 ** np.arange(16)),
    "4 doses in triplicate": np.repeat(10.0 ** np.arange(4), 3),
    "8 doses in triplicate": np.repeat(3.0 ** np.arange(8), 3),
}
LEVELS = np.array([0.05, 1e-2, 1e-3, 1e-4, 1e-5])
BATCH = 50_000
MOST_FALSE, COVERAGE, LEAST_HOOKS = 0.07, (0.92, 0.98), 0.9


def fit(dose, responses, noise=None, **options):
    columns = fit_curves(on_one_design(dose, responses), CurveOptions(**options), 1, noise).columns
    return columns | {"active": call_active(columns, CurveOptions())[0]}


def tails(count, rng):
    print("Noise: curves with p below each level, over the number expected", LEVELS)
    cases = [(name, {}) for name in DESIGNS]
    cases += [("11 doses, 3-fold", {"models": "hill"})]
    for name, options in cases:
        dose, below = DESIGNS[name], 0
        for _ in range(count // BATCH):
            p = fit(dose, rng.standard_normal((BATCH, len(dose))), **options)["p_value"]
            below += np.sum(p[:, None] <= LEVELS, axis=0)
        print(f"  {name:22} {np.round(below / (count * LEVELS), 2)} {options or ''}")


def far_tails(rng):
    """Reach levels that plain simulation cannot, by importance sampling.

    Noise is stretched along a random pattern, and each draw is weighted by how much likelier
    that made its direction. The estimate is unbiased for any patterns.
    """
    levels, count = np.array([1e-6, 1e-8, 1e-10]), 40_000
    print("Far tail: chance of p below each level, over the level, with its standard error", levels)
    for name in ("11 doses, 3-fold", "zero and 16 doses", "8 doses in triplicate"):
        dose = DESIGNS[name]
        patterns, size = random_patterns(dose, 1500, rng), len(dose) - 1
        stretch = 2 * size * np.mean(levels ** (-2 / (size - 3))) ** 0.8
        noise = rng.standard_normal((count, len(dose)))
        noise += np.sqrt(stretch) * rng.standard_normal((count, 1)) * rng.choice(patterns, count)
        ratio = np.concatenate(
            [
                np.mean((1 - stretch / (1 + stretch) * (part @ patterns.T) ** 2) ** (-size / 2), 1)
                for part in np.array_split(directions(noise), 40)
            ]
        ) / np.sqrt(1 + stretch)
        hits = (fit(dose, noise, Noise())["p_value"][:, None] <= levels) / levels / ratio[:, None]
        print(f"  {name:22} {hits.mean(0).round(2)} ± {(hits.std(0) / count**0.5).round(2)}")


def random_patterns(dose, count, rng):
    """Return the directions of Hill curves and, for a quarter, of bells."""
    low, high = np.log(dose[dose > 0].min()), np.log(dose.max())
    slope, bell = 10 ** rng.uniform(-0.5, 1, (count, 1)), rng.random((count, 1)) < 0.25
    edge = 3.6 * min(len(set(dose) - {0}) - 1, 10) / (high - low)
    shape = {"emin": 0, "emax": 1, "slope": np.where(bell, edge, slope), "return_slope": edge}
    shape["ec50"] = np.exp(rng.uniform(low - 0.5, high + 0.5, (count, 1)))
    shape["width"] = np.where(
        bell, np.exp(rng.uniform(0.2, 0.8, (count, 1)) * (high - low)), np.inf
    )
    return directions(predict("bell", shape, dose))


def directions(rows):
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def screens(rng):
    print("Screens: calls that are false, responses called, EC50s inside their intervals")
    for name, dose in DESIGNS.items():
        for share in (0.1, 0.01):
            responses, ec50 = simulate(BATCH, dose, share, rng)
            found, real = fit(dose, responses), ~np.isnan(ec50)
            active, has = found["active"], real & ~np.isnan(found["ec50"])
            false = np.sum(active & ~real) / max(active.sum(), 1)
            covered = (found["ec50_low"] <= ec50) & (ec50 <= found["ec50_high"])
            print(
                f"  {name:22} {share:4.0%} real: {false:5.1%}"
                f" {active[real].mean():6.1%} {covered[has].mean():6.1%};"
                f" noise given a bell {np.mean(found['model'][~real] == 'bell'):.3%}"
            )


def hardest(rng):
    print("Responses of exactly 15 sd that are called, with 11 doses and 10% real")
    for slopes in ((0.5, 1), (1, 2), (2, 4), (4, 10)):
        responses, ec50 = simulate(BATCH, ELEVEN_DOSES, 0.1, rng, (15, 15), slopes)
        print(f"  slopes {slopes}: {fit(ELEVEN_DOSES, responses)['active'][ec50 > 0].mean():.1%}")


def wild_readings(rng):
    print("A tenth of curves have a wild reading: calls that are false, responses called")
    for name in list(DESIGNS)[:3]:
        for share in (0.1, 0.01):
            responses, ec50 = simulate(BATCH, DESIGNS[name], share, rng, wild=0.1)
            active, real = fit(DESIGNS[name], responses)["active"], ec50 > 0
            false, called = np.mean(~real[active]), active[real].mean()
            print(f"  {name:22} {share:4.0%} real: {false:5.1%} {called:6.1%}")


def outliers(rng):
    print("11 doses, 10% real, and a tenth of all curves with one point off by 10 to 30 sd")
    dose, count = ELEVEN_DOSES, 20_000
    responses, ec50 = simulate(count, dose, 0.1, rng)
    clean = fit(dose, responses, models="hill")["noise"]
    spoilt, where = rng.random(count) < 0.1, rng.integers(len(dose), size=count)
    error = spoilt * clean * rng.uniform(10, 30, count) * rng.choice([-1, 1], count)
    responses[np.arange(count), where] += error
    real, inner = ~np.isnan(ec50), spoilt & (where > 0) & (where < len(dose) - 1)
    for loss in ("squares", "robust"):
        found = fit(dose, responses, loss=loss)
        active, discounted = found["active"], found["n_discounted"] > 0
        print(
            f"  {loss}: false calls {np.mean(~real[active]):.1%};"
            f" called {active[real & ~spoilt].mean():.1%} of clean responses"
            f" and {active[real & spoilt].mean():.1%} of spoilt ones;"
            f" discounts in {discounted[inner].mean():.1%} of curves spoilt at an inner dose"
            f" and {discounted[~spoilt].mean():.1%} of clean ones"
        )


def laboratories(rng):
    """Return the names of the laboratories whose large screens miss a target."""
    missed = []
    for count, share, size in ((20_000, 0.1, None), (3000, 0.3, 10), (1000, 0.5, 1)):
        print(f"Screens of {size or count:,}, {share:.0%} real: calls that are false, responses")
        print("called, and intervals that cover the EC50, the bottom and the top")
        for name, lab in LABS.items():
            curves, truth = lab.simulate(count, share, rng)
            false, _, *covered = found = scores(screened(curves, size), truth).values()
            print(f"  {name:28}", *(f"{value:6.1%}" for value in found))
            sound = false <= MOST_FALSE and all(COVERAGE[0] <= x <= COVERAGE[1] for x in covered)
            missed += [name] * (size is None and not sound)
    return missed


def hooked(rng):
    """Return the names of the designs that miss the target."""
    print("Hooks called, with an EC50 within twofold: a tenth of a screen, all of one, and alone")
    missed = []
    for name, dose in HOOK_DESIGNS.items():
        shares = []
        for count, share, size in ((10_000, 0.1, None), (1000, 1, None), (300, 1, 1)):
            curves, ec50 = hooks(count, share, dose, rng)
            found = screened(curves, size)
            right = found["active"] & (np.abs(np.log2(found["ec50"] / ec50)) < 1)
            shares.append(right[ec50 > 0].mean())
        print(f"  {name:32}", *(f"{share:6.1%}" for share in shares))
        missed += [name] * bool(min(shares) < LEAST_HOOKS)
    return missed


def slopes(rng):
    print("Hill curves in single wells: slopes that are a constant, and EC90s twofold off,")
    print("by default and with --models hill")
    for doses in (8, 10):
        curves, truth = Lab(doses, 1).simulate(5000, 1, rng)
        chosen, hill = screened(curves), screened(curves, models="hill")
        ec90 = truth["ec50"] * 9 ** (-1 / truth["slope"])
        off = [np.mean(~(np.abs(np.log2(each["ec90"] / ec90)) < 1)) for each in (chosen, hill)]
        constant = np.isin(chosen["model"], ["hill3", "exponential"]).mean()
        print(f"  {doses:2} doses: {constant:6.1%} {off[0]:6.1%} {off[1]:6.1%}")


def main():
    parts = [tails, far_tails, screens, hardest, outliers, wild_readings]
    parts = {part.__name__: part for part in (*parts, laboratories, hooked, slopes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=8, help=f"of {BATCH} noise curves a design")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="run these parts")
    given, missed = parser.parse_args(), []
    parts["tails"] = lambda rng: tails(given.batches * BATCH, rng)
    for name in given.only:
        missed += parts[name](np.random.default_rng(1)) or []
    if missed:
        sys.exit(f"These miss their targets: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
