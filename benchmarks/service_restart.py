"""Kill the service again and again under a queue of runs, and compare each with a local fit.

It fails unless every run finishes with the local run's bits, some run goes on from a checkpoint,
no process outlives a kill, and a request without the token gets only the health check.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pyarrow.parquet as pq

import skerry
from benchmarks.service_process import Service, until

PROBLEM = Path(__file__).parents[1] / "examples/chain/problem.toml"


def open_routes(service, id):
    """List the routes, of those that the service describes and others, that need no token."""
    with httpx.Client(base_url=service.url, trust_env=False) as http:
        described = http.get("/openapi.json", headers={"Authorization": f"Bearer {service.token}"})
        paths = [*described.json()["paths"], "/openapi.json", "/docs", "/redoc", "/", "/health/"]
        return [
            f"{method} {path}"
            for path in paths
            for method in ("GET", "PUT", "POST", "DELETE")
            if http.request(method, path.format(id=id, name=id)).status_code != 401
        ]


def drill(folder, runs, kills, epochs, seed=1):
    options = {"islands": 4, "max_epochs": epochs, "checkpoint_epochs": 2}
    rng = random.Random(seed)
    with ThreadPoolExecutor(1) as thread, Service(folder, "--cpus", 2) as service:
        client = service.client(patience=60)
        handles = client.submit_many([{"seed": n} for n in range(runs)], problem=PROBLEM, **options)
        waiting = thread.submit(lambda: [run.result(timeout=900) for run in handles])
        for kill in range(kills):
            left = runs - kill * runs // (kills + 1)  # spread the kills over the queue
            until(lambda left=left: sum(not r.has_ended for r in client.runs()) <= left, 600)
            if kill % 2 == 0:
                until(lambda: any(r.checkpoint_epoch and not r.has_ended for r in client.runs()))
            else:  # at any moment: starting, searching or saving
                time.sleep(rng.uniform(0, 2))
            states = dict(Counter(run.state for run in client.runs()))
            print(f"killed with {states}; its processes ended within {service.kill():.2f} s")
            service.start()
        results = waiting.result()
        assert [run.state for run in client.runs()] == ["finished"] * runs
        assert open_routes(service, handles[0].id) == ["GET /health"]
        for number, run in enumerate(handles):
            run.fetch(folder / f"served-{number}")
    for number, result in enumerate(results):
        out = folder / f"local-{number}"
        local = skerry.fit(PROBLEM, out=out, seed=number, workers=0, **options)
        for field in ("parameters", "cost", "epochs", "evaluations", "notes"):
            assert getattr(result, field) == getattr(local, field), (number, field)
        served = folder / f"served-{number}"
        assert pq.read_table(served / "population.parquet") == pq.read_table(
            out / "population.parquet"
        )
    resumed = [result.resumed_from_epoch for result in results if result.resumed_from_epoch]
    assert resumed
    print(f"all {runs} runs match local ones bit for bit; some resumed from epochs {resumed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1, help="of the moments of the kills")
    with tempfile.TemporaryDirectory() as folder:
        drill(Path(folder), **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
