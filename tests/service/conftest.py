import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import skerry
from benchmarks.service_process import Service
from tests.cluster.conftest import nodes, running_cluster  # noqa: F401
from tests.skerry.conftest import cli, contents, here  # noqa: F401

CHAIN = Path(__file__).parents[2] / "examples/chain"


@pytest.fixture(autouse=True)
def no_service_is_named(monkeypatch):
    for name in ("SERVER", "TOKEN", "CA_FILE", "ALLOW_HTTP"):
        monkeypatch.delenv(f"SKERRY_{name}", raising=False)


@pytest.fixture(scope="session")
def problem():
    return skerry.load(CHAIN / "problem.toml")


@pytest.fixture
def files():
    return {name: (CHAIN / name).read_bytes() for name in ("problem.toml", "data.csv")}


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """One CPU, and room for three runs to wait."""
    limits = ("--cpus", 1, "--max-running", 1, "--max-queued", 3, "--max-upload-mb", 0.1)
    with Service(tmp_path_factory.mktemp("service"), *limits) as running:
        yield running


@pytest.fixture
def client(service):
    """A client of the shared service, which is left with no runs."""
    with service.client() as client:
        yield client
        for status in reversed(client.runs()):
            client.attach(status.id).cancel()
            client.attach(status.id).delete()


@pytest.fixture
def stand_in():
    """Serve `answer(handler)`, a status and a body or else None to hang up, and give the URL."""

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def reply(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if reply := answer(self):
                    self.send_response(reply[0])
                    self.send_header("Content-Length", len(reply[1]))
                    self.end_headers()
                    self.wfile.write(reply[1])

            do_GET = do_PUT = reply

        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    with ExitStack() as stack:
        yield start
