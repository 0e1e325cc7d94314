"""`skerry serve`."""

from typing import Annotated

import typer

from skerry.cli import options
from skerry.cli.options import option
from skerry.cli.process import INTERRUPTED, stop
from skerry.console.wording import count


def serve(
    root: Annotated[str, option("DIR", "The folder for the runs: a new one, or the last one.")],
    port: Annotated[int, option("N", "Default: 8750. With 0, any that is free.")] = 8750,
    host: Annotated[str, option("ADDRESS", "Listen here. Default: loopback.")] = "127.0.0.1",
    address: options.Address = None,
    tls_cert: Annotated[str | None, option("FILE", "Serve HTTPS with this certificate.")] = None,
    tls_key: Annotated[str | None, option("FILE", "The certificate's private key.")] = None,
    allow_http: Annotated[
        bool, typer.Option("--allow-http", help="Serve plain HTTP beyond loopback.")
    ] = False,
    cpus: Annotated[
        int | None, option("N", "CPUs for runs to share. Default: the machine's or the cluster's.")
    ] = None,
    max_running: Annotated[
        int | None,
        option("N", "Runs at a time. Default: one a CPU, and one that shares them."),
    ] = None,
    max_queued: Annotated[
        int, option("N", "Runs that may wait, for each user. Default: 10,000.")
    ] = 10_000,
    max_upload_mb: Annotated[float, option("MB", "The largest upload. Default: 256.")] = 256,
) -> None:
    """Run the service, and print its URL. Its first token is SKERRY_TOKEN, or else in DIR/token."""
    from skerry.service import serving
    from skerry.service.port import Port

    unfinished = serving.serve(
        root,
        Port(host, port, tls_cert, tls_key, allow_http),
        address=address,
        cpus=cpus,
        max_running=max_running,
        max_queued=max_queued,
        max_upload_mb=max_upload_mb,
    )
    if unfinished:
        stop(INTERRUPTED, f"The next start resumes {count(unfinished, 'unfinished run')}.")
