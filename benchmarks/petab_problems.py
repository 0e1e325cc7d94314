"""The published PEtab problems, and copies of them whose nominal values give nothing away."""

import csv
import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml


@dataclass(frozen=True)
class Published:
    path: Path  # of the YAML file
    log_likelihood: float  # at the nominal values; like the next, NaN if nobody has published it
    best: float  # the lowest cost known

    @property
    def name(self) -> str:
        return self.path.parent.name.split("_")[0]

    @property
    def parameter_file(self) -> str:
        return str(yaml.safe_load(self.path.read_text())["parameter_file"])

    def estimated(self) -> list[dict[str, str]]:
        """Return the parameter table's rows for the estimated parameters."""
        return [row for row in table(self.path.parent / self.parameter_file) if _estimated(row)]

    @contextmanager
    def blinded(self, seed: int) -> Iterator[Path]:
        """Yield a copy with random nominal values, since the published ones are often optimal."""
        rng, rows = np.random.default_rng(seed), table(self.path.parent / self.parameter_file)
        for row in filter(_estimated, rows):
            lower, upper = float(row["lowerBound"]), float(row["upperBound"])
            if row["parameterScale"] == "lin":
                drawn = rng.uniform(lower, upper)
            else:
                drawn = math.exp(rng.uniform(math.log(lower), math.log(upper)))
            row["nominalValue"] = repr(min(max(drawn, lower), upper))
        with tempfile.TemporaryDirectory() as folder:
            for file in filter(Path.is_file, self.path.parent.iterdir()):
                shutil.copyfile(file, Path(folder, file.name))
            with Path(folder, self.parameter_file).open("w", newline="") as out:
                writer = csv.DictWriter(out, list(rows[0]), delimiter="\t")
                writer.writeheader()
                writer.writerows(rows)
            yield Path(folder, self.path.name)


def published(name: str) -> Published:
    """Find a problem by its folder's name or its first author's, or BioPreDyn's by its number."""
    folder = Path(os.environ["SKERRY_REFERENCE_DATA"], "petab", "benchmarks")
    if (known := folder.with_name("biopredyn") / name / "reference.json").exists():
        facts = json.loads(known.read_text())
        best = facts["cost_minus_half_chi2"] + facts["published_chi2"] / 2
        return Published(known.with_name(f"{name}.yaml"), math.nan, best)
    index = table(folder / "INDEX.tsv")
    for row in index:
        if name.lower() in (row["problem"].lower(), row["problem"].lower().split("_")[0]):
            known = (float(row[key] or "nan") for key in ("reference_llh", "best_known_objective"))
            return Published(folder / row["problem"] / row["yaml"], *known)
    raise SystemExit(f"{name} is none of: {', '.join(row['problem'] for row in index)}")


def table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _estimated(row: dict[str, str]) -> bool:
    return float(row["estimate"]) == 1
