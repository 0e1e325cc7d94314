"""What holds in this process and on Ray alike."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from skerry.cluster.search.outcome import SearchFailed
from tests.cluster.runs import Troubled, fingerprint, rugged, run, run_in, small


@pytest.fixture(params=["in process", "on Ray"])
def where(request):
    if request.param == "in process":
        return {"workers": 0}
    return {"workers": 2, "address": request.getfixturevalue("nodes").address}


def test_an_error_on_evaluation_50_is_retried_and_leaves_no_trace(where):
    notices = []
    settings = small(5, max_epochs=20)
    outcome = run(settings, Troubled(raises=range(50, 51)), on_notice=notices.append, **where)
    assert fingerprint(outcome) == fingerprint(run(settings))
    assert any("ZeroDivisionError" in notice for notice in notices)


def test_an_error_that_repeats_ends_the_run_with_its_cause_and_can_be_resumed(where, tmp_path):
    settings = small(max_epochs=30)
    with pytest.raises(SearchFailed, match="ZeroDivisionError: the model divided by zero") as info:
        run_in(tmp_path, settings, Troubled(raises=range(50, 10**9)), **where)
    so_far = info.value.outcome
    assert so_far.cost == rugged().assess(so_far.x[None]).costs[0]
    resumed = run_in(tmp_path, settings)
    assert resumed.resumed_from_epoch == so_far.epochs > 0
    assert fingerprint(resumed) == fingerprint(run(settings))


def test_a_time_limit_waits_neither_for_a_long_epoch_nor_for_workers(where):
    outcome = run(small(max_seconds=1.5), Troubled(pause=1e4, quick=20), **where)
    assert outcome.stop_reason == "max_seconds"


def test_blas_has_one_thread_even_when_loaded_late(where):
    class CountsThreads(Troubled):  # a local class, which has to travel by value
        def assess(self, x, cutoff=np.inf):
            import scipy.linalg  # noqa: F401

            assert {library["num_threads"] for library in threadpool_info()} == {1}
            return super().assess(x, cutoff)

    assert run(small(2, max_epochs=1), CountsThreads(), **where).epochs == 1
