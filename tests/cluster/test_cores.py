import os

import pytest

from skerry.cluster.workers.cores import local_threads, usable_cores

V1 = "sys/fs/cgroup/cpu,cpuacct/"


@pytest.mark.parametrize(
    ("files", "variables", "cores"),
    [
        ({}, {}, 16),
        ({}, {"SLURM_CPUS_PER_TASK": "3", "SLURM_CPUS_ON_NODE": "12"}, 3),
        ({}, {"SLURM_CPUS_ON_NODE": "64"}, 16),
        ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "20000 100000\n"}, {}, 1),
        (
            {
                "proc/self/cgroup": "0::/job/step\n",
                "sys/fs/cgroup/job/cpu.max": "400000 100000\n",
                "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
            },
            {},
            4,
        ),
        (
            {
                "proc/self/cgroup": "5:memory:/x\n4:cpu,cpuacct:/docker/abc\n",
                V1 + "cpu.cfs_quota_us": "200000\n",
                V1 + "cpu.cfs_period_us": "100000\n",
            },
            {},
            2,
        ),
    ],
)
def test_the_tightest_limit_decides(files, variables, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setattr(os, "environ", variables)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_threads_keep_within_a_jobs_workers_and_this_machine():
    cores = usable_cores()
    asked = [None, 0, 1, cores + 5, lambda: 1]
    assert [local_threads(each) for each in asked] == [cores, 1, 1, cores, 1]
