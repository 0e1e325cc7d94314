"""How much sooner one island gets through the same epochs on two Ray workers than on one.

The first two epochs, in which workers join and compile, are left out.
"""

import argparse

import skerry
from benchmarks.petab_problems import published
from benchmarks.reference import reference
from skerry.cluster.search.run import search
from skerry.islands.core.settings import SearchSettings

EPOCHS = {
    "ecoli-genome": 5,
    "network-1000": 10,
    "Raimundez": 14,
    "network-200": 16,
    "Chen": 6,
    "B1": 4,
}


def load(name):
    if not name[0].isupper():
        return reference(name).problem
    with published(name).blinded(1) as path:
        return skerry.load(path)


def timed(name, epochs, workers):
    """Return the seconds, and the bits of the population."""
    settings = SearchSettings(islands=1, stop={"max_epochs": epochs})
    outcome = search(load(name).searched, settings, seed=1, workers=workers)
    seconds = outcome.history["seconds"].to_numpy()
    return seconds[-1] - seconds[1], (outcome.populations[0].x.tobytes(), outcome.work)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=EPOCHS)
    parser.add_argument("--epochs", type=int)
    asked = parser.parse_args()
    for name in asked.problems:
        epochs = asked.epochs or EPOCHS.get(name, 10)
        (one, bits), (two, shared_bits) = (timed(name, epochs, workers) for workers in (1, 2))
        print(
            f"{name}: {one:.1f} s on one worker and {two:.1f} s on two, {one / two:.2f} times as "
            f"fast; same bits: {bits == shared_bits}",
            flush=True,
        )


if __name__ == "__main__":
    main()
