import io

import numpy as np
import pytest

from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import from_arrays, to_arrays
from skerry.islands.epoch import run_epoch
from skerry.islands.state import IslandState
from tests.islands.archipelago import evolve
from tests.objectives import Analytic, box, rastrigin, sphere


def contents(state):
    return {name: (a.dtype, a.shape, a.tobytes()) for name, a in to_arrays(state).items()}


@pytest.mark.parametrize("algorithm", ["mga", "eadrm", "cmaes", "de"])
def test_an_epoch_repeats_exactly_from_a_read_only_checkpoint(algorithm):
    table = {"algorithm": algorithm, "islands": 2, "climb": {"method": "random"}}
    (state, _), (_, neighbour) = evolve(rastrigin(), 2, **table)
    file = io.BytesIO()
    np.savez(file, **to_arrays(state))
    arrays = dict(np.load(io.BytesIO(file.getvalue())))
    for array in [*arrays.values(), *vars(neighbour.emigrants).values()]:
        array.flags.writeable = False

    def after(state, **changes):
        where = {"seed": 1, "island": 0, "epoch": 2, **changes}
        settings = SearchSettings(**table)
        return contents(run_epoch(rastrigin(), settings, state, neighbour.emigrants, **where)[0])

    assert contents(from_arrays(IslandState, arrays)) == contents(state)
    assert after(from_arrays(IslandState, arrays)) == after(state)
    for change in ({"seed": 2}, {"island": 1}, {"epoch": 3}):
        assert after(state, **change) != after(state)


@pytest.mark.parametrize(
    ("stop", "generations"),
    [
        ({"max_generations": 13}, 13),
        ({"max_generations": 13, "require": "all"}, 13),
        ({"max_generations": 13, "target": 0}, 13),
        ({"max_generations": 13, "target": 0, "require": "all"}, 15),
    ],
)
def test_max_generations_is_met_exactly_unless_more_is_required(stop, generations):
    _, [report] = evolve(sphere(), 3, algorithm="mga", stop=stop, climb={"method": "none"})
    assert (report.generations, report.evaluations) == (generations, 64 * (generations + 1))


def test_the_climb_interval_runs_on_across_epochs():
    climb = {"method": "random", "interval": 7, "count": 3, "steps": 2}
    reports = [evolve(sphere(), n, algorithm="mga", climb=climb)[1][0] for n in (1, 2, 3, 4)]
    assert [report.evaluations - 64 * (report.generations + 1) for report in reports] == [
        0,
        6,
        12,
        12,
    ]


def needle(**bounds):
    """Flat, except where the first parameter is exactly 5 or 0.123."""
    return Analytic(box(2, **bounds), lambda x: 1.0 - (x[:, 0] == 0.123) - 2 * (x[:, 0] == 5))


def best_costs(objective, starts=None):
    alone = {"topology": "none", "interval": 1}
    _, reports = evolve(objective, 1, starts=starts, islands=4, algorithm="eadrm", migration=alone)
    return [report.best.cost[0] for report in reports]


def test_start_values_seed_only_some_islands():
    assert best_costs(needle(start=[0.123, np.nan])) == [0, 1, 1, 0]


def test_rows_of_starts_are_dealt_out_clipped_and_completed():
    assert best_costs(needle(), np.array([[0.123, np.nan], [99, 0]])) == [0, 1, 1, -1]
