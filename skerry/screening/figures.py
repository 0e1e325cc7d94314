"""The figures of a finished screen, as files or as matplotlib figures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from os import PathLike
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow.compute as pc

from skerry.cluster.storage.store import RunStore
from skerry.console.terminal import warn
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.tables.buffers import text_column, to_numpy, truths
from skerry.reporting.charts import COLOURS, Chart, ChartGrid
from skerry.screening import charts
from skerry.screening.finished import FinishedScreen, FittedCurve
from skerry.screening.inputs import read_wells
from skerry.screening.rows import numbers, references

if TYPE_CHECKING:
    from skerry.reporting.pictures import Picture

KINDS = ("curve", "overlay", "hits", "comparisons", "shifts", "plate")
MOST_CHOSEN, MOST_HITS, MOST_PLATES = 240, 120, 100
MOST_UNCHOSEN = 24  # curves of a screen that are all drawn without being named
_SHEET, _PANELS, _SHIFTS = 24, 6, 40  # on one page: hits, groups and pairs
_ONE = 3.4, 2.6  # inches, of the axes of a figure that is one column of a paper

T = TypeVar("T")
Figures = Iterator[tuple[str, ChartGrid]]


def plot_screen(
    screen: str | PathLike[str],
    kind: str = "overlay",
    *,
    curves: str | Sequence[str] = (),
    plate: str | None = None,
) -> "Picture":
    """Return a matplotlib figure of the finished screen in a folder.

    `kind` is "curve", "overlay", "hits", "comparisons", "shifts" or "plate". `curves` are ids,
    parts of ids such as a compound, or patterns with * and ?. Of several pages, this is the first.
    """
    from skerry.reporting.pictures import draw

    if not isinstance(screen, str | PathLike):
        raise InputError("Figures are drawn from a screen's folder. Give `out` to `skerry.screen`.")
    if kind not in KINDS:
        raise InputError(f"There is no figure {quoted(kind)}. Use one of: {', '.join(KINDS)}.")
    figures = ScreenFigures(FinishedScreen(RunStore(screen)), curves, plate)
    for _, sheet in figures.of(kind):
        return draw(sheet)
    lacks = {
        "curve": "too many curves to choose from. Give `curves`",
        "overlay": "no active curve. Give `curves`",
        "hits": "no active curve",
        "plate": "no wells. Give its table a column 'well', or use a plate map",
    }
    raise InputError(f"{screen} has {lacks.get(kind, 'no such pair. Screen it with `compare`')}.")


class ScreenFigures:
    """Each kind of figure is of the chosen curves or, if none are, of those that stand out."""

    def __init__(
        self, screen: FinishedScreen, curves: str | Sequence[str] = (), plate: str | None = None
    ) -> None:
        self._screen, self._labels, self._plate = screen, screen.recipe.labels, plate
        self._chosen = screen.find([curves] if isinstance(curves, str) else curves)
        if len(self._chosen) > MOST_CHOSEN:
            raise InputError(
                f"{len(self._chosen):,} curves were chosen, and {MOST_CHOSEN} can be drawn at a "
                "time. Choose fewer."
            )
        index = screen.index
        order = np.lexsort([numbers(index, "p_value"), numbers(index, "q_value")])
        self._hits = order[to_numpy(index["active"].combine_chunks(), np.bool_)[order]]

    def files(self) -> Figures:
        """Yield every figure, with a name that any file system can hold."""
        taken: set[str] = set()
        for name, sheet in (figure for kind in KINDS for figure in self.of(kind)):
            name = re.sub(r"[^\w.+-]+", "_", name)[:60].rstrip(".")
            others = (f"{name}~{number}" for number in count(2))
            free = next(each for each in chain([name], others) if each.lower() not in taken)
            taken.add(free.lower())
            yield free, sheet

    def of(self, kind: str) -> Figures:
        makers = (self._curves, self._overlay, self._sheets, self._groups, self._shifts)
        return dict(zip(KINDS, (*makers, self._plates), strict=True))[kind]()

    def _all_of(self, most: int) -> list[int]:
        size = len(self._screen.index)
        return self._chosen or list(range(size * (size <= most)))

    def _curves(self) -> Figures:
        for curve in self._screen.curves(self._all_of(MOST_UNCHOSEN)):
            chart = charts.curve_chart(curve, self._labels)
            yield f"curve-{curve.row['curve']}", ChartGrid("", [chart], size=_ONE)

    def _overlay(self) -> Figures:
        rows = self._all_of(len(COLOURS)) or self._hits[: len(COLOURS)].tolist()
        is_sample = not self._chosen and len(rows) < len(self._screen.index)
        for suffix, page in _pages(self._screen.curves(rows), len(COLOURS)):
            title = f"The {len(rows)} surest hits" * (is_sample and len(rows) < len(self._hits))
            chart = charts.overlay_chart(page, self._labels, title)
            chart = replace(chart, subtitle=charts.bars_meaning(page))
            yield f"overlay{suffix}", ChartGrid("", [chart], size=_ONE)

    def _sheets(self) -> Figures:
        """The surest active curves, from the most potent."""
        hits = self._hits[np.isin(self._hits, self._chosen)] if self._chosen else self._hits
        rows = hits[: None if self._chosen else MOST_HITS]
        rows = rows[np.argsort(numbers(self._screen.index, "ec50")[rows], kind="stable")]
        title = f"{len(hits):,} active curve{'s' * (len(hits) > 1)}, by EC50"
        title = f"The {len(rows)} surest of {title}" if len(rows) < len(hits) else title
        for suffix, page in _pages(self._screen.curves(rows.tolist()), _SHEET):
            panels = [charts.curve_chart(curve, self._labels, is_small=True) for curve in page]
            if self._labels.response_unit in charts.NORMALISED:  # one scale, so one axis for all
                heights = np.concatenate([curve.response for curve in page])
                panels = [charts.reaching(each, heights.min(), heights.max()) for each in panels]
            sheet = ChartGrid(title, panels, columns=4, size=(1.45, 1.0), shares_labels=True)
            yield f"hits{suffix}", sheet

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that have a ratio, the surest first, and every row's reference."""
        reference = references(index := self._screen.index)
        if not self._screen.recipe.options.compare:
            return np.zeros(0, np.int64), reference
        p_value = numbers(index, "ratio_p_value")
        rows = np.argsort(p_value, kind="stable")[: np.count_nonzero(~np.isnan(p_value))]
        if self._chosen:
            own = rows[np.isin(rows, self._chosen)]
            rows = own if len(own) else rows[np.isin(reference[rows], self._chosen)]
        return rows, reference

    def _groups(self) -> Figures:
        """An overlay of each reference and the curves that are compared with it."""
        rows, reference = self._pairs()
        firsts = sorted(list(dict.fromkeys(reference[rows].tolist()))[: 4 * _PANELS])
        for suffix, page in _pages(firsts, _PANELS):
            groups = [[x, *sorted(rows[reference[rows] == x][: len(COLOURS) - 1])] for x in page]
            curves = iter(every := self._screen.curves([row for each in groups for row in each]))
            panels = [self._group([next(curves) for _ in each]) for each in groups]
            title = charts.bars_meaning(every)
            yield f"comparisons{suffix}", ChartGrid(title, panels, columns=2, size=(2.3, 1.9))

    def _group(self, curves: Sequence[FittedCurve]) -> Chart:
        parts = self._screen.ids[1:]
        same = [name for name in parts if len({curve.row[name] for curve in curves}) == 1]
        names = [
            "|".join(c.row[n] for n in parts if n not in same) or c.row["curve"] for c in curves
        ]
        title = "|".join(curves[0].row[name] for name in same)
        chart = charts.overlay_chart(curves, self._labels, title, names)
        texts = [curve.row["ratio_text"] for curve in curves[1:]]
        notes = [f"{text}-fold" if text[-1].isdigit() else text for text in texts]
        return replace(chart, notes=["reference", *notes])

    def _shifts(self) -> Figures:
        rows = self._pairs()[0]
        if pairs := [curve.row for curve in self._screen.curves(rows[:_SHIFTS].tolist())]:
            pairs.sort(key=lambda row: -row["ratio"])
            chart = charts.shift_chart(pairs, self._screen.recipe.options.compare or "")
            title = f"The {_SHIFTS} surest of {len(rows):,} pairs" * (len(rows) > _SHIFTS)
            yield "shifts", ChartGrid(title, [chart], size=(_ONE[0], max(1.0, 0.2 * len(pairs))))

    def _plates(self) -> Figures:
        recipe = self._screen.recipe
        if (wells := read_wells(self._screen.store, recipe)) is None:
            return
        plates = wells["plate"].combine_chunks()
        names = pc.unique(plates).to_pylist()
        if self._plate is not None:
            if (plate := str(self._plate)) not in names:
                raise InputError(f"There is no plate {quoted(plate)}.{suggestion(plate, names)}")
            names = [plate]
        if len(names) > MOST_PLATES:
            warn(f"Only the first {MOST_PLATES} plates are drawn. The page shows more.")
        for name in names[:MOST_PLATES]:
            own = np.flatnonzero(truths(pc.is_in(plates, text_column([name]))))
            judged = [plate for plate in recipe.plates if plate.plate == name]
            chart = charts.plate_chart(name, wells.slice(own[0], len(own)), judged, self._labels)
            size = 4.8 + 1.8 * (len(chart.x.names) > 24)
            yield f"plate-{name}".rstrip("-"), ChartGrid("", [chart], size=(size, size * 2 / 3))


def _pages(items: Sequence[T], size: int) -> Iterator[tuple[str, Sequence[T]]]:
    """Yield what follows each page's name, and its items."""
    for number, first in enumerate(range(0, len(items), size)):
        yield f"-{number + 1}" * bool(number), items[first : first + size]
