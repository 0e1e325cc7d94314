"""Shortens the start of a process that runs nothing but skerry."""

import gc
import os
import sys


class _NoPandas:
    """skerry uses no pandas, which pyarrow would load, in a quarter of a second, to test types."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def import_quickly() -> None:
    sys.meta_path.insert(0, _NoPandas())
    # skerry holds BLAS to one thread. Each copy of OpenBLAS would still start one a core, to spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(300_000)  # imports make many objects and little garbage
