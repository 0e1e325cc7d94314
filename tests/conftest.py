import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's problems and data, which is not part of the project."""
    folder = os.environ.get("SKERRY_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKERRY_REFERENCE_DATA does not name the folder of reference problems")
    return Path(folder).resolve()
