"""summary.json, and the closing words of a screen."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from skerry import __version__
from skerry.console.wording import aligned, count, printable
from skerry.models.core.wording import quoted
from skerry.models.curves.noise import Noise
from skerry.models.screens.plates import MOST_CV, Plate
from skerry.screening.inputs import ScreenRecipe
from skerry.screening.rows import comparison_rows, interval_text, numbers

SUMMARY = "summary.json"
LISTED_CURVES = 20  # a screen of no more than this has its rows printed


class ScreenSummary(BaseModel):
    """Counts over a screen's curves. As text, it is what the command prints."""

    model_config = ConfigDict(defer_build=True)

    format: Literal[1, 2]
    version: str  # of skerry
    recipe: ScreenRecipe
    shown: int  # on the page and in the workbook
    learnt: dict[str, str] = {}  # what the first pass and the controls showed, in words
    ic50_levels: list[float] = []  # the first few that differ
    without_level: int = 0  # fitted curves whose scale is unknown
    curves: int = 0
    active: int = 0
    with_ic50: int = 0  # not above the doses
    points: int = 0
    missing: int = 0
    statuses: dict[str, int] = {}
    models: dict[str, int] = {}
    flags: dict[str, int] = {}
    listing: list[list[str]] = []
    comparisons: dict[str, int] = {}  # pairs, by their status
    shifted: int = 0  # pairs whose EC50s differ
    pair_listing: list[list[str]] = []

    @classmethod
    def begin(cls, recipe: ScreenRecipe, noise: Noise, shown: int) -> Self:
        learnt = {
            "Plates": _counts(_tallied({}, (plate.status for plate in recipe.plates))),
            "Warning": failed_plates(recipe.plates),
            "Scale": _scale(noise),
            "Noise": _noise(noise, recipe),
        }
        recipe = recipe.model_copy(update={"plates": [], "repeats": []})  # screen.json has them
        return cls(format=2, version=__version__, recipe=recipe, shown=shown, learnt=learnt)

    def add(self, rows: pa.Table) -> None:
        self.curves += len(rows)
        self.active += int(numbers(rows, "active").sum())
        self.with_ic50 += int((numbers(rows, "ic50") <= numbers(rows, "max_dose")).sum())
        levels = numbers(rows, "ic50_level")
        self.ic50_levels = sorted(
            {*self.ic50_levels, *np.unique(levels[levels == levels])[:3].tolist()}
        )[:3]
        self.without_level += int((np.isnan(levels) & ~np.isnan(numbers(rows, "auc"))).sum())
        self.points += int(numbers(rows, "n").sum())
        self.missing += int(numbers(rows, "n_missing").sum())
        self.statuses = _tallied(self.statuses, rows["status"].to_pylist())
        self.models = _tallied(self.models, rows["model"].to_pylist())
        self.flags = _tallied(self.flags, ";".join(rows["flags"].to_pylist()).split(";"))
        if self.recipe.curves <= LISTED_CURVES:
            self.listing += map(_listed, rows.to_pylist())
        if self.recipe.options.compare:
            self.comparisons = _tallied(self.comparisons, rows["comparison"].to_pylist())
            self.shifted += int((numbers(rows, "ratio_q_value") <= self.recipe.options.fdr).sum())
            if self.listing:
                self.pair_listing += map(_listed_pair, comparison_rows(rows).to_pylist())

    def files(self) -> list[str]:
        """Return the names of the results that are there only for some screens."""
        reading = self.recipe.reading
        there = {
            "comparisons.csv": self.comparisons,
            "repeats.csv": "Repeats" in reading,
            "plates.csv": self.learnt.get("Plates"),
        }
        return [name for name, is_there in there.items() if is_there]

    def ic50_title(self) -> str:
        given = self.recipe.options.ic50_level
        levels, unit = self.ic50_levels if given is None else [given], self.recipe.labels.dose_unit
        if len({abs(level) for level in levels}) != 1:
            return self.recipe.labels.in_dose_unit("IC50")
        return f"IC50 ({unit}{', ' * bool(unit)}at {'±' * (len(levels) > 1)}{levels[-1]:.4g})"

    def facts(self) -> dict[str, str]:
        options = self.recipe.options
        missing = f", {self.missing:,} missing" if self.missing else ""
        facts = (
            self.recipe.reading
            | self.learnt
            | {
                "Curves": f"{self.curves:,}: {_counts(self.statuses)}",
                "Points": f"{self.points:,}{missing}",
                "Active": f"{self.active:,}, at a false-discovery rate of {options.fdr * 100:g}%",
                "Shared": ", ".join(options.share),
                "Compared": self._compared(),
                "Models": _counts(self.models),
                "Flags": _counts(self.flags),
                "Seed": str(self.recipe.seed),
            }
        )
        if self.without_level:
            facts["No IC50"] = (
                f"for {count(self.without_level, 'curve')}, since the responses are not plainly "
                "percentages or fractions. Name the vehicle's wells with --control, or give the "
                "response with no drug as --untreated, or that of the IC50 as --ic50-level"
            )
        elif self.active and not self.with_ic50 and options.ic50_level is not None:
            facts["IC50"] = (
                f"no curve reaches a response of {options.ic50_level:g} within its doses; "
                "--ic50-level sets another"
            )
        if self.shown < self.curves:
            facts["Shown"] = (
                f"the page and the workbook hold the {count(self.shown, 'curve')} with the "
                "strongest evidence; curves.csv and curves.parquet hold all"
            )
        return {label: text for label, text in facts.items() if text}

    def _compared(self) -> str:
        if not self.comparisons:
            return ""
        return (
            f"{count(sum(self.comparisons.values()), 'pair')} with {self.recipe.options.compare}: "
            f"{_counts(self.comparisons)}. The EC50s of {self.shifted:,} differ, at that rate"
        )

    def __str__(self) -> str:
        lines = []
        if self.listing:
            ec50, ic50 = self.recipe.labels.in_dose_unit("EC50"), self.ic50_title()
            header = ["Curve", "Model", "Active", ec50, ic50, "95%", "Emin", "Emax", "Slope", "R2"]
            if self.format == 1:
                header.remove("95%")
            table = [[*header, "Flags"], *map(list, self.listing)]
            has_ic50 = any(row[4] for row in self.listing)
            for row in table if self.format > 1 else ():
                if not has_ic50:  # the intervals are then those of the EC50s
                    del row[4]
                elif not row[4]:
                    row[5] = ""
            lines = [*aligned(table), ""]
        if self.pair_listing:
            header = ["Curve", "Reference", "EC50 ratio", "95%", "p"]
            lines += [*aligned([header, *self.pair_listing]), ""]
        lines += [f"{label:<12}{text}" for label, text in self.facts().items()]
        return printable("\n".join(lines))


