"""Start the parts of the service, and stop them in order."""

import logging
import math
import resource
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import uvicorn

from skerry.cluster.ray.census import Census
from skerry.cluster.storage.lease import LockLost
from skerry.cluster.workers.cores import usable_cores
from skerry.models.core.errors import InputError
from skerry.service.api import application
from skerry.service.child import log_to_stderr
from skerry.service.intake import Intake
from skerry.service.port import Port
from skerry.service.protocol import TOKEN_VARIABLE, token_from_environment
from skerry.service.root import TOKEN, open_root
from skerry.service.scheduler import Scheduler
from skerry.service.users import Users

CLUSTER_RUNS = 16  # a run on a cluster asks little of the service's own machine
OPEN_FILES = 65_536  # an archive holds its files open, and a screen has one per 1,000 curves
log = logging.getLogger(__name__)


def serve(
    folder: str,
    port: Port,
    *,
    address: str | None,
    cpus: int | None,
    max_running: int | None,
    max_queued: int,
    max_upload_mb: float,
) -> int:
    """Serve until a signal says to stop, and return how many runs the next start will resume."""
    limits = {"cpus": cpus, "max-running": max_running, "max-queued": max_queued}
    for name, value in (limits | {"max-upload-mb": max_upload_mb}).items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} cannot be {value}. Make it a number above 0.")
    token = token_from_environment()
    port.check(token)
    log_to_stderr("")
    _allow_open_files()
    with ExitStack() as stack:
        root = stack.enter_context(open_root(folder))
        source = TOKEN_VARIABLE if token else root.path / TOKEN
        users = Users(root.store, token or root.token())
        listener, url = port.listen()
        stack.enter_context(listener)
        census = stack.enter_context(closing(Census(address, log.warning))) if address else None
        usual = max(usable_cores(), CLUSTER_RUNS) if address else cpus or usable_cores()
        capacity = _capacity(census, cpus)
        scheduler = Scheduler(root, address, capacity, max_running or usual, bool(max_running))
        intake = stack.enter_context(closing(Intake(scheduler, max_queued)))
        config = uvicorn.Config(
            application(scheduler, intake, users, round(max_upload_mb * 1e6)),
            ssl_certfile=port.certificate,
            ssl_keyfile=port.key,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # a careless client may put its token in a URL
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        server = uvicorn.Server(config)

        def stop(*_: object) -> None:
            server.should_exit = True

        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn ends by passing them on to here
            signal.signal(number, stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, stop)
        work = stack.enter_context(ThreadPoolExecutor(1)).submit(scheduler.run)
        work.add_done_callback(stop)
        log.info("Serving %s with the administrator's token in %s", root.path, source)
        print(url, flush=True)
        try:
            server.run([listener])
        finally:
            scheduler.stop()
        try:
            work.result()
        except LockLost as error:
            raise OSError(str(error)) from None
        return sum(scheduler.counts())


def _capacity(census: Census | None, cpus: int | None) -> Callable[[], int]:
    if census is None:
        own = cpus or usable_cores()
        return lambda: own
    return lambda: 0 if (present := census.cpus()) is None else cpus or present


def _allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
