"""summary.json, and the closing words of a screen."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, Self

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from skerry import __version__
from skerry.screening.inputs import ScreenRecipe
from skerry.screening.rows import numbers
from skerry.wording import aligned, count, printable

SUMMARY = "summary.json"
LISTED_CURVES = 20  # a screen of no more than this has its rows printed


class ScreenSummary(BaseModel):
    """Counts over a screen's curves. As text, it is what the command prints."""

    model_config = ConfigDict(defer_build=True)

    format: Literal[1]
    version: str  # of skerry
    recipe: ScreenRecipe
    shown: int  # on the page and in the workbook
    curves: int = 0
    active: int = 0
    with_ic50: int = 0  # not above the doses
    points: int = 0
    missing: int = 0
    statuses: dict[str, int] = {}
    models: dict[str, int] = {}
    flags: dict[str, int] = {}
    listing: list[list[str]] = []

    @classmethod
    def begin(cls, recipe: ScreenRecipe, shown: int) -> Self:
        return cls(format=1, version=__version__, recipe=recipe, shown=shown)

    def add(self, rows: pa.Table) -> None:
        self.curves += len(rows)
        self.active += int(numbers(rows, "active").sum())
        self.with_ic50 += int((numbers(rows, "ic50") <= numbers(rows, "max_dose")).sum())
        self.points += int(numbers(rows, "n").sum())
        self.missing += int(numbers(rows, "n_missing").sum())
        self.statuses = _tallied(self.statuses, rows["status"].to_pylist())
        self.models = _tallied(self.models, rows["model"].to_pylist())
        self.flags = _tallied(self.flags, ";".join(rows["flags"].to_pylist()).split(";"))
        if self.recipe.curves <= LISTED_CURVES:
            self.listing += map(_listed, rows.to_pylist())

    def facts(self) -> dict[str, str]:
        options = self.recipe.options
        missing = f", {self.missing:,} missing" if self.missing else ""
        facts = self.recipe.reading | {
            "Curves": f"{self.curves:,}: {_counts(self.statuses)}",
            "Points": f"{self.points:,}{missing}",
            "Active": f"{self.active:,}, at a false-discovery rate of {options.fdr * 100:g}%",
            "Models": _counts(self.models),
            "Flags": _counts(self.flags),
            "Seed": str(self.recipe.seed),
        }
        if self.active and not self.with_ic50:
            facts["IC50"] = (
                f"no curve reaches a response of {options.ic50_level:g} within its doses; "
                "--ic50-level sets another, such as 0.5 for fractions"
            )
        if self.shown < self.curves:
            facts["Shown"] = (
                f"the page and the workbook hold the {count(self.shown, 'curve')} with the "
                "strongest evidence; curves.csv and curves.parquet hold all"
            )
        return {label: text for label, text in facts.items() if text}

    def __str__(self) -> str:
        lines = []
        if self.listing:
            level = f"IC50 (at {self.recipe.options.ic50_level:g})"
            header = ["Curve", "Model", "Active", "EC50", level, "Emin", "Emax", "Slope", "R2"]
            lines = [*aligned([[*header, "Flags"], *self.listing]), ""]
        lines += [f"{label:<12}{text}" for label, text in self.facts().items()]
        return printable("\n".join(lines))


def _tallied(counts: dict[str, int], more: Iterable[str]) -> dict[str, int]:
    return dict((Counter(counts) + Counter(filter(None, more))).most_common())


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items())


def _listed(row: dict[str, str]) -> list[str]:
    figures = (row[name] for name in ("emin", "emax", "slope", "r2"))
    return [
        printable(" ".join(row["curve"].splitlines())[:60]),
        row["model"] or row["status"],
        "yes" if row["active"] else "no",
        row["ec50_text"],
        row["ic50_text"],
        *("" if figure is None else f"{figure:.4g}" for figure in figures),
        row["flags"].replace(";", ", "),
    ]
