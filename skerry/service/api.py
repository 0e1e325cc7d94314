"""The HTTP interface. Each route's docstring is its description in /openapi.json."""

import asyncio
from functools import partial
from typing import Annotated
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, FastAPI, Form, Query, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp

from skerry import __version__
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.service.archive import snapshot, zipped
from skerry.service.checkers import MOST_CHECKS
from skerry.service.disk import tells_of_full_disk
from skerry.service.guard import HEALTH, Guard
from skerry.service.intake import Intake, QueueFull
from skerry.service.metrics import MEDIA_TYPE, metrics
from skerry.service.protocol import API, Epoch, RunStatus, ServiceInfo, check_id
from skerry.service.scheduler import Conflict, Scheduler, UnknownRun

_CODES = {
    RequestValidationError: 400,
    InputError: 400,
    UnknownRun: 404,
    Conflict: 409,
    QueueFull: 429,
    OSError: 500,
}


def application(scheduler: Scheduler, intake: Intake, token: str, max_bytes: int) -> ASGIApp:
    # FastAPI's documentation pages would load their scripts from other hosts.
    app = FastAPI(
        title="skerry",
        version=__version__,
        description='An error is {"detail": MESSAGE}.',
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    for error, code in _CODES.items():
        app.add_exception_handler(error, partial(_refusal, code))
    app.add_exception_handler(400, partial(_refusal, 400))  # of a form that cannot be read
    routes = APIRouter(dependencies=[Depends(HTTPBearer())])  # describes what `Guard` enforces
    checks, root = CapacityLimiter(MOST_CHECKS), scheduler.root
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # of submissions, by id

    @app.head(HEALTH, include_in_schema=False)
    @app.get(HEALTH)
    async def health() -> dict[str, str]:
        """Answer without a token."""
        return {"status": "ok"}

    @routes.get("/service")
    def service() -> ServiceInfo:
        """Describe the service."""
        return ServiceInfo(
            api=API,
            version=__version__,
            cpus=scheduler.cpus(),
            max_running=scheduler.max_running,
            max_queued=intake.max_queued,
            max_upload_bytes=max_bytes,
        )

    @routes.get("/metrics", response_class=PlainTextResponse)
    def prometheus() -> Response:
        """Give figures for Prometheus."""
        return Response(metrics(scheduler), media_type=MEDIA_TYPE)

    @routes.get("/runs")
    def runs() -> list[RunStatus]:
        """List the runs, oldest first."""
        return scheduler.statuses()

    @routes.put("/runs/{id}", status_code=201)
    async def submit(
        id: str,
        response: Response,
        files: list[UploadFile],
        kind: Annotated[str, Form()] = "fit",
        options: Annotated[str, Form(description="A JSON object.")] = "{}",
    ) -> RunStatus:
        """Queue a run under an id of your choice. The same request again gets 200, and that run.

        A fit's files are problem.toml, or PEtab's problem.yaml, and the files that it names. Its
        options are `seed`, `search` (a [search] table), `checkpoint_epochs` and `start_from`
        (name to value).
        A screen's files are the screen.json and points.parquet of a screen's folder.
        An analysis's files are a run folder's problem, settings.json, result.json and any
        refits.json. Its options are `profiles`, `bootstrap`, `seeds` and `leave_out`.
        """

        def accept() -> RunStatus:
            contents = {file.filename or "": file.file.read() for file in files}
            if len(contents) < len(files):
                raise InputError("Two of the files have the same name. Send each once.")
            if not intake.submit(check_id(id), kind, options, contents):
                response.status_code = 200
            return scheduler.status(id)

        async with turns.setdefault(id, asyncio.Lock()):
            return await to_thread.run_sync(accept, limiter=checks)

    @routes.get("/runs/{id}")
    def status(id: str) -> RunStatus:
        """Say how far a run has come."""
        return scheduler.status(id)

    @routes.get("/runs/{id}/history")
    def history(id: str) -> list[Epoch]:
        """List a run's epochs, up to its last checkpoint."""
        from skerry.service.fits import history  # loads all that a fit does

        scheduler.ticket(id)
        return history(RunStore(root.run_folder(id)))

    @routes.get("/runs/{id}/archive", response_class=StreamingResponse)
    def archive(id: str, only: Annotated[list[str] | None, Query()] = None) -> Response:
        """Send the run folder as it is now, or `only` some of its files, as a ZIP file."""
        scheduler.ticket(id)
        parts = zipped(snapshot(root.run_folder(id), only or ()))
        headers = {"Content-Disposition": f'attachment; filename="{id}.zip"'}
        return StreamingResponse(parts, headers=headers, media_type="application/zip")

    @routes.post("/runs/{id}/cancel")
    def cancel(id: str) -> RunStatus:
        """Stop a run. One that is running stays so until it has saved its best result."""
        scheduler.cancel(id)
        return scheduler.status(id)

    @routes.post("/runs/{id}/resume")
    def resume(id: str) -> RunStatus:
        """Queue a cancelled or failed run again, to go on from its last checkpoint."""
        scheduler.resume(id)
        return scheduler.status(id)

    @routes.delete("/runs/{id}", status_code=204)
    def delete(id: str) -> None:
        """Remove a run that has ended, with its folder."""
        scheduler.delete(id)

    app.include_router(routes)
    return Guard(app, token, max_bytes)


def _refusal(code: int, request: Request, error: Exception) -> Response:
    detail, causes = str(getattr(error, "detail", error)), (error, error.__cause__)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        detail = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}. See /openapi.json."
    elif any(isinstance(e, OSError) and tells_of_full_disk(str(e)) for e in causes):
        code = 507
        detail = "The service's disk is full. Free some space, as by deleting runs, and try again."
    return JSONResponse({"detail": detail}, code)
