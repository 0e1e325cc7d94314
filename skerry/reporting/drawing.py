"""Turns charts into PNG files, in a process that has loaded matplotlib during the fit.

That loading is otherwise a quarter of a small fit's command, in which a second core is idle.
"""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skerry.reporting.charts import ChartGrid

_waiting: list[subprocess.Popen[bytes]] = []


@contextmanager
def prepared() -> Iterator[None]:
    """Start the process for the next call of `pngs` within this block, if that saves time."""
    if "matplotlib" in sys.modules:
        yield
        return
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        _waiting.append(process)
        try:
            yield
        finally:
            _waiting.clear()
            process.kill()


def pngs(sheets: Sequence["ChartGrid"]) -> list[bytes]:
    """They are drawn here if there is no such process, or a signal has ended it."""
    if _waiting:
        reply, _ = (process := _waiting.pop()).communicate(pickle.dumps(sheets))
        if process.returncode == 0:
            return list(pickle.loads(reply))
    from skerry.reporting.pictures import draw

    return [draw(sheet).saved("png") for sheet in sheets]


def _serve() -> None:
    import gc
    import os

    from skerry.reporting.charts import ChartGrid

    gc.disable()
    pngs([ChartGrid("This loads the font.", [])])
    pickle.dump(pngs(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # without the time that freeing its objects takes


if __name__ == "__main__":
    _serve()
