import numpy as np
import pytest

import skerry
from tests.skerry.reporting.cases import NAMES, SHORT


@pytest.fixture(scope="session")
def analysed(tmp_path_factory):
    """A fully analysed run of X = a exp(-k t), whose experiments' names look like markup."""
    times = np.array([0.5, 1, 2, 3, 4])
    noise = np.random.default_rng(1).normal(0, 0.05, len(NAMES) * len(times))
    problem = skerry.Problem(
        states={"X": "a"},
        fluxes={"loss": {"reaction": "X ->", "rate": "k * X"}},
        parameters={"k": {"bounds": [0.01, 10], "scale": "log"}, "a": {"bounds": [0.1, 9]}},
        experiments={name: {} for name in NAMES},
        data={
            "experiment": np.repeat(NAMES, len(times)),
            "time": np.tile(times, len(NAMES)),
            "observable": "X",
            "value": np.tile(2 * np.exp(-times / 2), len(NAMES)) + noise,
            "sd": 0.05,
        },
    )
    folder = tmp_path_factory.mktemp("analysed") / "<b>run"
    skerry.fit(problem, out=folder, **SHORT | {"max_epochs": 3})
    skerry.analyze(folder, profiles=True, bootstrap=3, seeds=1, leave_out=True, workers=0)
    return folder
