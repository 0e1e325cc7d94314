import os
import signal
import threading

import numpy as np
import pytest

from skerry.cluster.search.run import search
from skerry.models.core.errors import InputError
from tests.cluster.runs import Troubled, driver, fingerprint, last_line, rugged, run, small
from tests.objectives import Analytic, always_failing, box, mostly_failing


def flat():
    return Analytic(box(2), lambda x: np.ones(len(x)))


def best_by_epoch(outcome):
    return np.array(outcome.history["best_cost"].to_pylist()).reshape(outcome.epochs, -1).min(1)


@pytest.mark.parametrize("stop", [{}, {"target": 0.5}, {"max_seconds": 1e6}])
def test_a_run_without_a_limit_on_its_work_stops_when_it_has_converged(stop):
    assert run(small(**stop), flat()).stop_reason == "converged"


def test_a_limit_on_epochs_is_used_up_even_after_convergence():
    epochs = run(small(), flat()).epochs + 5
    outcome = run(small(max_epochs=epochs), flat())
    assert (outcome.stop_reason, outcome.epochs) == ("max_epochs", epochs)


def test_a_target_stops_the_run_at_the_first_epoch_that_meets_it():
    costs = best_by_epoch(run(small(max_epochs=12)))
    outcome = run(small(max_epochs=50, target=costs[8]))
    assert outcome.stop_reason == "target"
    assert outcome.epochs == 1 + np.argmax(costs <= costs[8])


def test_generations_and_evaluations_stop_at_the_epoch_that_reaches_them():
    outcome = run(small(max_generations=7))
    assert (outcome.stop_reason, outcome.epochs) == ("max_generations", 4)
    total = run(small(max_epochs=3)).evaluations
    assert run(small(max_evaluations=total)).epochs == 3
    assert run(small(max_evaluations=total + 1)).epochs == 4


def test_a_stall_is_counted_from_the_last_improvement():
    outcome = run(small(stall_epochs=3), flat())
    assert (outcome.stop_reason, outcome.epochs) == ("stall", 4)


def test_requiring_all_waits_for_the_last_limit():
    outcome = run(small(max_epochs=2, stall_epochs=5, require="all"), flat())
    assert (outcome.stop_reason, outcome.epochs) == ("max_epochs+stall", 6)


def test_convergence_stands_in_for_a_required_target_that_is_out_of_reach():
    outcome = run(small(max_epochs=2, target=0.5, require="all"), flat())
    assert outcome.stop_reason == "converged+max_epochs"


def test_a_time_limit_within_the_first_epoch_gives_the_start_values():
    class SlowForBatches(Troubled):
        def assess(self, x, cutoff=np.inf):
            return (super() if len(x) > 1 else self.inner).assess(x, cutoff)

    outcome = run(small(max_seconds=0.2), SlowForBatches(pause=1e4))
    assert (outcome.stop_reason, outcome.epochs) == ("max_seconds", 0)
    assert outcome.cost == rugged().assess(np.zeros((1, 20))).costs[0]
    assert not any(thread.name == "skerry-worker" for thread in threading.enumerate())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_best_so_far_and_its_handler_is_restored(number):
    def interrupt(progress):
        if progress.epoch >= 2:
            os.kill(os.getpid(), number)

    before = signal.getsignal(number)
    outcome = run(small(max_epochs=10**6), Troubled(pause=1e4, quick=60), on_progress=interrupt)
    assert outcome.stop_reason == "interrupted"
    assert outcome.cost == rugged().assess(outcome.x[None]).costs[0] <= best_by_epoch(outcome)[-1]
    assert signal.getsignal(number) is before


def test_a_search_runs_off_the_main_thread():
    outcomes = []
    thread = threading.Thread(target=lambda: outcomes.append(run(small(max_epochs=3))))
    thread.start()
    thread.join()
    assert fingerprint(outcomes[0]) == fingerprint(run(small(max_epochs=3)))


@pytest.mark.parametrize("stop", [{}, {"max_epochs": 2}])
def test_a_problem_on_which_every_candidate_fails_is_refused_with_the_cause(stop):
    with pytest.raises(InputError, match=r"All [\d,]+ candidates failed: [\d,]+ blew up.*bounds"):
        run(small(2, {"interval": 50}, **stop), always_failing())


def test_failures_are_counted_by_cause():
    outcome = run(small(max_epochs=10), mostly_failing())
    assert np.isfinite(outcome.cost)
    assert list(outcome.failures) == ["blow_up"]
    assert 0 < outcome.failures["blow_up"] < outcome.evaluations


def test_a_short_run_imports_neither_ray_nor_pandas(tmp_path):
    with driver(tmp_path, stop={"max_epochs": 3}, workers=None) as process:
        assert last_line(process)["imported"] == []


@pytest.mark.parametrize(
    "options", [{"workers": -1}, {"workers": 0, "address": "auto"}, {"checkpoint_epochs": 0}]
)
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError):
        search(rugged(), small(), seed=1, **options)
