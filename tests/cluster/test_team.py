"""Helpers, driven by an epoch that only calls its team."""

import os
import signal
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from skerry.cluster.search import job
from tests.cluster.runs import fingerprint, rugged, run, small


def part(index, objective):
    return os.getpid(), np.full(200_000, index + len(objective.box))


def members(team):
    pids, arrays = zip(*team.map([partial(part, index) for index in range(7)]), strict=True)
    assert [array[-1] for array in arrays] == list(range(20, 27))
    return pids


def epoch_with_team(run_epoch, folder, *args, team, **keywords):
    pids = members(team)
    assert pids[0] == os.getpid()
    if len(set(pids)) == 3:
        assert members(team) == pids == (pids[:3] * 3)[:7]
        if (folder / "killed").exists():
            (folder / "replaced").touch()
        else:
            os.kill(pids[1], signal.SIGKILL)
            assert members(team) == tuple(pids[0] if pid == pids[1] else pid for pid in pids)
            (folder / "killed").touch()
    return run_epoch(*args, team=team, **keywords)


@dataclass
class Installer:
    """Arrives on a worker as the rugged objective, and makes that worker's epochs use the team."""

    folder: Path
    box = rugged().box

    def __reduce__(self):
        return install, (self.folder,)


def install(folder):
    job.run_epoch = partial(epoch_with_team, job.run_epoch, folder)
    return rugged()


def test_helpers_share_tasks_in_order_and_a_dead_one_is_covered_and_replaced(nodes, tmp_path):
    def stop_once_replaced(progress):
        workers.add(progress.workers)
        if (tmp_path / "replaced").exists():
            signal.raise_signal(signal.SIGTERM)

    workers, notices = set(), []
    outcome = run(
        small(1, max_epochs=10**6, max_seconds=120),
        Installer(tmp_path),
        workers=3,
        address=nodes.address,
        on_progress=stop_once_replaced,
        on_notice=notices.append,
    )
    assert outcome.stop_reason == "interrupted"
    assert 3 in workers
    assert not [notice for notice in notices if "again" in notice]
    expected = fingerprint(run(small(1, max_epochs=outcome.epochs)))
    assert fingerprint(outcome)["populations"] == expected["populations"]
