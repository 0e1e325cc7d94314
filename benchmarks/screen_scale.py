"""Wall time and peak memory of `skerry screen` on a million simulated 11-point curves.

The command is timed whole, with default settings, from a long CSV file to its finished folder.
Memory is the proportional set size summed over the command and all its descendants, Ray's
included, so that a shared page counts once. It needs Linux. The limits are 10 minutes and 2 GB.
With --pairs, every curve responds and is compared with a reference, and the limit is one minute.

    python -m benchmarks.screen_scale [--curves N | --pairs N] [--shuffle] [skerry screen's options]
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.watch import SAMPLE_SECONDS, memory
from skerry.cluster.workers.cores import usable_cores

DOSES = 30 / 3.0 ** np.arange(11)[::-1]
RESPONDING = 0.3  # the share of curves that are not pure noise
LIMIT_SECONDS, LIMIT_PAIRED_SECONDS, LIMIT_BYTES = 600, 60, 2e9


def simulate(path: Path, curves: int, shuffle: bool, paired: bool) -> None:
    rng = np.random.default_rng(1)
    effect = rng.uniform(-100, 60, (curves, 1)) * (rng.random((curves, 1)) < RESPONDING)
    ec50 = 10 ** rng.uniform(-3, 2, (curves, 1))
    slope = rng.lognormal(0.2, 0.4, (curves, 1))
    if paired:  # the second half of the table is the first half's compounds, in another line
        first = np.arange(curves) % (curves // 2)
        effect, slope = rng.uniform(-100, -50, (curves, 1))[first], slope[first]
        ec50 = 10 ** (rng.uniform(-2.5, 0.5, (curves, 1))[first] + rng.normal(0, 0.4, (curves, 1)))
    exact = 100 + effect / (1 + (ec50 / DOSES) ** slope)
    response = rng.normal(exact, rng.uniform(2, 8, (curves, 1))).round(3).ravel()
    rows = rng.permutation(len(response)) if shuffle else np.arange(len(response))
    line, compound = np.divmod(rows // len(DOSES), curves // 2 if paired else curves)
    numbers = pc.utf8_lpad(pa.array(compound).cast(pa.string()), 7, "0")
    table = {
        "curve": pc.binary_join_element_wise("CPD", numbers, "-"),
        "dose": DOSES.round(7)[rows % len(DOSES)],
        "response": response[rows],
    }
    pyarrow.csv.write_csv(pa.table(table | ({"line": line} if paired else {})), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--curves", type=int, default=1_000_000)
    parser.add_argument("--shuffle", action="store_true", help="scatter each curve's rows")
    parser.add_argument("--pairs", type=int, default=0, help="compare this many pairs of curves")
    given, options = parser.parse_known_args()
    if given.pairs:
        given.curves, options = 2 * given.pairs, [*options, "--compare", "line=0"]
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "screen.csv"), Path(folder, "out")
        simulate(data, given.curves, given.shuffle, bool(given.pairs))
        command = [sys.executable, "-m", "skerry", "screen", data, "--out", out, *options]
        began, peaks, ends = time.monotonic(), {}, {}
        with subprocess.Popen(command) as process:
            while process.poll() is None:
                phase = "reading"
                with suppress(FileNotFoundError):
                    status = json.loads((out / "status.json").read_text())
                    phase = "fitting" if status["fitted"] < status["curves"] else "writing"
                peaks[phase] = max(peaks.get(phase, 0), memory(process.pid))
                ends[phase] = time.monotonic() - began
                time.sleep(SAMPLE_SECONDS)
        seconds = time.monotonic() - began
        if process.returncode:
            sys.exit(f"skerry screen ended with code {process.returncode}")
        if (rows := json.loads((out / "summary.json").read_text())["curves"]) != given.curves:
            sys.exit(f"the result has {rows:,} rows")
        sizes = {path.name: path.stat().st_size for path in [data, *sorted(out.glob("curves.*"))]}
    print(f"\n{given.curves:,} curves on {usable_cores()} cores")
    print(", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in sizes.items()))
    for phase, peak in peaks.items():
        print(f"{phase}: until {ends[phase]:.1f} s, peak {peak / 1e6:,.0f} MB")
    peak = max(peaks.values())
    print(f"whole command: {seconds:.1f} s, peak {peak / 1e6:,.0f} MB")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"CPU, which is all of it with --workers 0: {used.ru_utime + used.ru_stime:.1f} s")
    if seconds > (LIMIT_PAIRED_SECONDS if given.pairs else LIMIT_SECONDS) or peak > LIMIT_BYTES:
        sys.exit("That is beyond the limits.")


if __name__ == "__main__":
    main()
