"""Charts of the parameters: their intervals, correlations and profiles."""

import re
from collections.abc import Mapping, Sequence
from textwrap import wrap

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.box import Box
from skerry.reporting.charts import BLUE, GREY, INK, ORANGE, Axis, Chart, Mark, guide
from skerry.runs.findings import Correlations, Estimate, Profile

ROWS = 30  # of one chart
_LINE = 36  # letters, of a line above one


def interval_charts(
    box: Box, x: Floats, estimates: Mapping[str, Estimate], chosen: Sequence[int]
) -> list[Chart]:
    """Parameters with a log scale go apart from the rest. An open end is dashed to its bound."""
    charts = []
    for log in (True, False):
        alike = [j for j in chosen if box.log[j] == log]
        for columns in np.array_split(alike, -(-len(alike) // ROWS)) if alike else ():
            names = tuple(box.names[j] for j in columns)
            value, place = x[columns], np.arange(len(columns), dtype=np.float64)
            marks, known = [], np.ones(len(columns), bool)
            if estimates:
                pairs = [(estimates[name].lower, estimates[name].upper) for name in names]
                ends, bounds = np.array(pairs, np.float64).T, (box.lower, box.upper)
                known = np.array([estimates[name].identifiable for name in names])
                loose = np.array([estimates[name].verdict != "pruned" for name in names])
                gap, y = np.full(len(place), np.nan), np.repeat(place, 3)
                for end, bound in zip(ends, bounds, strict=True):
                    out = np.where(np.isnan(end) & loose, bound[columns], np.nan)
                    marks.append(Mark("line", BLUE, np.ravel([value, end, gap], "F"), y))
                    dashes = np.ravel([value, out, gap], "F")
                    marks.append(Mark("dashed", ORANGE, dashes, y, framed=False))
                known |= ~loose
            marks.append(Mark("points", BLUE, value[known], place[known]))
            marks.append(Mark("points", ORANGE, value[~known], place[~known]))
            title = f"Parameters on a {'log' if log else 'linear'} scale"
            label = "value and 95% interval" if estimates else "value"
            legend = () if known.all() else (("determined", BLUE), ("not determined", ORANGE))
            charts.append(Chart(title, Axis(label, log), Axis(names=names), marks, legend=legend))
    return charts


def correlation_chart(found: Correlations, chosen: Sequence[int]) -> Chart:
    """Of more than fit on a chart, keep the most strongly correlated pairs."""
    matrix = np.array(found.matrix)[np.ix_(chosen, chosen)]
    strongest = np.abs(matrix - np.eye(len(matrix))).max(axis=1)
    kept = np.sort(np.argsort(-strongest, kind="stable")[:ROWS])
    scale = Axis(names=tuple(found.names[chosen[i]] for i in kept))
    y, x = np.indices((len(kept), len(kept)), np.float64).reshape(2, -1)
    cells = Mark("cells", INK, x, y, matrix[np.ix_(kept, kept)].ravel())
    some = f"the {ROWS} most strongly correlated" if len(kept) < len(chosen) else ""
    return Chart("Correlations", scale, scale, [cells], some)


def profile_chart(name: str, profile: Profile, value: float, cost: float, log: bool) -> Chart:
    x, y, limit = np.array(profile.values), np.array(profile.costs) - cost, profile.limit - cost
    ends = [end for end in (profile.lower, profile.upper) if end is not None]
    near = y <= 3 * limit  # a last step may overshoot by far
    marks = [
        guide(x[[0, -1]], [limit, limit]),
        Mark("bars", GREY, np.array(ends), np.zeros(len(ends)), np.full(len(ends), limit)),
        Mark("line", BLUE, x, y, framed=False),
        Mark("points", BLUE, x[near], y[near]),
        Mark("points", ORANGE, np.array([value]), np.zeros(1)),
    ]
    scale = Axis(log=log and bool(x[-1] > 10 * x[0]))
    why = "\n".join(wrap(" ".join(_open_ends(profile, value)), _LINE))
    return Chart(name, scale, Axis("rise in cost"), marks, why)


def _open_ends(profile: Profile, value: float) -> list[str]:
    """Say why each open end is open. A remark tells its side by the value that it names."""
    reasons: dict[str, list[str]] = {}
    sides = [s for s, end in (("lower", profile.lower), ("upper", profile.upper)) if end is None]
    remarks = dict(zip(sides, profile.remarks, strict=False))
    if len(profile.remarks) < len(sides) and profile.remarks:
        place = re.search(r"(?:beyond|than) ([-+.\de]*\d)", profile.remarks[0])
        remarks = {sides[bool(place and float(place[1]) > value)]: profile.remarks[0]}
    for side in sides:
        reason = remarks.get(side, "the cost stays under the line as far as the bounds")
        if held := re.search("only the bounds of (.*) hold it", reason):
            names = held[1] if len(held[1]) < 2 * _LINE else f"{held[1].count(',') + 1} parameters"
            reason = f"the cost rises only because the bounds of {names} stop the refit"
        reasons.setdefault(reason, []).append(side)
    return [f"No {' or '.join(own)} limit: {reason}." for reason, own in reasons.items()]
