"""Joins a page's markup, style, scripts and data into one file, which may ask for no other."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from importlib import resources

from skerry.models.core.arrays import Floats


def assemble(package: str, scripts: Sequence[str], data: str, **markup: str) -> bytes:
    """Fill a package's page.html with its page.css, the named scripts, and `data` as JSON."""

    def read(package: str, *names: str) -> str:
        files = (resources.files(package).joinpath(name) for name in names)
        return "".join(file.read_text(encoding="utf-8") for file in files)

    script = read(__package__, "base.js") + read(package, *scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = read(package, "page.html").format(
        policy=f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'",
        style=read(__package__, "base.css") + read(package, "page.css"),
        script=script,
        data=data.replace("<", "\\u003c"),  # so that nothing in the data can end its element
        **markup,
    )
    return page.encode()


def rounded(values: Floats, digits: int) -> list[float | str | None]:
    """JSON has neither NaN nor infinity."""
    special = {math.inf: "Infinity", -math.inf: "-Infinity"}
    return [
        float(f"{value:.{digits}g}") if math.isfinite(value) else special.get(value)
        for value in values.tolist()
    ]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
