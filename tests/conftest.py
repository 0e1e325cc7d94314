import gc
import os
from pathlib import Path

import pytest


def pytest_configure():
    """Ray lowers its workers' priority. Beside other tests, they would get almost no time."""
    os.nice(19)


def pytest_collection_modifyitems(items):
    """The models' files are quick. With them last, no process is left alone with a long one."""
    items.sort(key=lambda item: item.nodeid.startswith("tests/models/"))


def pytest_collection_finish():
    """Spare the garbage collector from going through every library again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's problems and data, which is not part of the project."""
    folder = os.environ.get("SKERRY_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKERRY_REFERENCE_DATA does not name the folder of reference problems")
    return Path(folder).resolve()