def failed_plates(plates: Sequence[Plate]) -> str:
    """Return a warning of the plates whose controls failed or lost a well, if there are any."""

    def named(status: str) -> str:
        found = [plate for plate in plates if plate.status == status]
        names = [
            quoted("|".join(filter(None, (plate.plate, plate.group))) or "the only one")
            + (f" (Z' {plate.z_prime:.3g})" if plate.z_prime is not None else "")
            for plate in found[:5]
        ]
        return f"{count(len(found), 'plate')}: {', '.join(names)}" if found else ""

    warnings = []
    if failed := named("failed"):
        cause = "overlap or are reversed" if plates[0].positive_n else f"vary by over {MOST_CV:.0%}"
        warnings.append(f"the controls failed on {failed}. They {cause}, so the curves are flagged")
    if mended := named("wells_left_out"):
        warnings.append(f"a wild control well was left out of {mended}")
    return "; ".join(warnings) + ". See plates.csv" * bool(warnings)


def _scale(noise: Noise) -> str:
    scale = noise.scale
    if math.isnan(scale.unit):
        return ""
    return f"{scale.untreated:g} with no drug, and {scale.inhibited:g} at full effect"


def _noise(noise: Noise, recipe: ScreenRecipe) -> str:
    found = {
        "grows with the signal": noise.proportional,
        f"replicates share {noise.shared / (1 + noise.shared):.0%} of their variance": noise.shared,
        "is larger where curves are steep": noise.dilution,
        f"the untreated level scatters by {noise.untreated:.0%}": noise.untreated,
        f"the sds differ by chance, so {1 - noise.sd_weight:.0%} of each was pooled over "
        "its curve": "Weights" in recipe.reading and noise.sd_weight < 1,
    }
    return "; ".join(text for text, applies in found.items() if applies)


def _tallied(counts: dict[str, int], more: Iterable[str]) -> dict[str, int]:
    return dict((Counter(counts) + Counter(filter(None, more))).most_common())


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items())


def _listed(row: dict[str, Any]) -> list[str]:
    figures = (row[name] for name in ("emin", "emax", "slope", "r2"))
    return [
        _one_line(row["curve"]),
        row["model"] or row["status"],
        "yes" if row["active"] else "no",
        row["ec50_text"],
        row["ic50_text"],
        interval_text(row, "ic50" if row["ic50_text"] else "ec50"),
        *("" if figure is None else f"{figure:.4g}" for figure in figures),
        row["flags"].replace(";", ", "),
    ]


def _listed_pair(row: dict[str, Any]) -> list[str]:
    return [
        *map(_one_line, (row["curve"], row["reference"])),
        row["ratio_text"] or row["status"],
        interval_text(row, "ratio"),
        "" if row["p_value"] is None else f"{row['p_value']:.2g}",
    ]


def _one_line(name: str) -> str:
    return printable(" ".join(name.splitlines())[:60])
