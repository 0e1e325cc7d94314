import html
import json
import re
from pathlib import Path

import skerry

SHORT = {"seed": 1, "islands": 2, "workers": 0, "max_epochs": 1}
MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--{data}"
NAMES = (MARKUP, r"$\frac{$", "_hidden", "対照")


def reported(run, **options):
    """Return a report's prose, and its tables by title."""
    text = Path(skerry.report(run, **options)).read_text()
    prose = html.unescape(re.sub("<[^>]+>", "", re.search("<main>(.*)</main>", text, re.S)[1]))
    _, blocks = json.loads(re.search('application/json">(.*?)</script', text, re.S)[1])
    return prose, {b["title"]: dict(b["columns"]) for b in blocks if "columns" in b}


def turnover(data, **experiments):
    """X' = u - k X from X = 0, whose steady state is u / k."""
    return skerry.Problem(
        states={"X": 0},
        inputs={"u": 1, "v": 1},
        fluxes={
            "in": {"reaction": "-> X", "rate": "u * v"},
            "out": {"reaction": "X ->", "rate": "k * X"},
        },
        parameters={"k": {"bounds": [0.1, 10]}},
        experiments=experiments,
        data={"experiment": list(experiments), **data},
    )
