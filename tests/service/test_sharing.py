"""How runs share CPUs, and what becomes of them when the service or its cluster is lost."""

import json
import random
import signal
import socket

import skerry
from benchmarks.service_process import Service, until
from benchmarks.service_restart import drill
from skerry.service.shares import Needs, divide

ENDLESS = {"islands": 4, "max_epochs": 10**6}


def test_shares_are_even_and_leave_no_useful_cpu_idle():
    rng = random.Random(1)
    for _ in range(200):
        wants = [rng.randint(1, 30) for _ in range(rng.randint(1, 8))]
        cpus = rng.randint(len(wants), 100)
        runs = [Needs(cpus=n, worker_bytes=10**8, held_bytes=0) for n in wants]
        shares = divide(runs, cpus, 10**15, on_cluster=False)
        assert sum(shares) == min(cpus, sum(wants))
        for share, want in zip(shares, wants, strict=True):
            assert share == want or max(shares) - 1 <= share < want


def test_memory_limits_shares_only_of_this_machine():
    runs = [Needs(cpus=8, worker_bytes=10 * 10**9, held_bytes=0)] * 2
    assert divide(runs, 16, 55 * 10**9, on_cluster=False) == [3, 2]
    assert divide(runs, 16, 55 * 10**9, on_cluster=True) == [8, 8]


def test_a_killed_service_finishes_every_run_with_the_local_bits(tmp_path):
    drill(tmp_path, runs=3, kills=1, epochs=12)


def test_a_long_run_takes_the_cluster_and_gives_way_to_another(tmp_path, nodes, problem):
    with Service(tmp_path, "--address", nodes.address) as service:
        client = service.client()
        first = client.submit(problem, **ENDLESS)
        until(lambda: first.status().workers == 3)
        second = client.submit(problem, **ENDLESS)
        until(lambda: [run.workers for run in client.runs()] == [2, 1])
        assert second.cancel().state == "cancelled"


def test_a_short_run_passes_long_ones_and_a_guest_that_made_way_keeps_its_bits(tmp_path, problem):
    with Service(tmp_path, "--cpus", 1) as service:
        client = service.client()
        holder, guest = (client.submit(problem, seed=1, **ENDLESS) for _ in range(2))
        until(lambda: guest.status().epoch)
        short = client.submit(problem, seed=2, islands=4, max_epochs=2)
        assert short.wait(90).state == "finished"
        stopped = json.loads((service.root / "runs" / guest.id / "run/result.json").read_text())
        until(lambda: guest.status().epoch > stopped["epochs"] + 1)
        assert [run.error for run in client.runs()] == [None] * 3
        epochs = guest.cancel().epoch
        until(lambda: holder.status().epoch >= epochs)
        holder.cancel()
        ours, theirs = (run.history().drop_columns("seconds") for run in (guest, holder))
    assert ours == theirs.slice(0, epochs)


def test_runs_wait_while_the_cluster_cannot_be_reached(tmp_path, problem):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with Service(tmp_path, "--address", f"127.0.0.1:{unheard.getsockname()[1]}") as service:
            run = service.client().submit(problem)
            until(lambda: "cannot be reached" in service.log.read_text())
            status = run.status()
    assert (status.state, "cannot be reached" in status.error) == ("queued", True)


def test_closing_the_services_terminal_saves_its_runs(tmp_path, problem):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # in case the tests run under nohup
    with Service(tmp_path, "--cpus", 1) as service:
        signal.signal(signal.SIGHUP, inherited)
        run = service.client().submit(problem, **ENDLESS)
        epoch = until(lambda: run.status().epoch)
        service.process.send_signal(signal.SIGHUP)
        assert service.process.wait(90) == 75
    assert skerry.Result.load(service.root / "runs" / run.id / "run").epochs >= epoch
