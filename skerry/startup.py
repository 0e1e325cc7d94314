"""Shortens the start of a process that runs nothing but skerry."""

import gc
import sys


class _NoPandas:
    """skerry uses no pandas, which pyarrow would load, in a quarter of a second, to test types."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def import_quickly() -> None:
    sys.meta_path.insert(0, _NoPandas())
    gc.set_threshold(300_000)  # imports make many objects and little garbage
