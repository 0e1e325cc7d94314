"""report.html. Its prose is markup, and its tables and charts are data that a script draws."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from skerry.analysis.judgement import Claim
from skerry.models.core.arrays import Floats
from skerry.models.markup import facts_html
from skerry.pages.assembly import assemble, compact, rounded
from skerry.pages.names import shortened
from skerry.reporting.charts import Chart

_LETTERS = 36  # of a name, that the narrowest chart has room for

Filters = Mapping[str, Iterable[bool]]  # a label, and which rows it keeps
Orders = Mapping[str, Sequence[float]]  # a label, and the keys that it sorts by


class ReportPage:
    """Every method takes plain text."""

    def __init__(self, name: str, about: str) -> None:
        self._name, self._about = name, about
        self._body: list[str] = []
        self._links: list[str] = []
        self._blocks: list[str] = []  # as JSON
        self._arrays: dict[bytes, int] = {}  # curves share their times
        self._array_texts: list[str] = []

    def section(self, title: str) -> None:
        anchor = title.lower().replace(" ", "-")
        self._links.append(f'<a href="#{anchor}">{title}</a>')
        self._body.append(f'<h2 id="{anchor}">{title}</h2>')

    def verdict(self, points: Sequence[Claim]) -> None:
        cards = (
            f'<li class="{point.level}"><strong>{escape(point.claim)}</strong>'
            f"{''.join(f'<p>{_prose(text)}</p>' for text in point.details)}</li>"
            for point in points
        )
        self._body.append(f'<ul class="verdict">{"".join(cards)}</ul>')

    def text(self, *sentences: str) -> None:
        self._body.append(f'<p class="about">{_prose(" ".join(filter(None, sentences)))}</p>')

    def facts(self, facts: Iterable[tuple[str, str]], folded_under: str = "") -> None:
        table = facts_html(facts)
        folded = f"<details><summary>{escape(folded_under)}</summary>{table}</details>"
        self._body.append(folded if folded_under else table)

    def commands(self, script: str) -> None:
        self._body.append(f"<pre>{escape(script)}</pre>")

    def table(
        self,
        title: str,
        columns: Mapping[str, Sequence[Any] | Floats],
        filters: Filters | None = None,
        is_main: bool = False,
        galleries: Sequence[int] = (),
    ) -> None:
        """Add a table. The main one shows more rows at a time, and prints more.

        A name in its first column leads to the first of the `galleries` that has charts of it.
        """
        size, printed = (25, 200) if is_main else (10, 40)
        cells = [[name, _cells(values)] for name, values in columns.items()]
        self._block(
            title=title,
            columns=cells,
            filters=_kept(filters),
            size=size,
            printed=printed,
            galleries=galleries,
        )

    def charts(
        self,
        charts: Sequence[Chart],
        *,
        wide: bool = False,
        notes: Sequence[str] = (),
        keywords: Sequence[str] = (),
        filters: Filters | None = None,
        orders: Orders | None = None,
        point_names: Sequence[str] = (),
    ) -> int:
        """Add a gallery, and return its number. Marks of named points number the `point_names`."""
        texts = (
            text
            for c in charts
            for text in (c.title, *c.subtitle.split("\n"), *c.x.names, *c.y.names, *dict(c.legend))
        )
        long = [text for text in dict.fromkeys(texts) if len(text) > _LETTERS]
        has_named = any(mark.kind == "named" for chart in charts for mark in chart.marks)
        self._block(
            short=list(shortened(long, _LETTERS).items()),
            names=point_names if has_named else (),
            charts=[self._chart(chart) for chart in charts],
            wide=wide,
            notes=notes,
            keywords=keywords,
            filters=_kept(filters),
            orders=[[k, np.argsort(v, kind="stable").tolist()] for k, v in (orders or {}).items()],
        )
        return len(self._blocks) - 1

    def render(self) -> bytes:
        return assemble(
            __package__,
            ("chart.js", "page.js"),
            f"[[{','.join(self._array_texts)}],[{','.join(self._blocks)}]]",
            name=escape(self._name),
            about=escape(self._about),
            links="".join(self._links),
            body="\n".join(self._body),
        )

    def _block(self, **block: object) -> None:
        self._blocks.append(compact(block))
        self._body.append('<div class="block"></div>')

    def _chart(self, chart: Chart) -> list[object]:
        """Lists in place of objects halve a large report. chart.js names their entries."""
        scales = [[s.label, int(s.log), s.least, s.names, int(s.whole)] for s in (chart.x, chart.y)]
        marks = [
            [
                m.kind,
                m.colour,
                int(m.framed),
                *(self._array(a) for a in (m.x, m.y, m.z) if a is not None),
            ]
            for m in chart.marks
        ]
        return [chart.title, chart.subtitle, *scales, marks, chart.legend]

    def _array(self, values: Floats) -> int:
        if (key := values.tobytes()) not in self._arrays:
            finite = [value for value in values.tolist() if math.isfinite(value)] or [0.0]
            # Four digits of the range, however far that is from zero.
            size, span = max(map(abs, finite)), max(finite) - min(finite)
            digits = min(15, 4 + round(math.log10(max(1.0, size / span)))) if span else 10
            if all(value % 1 == 0 for value in finite):  # which may number names
                digits = 15
            self._arrays[key] = len(self._array_texts)
            self._array_texts.append(compact(rounded(values, digits)))
        return self._arrays[key]


def _prose(text: str) -> str:
    """Set skerry's own commands as code."""
    return re.sub("`(skerry [a-z]+)`", r"<code>\1</code>", escape(text))


def _cells(values: Sequence[Any] | Floats) -> list[Any]:
    if len(values) and isinstance(values[0], str):
        return list(values)
    return rounded(np.array(values, np.float64), 12)


def _kept(filters: Filters | None) -> list[tuple[str, list[int]]]:
    found = (
        (label, np.flatnonzero(list(keep)).tolist()) for label, keep in (filters or {}).items()
    )
    return [(label, rows) for label, rows in found if rows]
