import gc
import os
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """The models' files are quick. With them last, no process is left alone with a long one."""
    items.sort(key=lambda item: item.nodeid.startswith("tests/models/"))


def pytest_collection_finish():
    """Spare the garbage collector from going through every library again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's problems and data, which is not part of the project."""
    folder = os.environ.get("SKERRY_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKERRY_REFERENCE_DATA does not name the folder of reference problems")
    return Path(folder).resolve()
