"""A small problem that tests of the problem file change one table at a time."""

import pytest

from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import build_study

DOCUMENT = {
    "states": {"A": 2, "B": 0},
    "inputs": {"u": 1},
    "fluxes": {
        "convert": {"reaction": "A -> B", "rate": "k * A^g * u"},
        "lose": {"reaction": "B ->", "rate": "d * B"},
    },
    "parameters": {"k": {"bounds": [0.1, 10]}, "g": 1, "d": 0.5},
}
DATA = {"time": [1.0, 2.0], "A": [1.0, 0.5]}


def decay(data=DATA, **tables):
    """Build the problem, with the given entries added to its tables."""
    return build_study(DOCUMENT | {k: DOCUMENT.get(k, {}) | v for k, v in tables.items()}, data)


def refusal(*arguments, **tables):
    """Return the message with which the changed problem is refused."""
    with pytest.raises(InputError) as caught:
        decay(*arguments, **tables)
    return str(caught.value)


def rows(study):
    """Return the measurements as (experiment, observable, time, value, sd)."""
    data = study.measurements
    return list(
        zip(
            [study.experiments[index].name for index in data.experiment],
            [study.observables[index].name for index in data.observable],
            data.time.tolist(),
            data.value.tolist(),
            data.sd.tolist(),
            strict=True,
        )
    )
