"""The HTTP interface. Each route's docstring is its description in /openapi.json."""

import asyncio
from contextlib import suppress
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
from skerry.service.protocol import (
    API,
    Account,
    Epoch,
    RunStatus,
    ServiceInfo,
    User,
    check_id,
    check_user,
)
from skerry.service.scheduler import Conflict, Scheduler, UnknownRun
from skerry.service.users import Forbidden, Users

_CODES = {
    RequestValidationError: 400,
    InputError: 400,
    Forbidden: 403,
    UnknownRun: 404,
    Conflict: 409,
    QueueFull: 429,
    OSError: 500,
}


async def _caller(request: Request) -> User:
    user: User = request.scope["user"]
    return user


Caller = Annotated[User, Depends(_caller)]


async def _administrator_only(user: Caller) -> None:
    if user is not None:
        raise Forbidden(f"That takes the administrator's token, and this is {user}'s.")


def application(scheduler: Scheduler, intake: Intake, users: Users, max_bytes: int) -> ASGIApp:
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

    def owner_only(id: str, user: Caller) -> None:
        with suppress(UnknownRun):  # which each route answers in its own way
            if user not in (None, scheduler.ticket(id).user):
                raise Forbidden(f"{id} is another user's run. `skerry status` lists yours.")

    routes = APIRouter(dependencies=[Depends(HTTPBearer())])  # describes what `Guard` enforces
    own = APIRouter(prefix="/runs/{id}", dependencies=[Depends(owner_only)])
    administration = APIRouter(dependencies=[Depends(_administrator_only)])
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

    @administration.get("/metrics", response_class=PlainTextResponse)
    def prometheus() -> Response:
        """Give figures for Prometheus."""
        return Response(metrics(scheduler), media_type=MEDIA_TYPE)

    @routes.get("/runs")
    def runs(user: Caller) -> list[RunStatus]:
        """List your runs, oldest first. The administrator gets everyone's."""
        return scheduler.statuses(user)

    @routes.put("/runs/{id}", status_code=201)
    async def submit(
        id: str,
        user: Caller,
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
            if not intake.submit(check_id(id), user, kind, options, contents):
                response.status_code = 200
            return scheduler.status(id)

        async with turns.setdefault(id, asyncio.Lock()):
            return await to_thread.run_sync(accept, limiter=checks)

    @own.get("")
    def status(id: str) -> RunStatus:
        """Say how far a run has come."""
        return scheduler.status(id)

    @own.get("/history")
    def history(id: str) -> list[Epoch]:
        """List a run's epochs, up to its last checkpoint."""
        from skerry.service.fits import history  # loads all that a fit does

        scheduler.ticket(id)
        return history(RunStore(root.run_folder(id)))

    @own.get("/archive", response_class=StreamingResponse)
    def archive(id: str, only: Annotated[list[str] | None, Query()] = None) -> Response:
        """Send the run folder as it is now, or `only` some of its files, as a ZIP file."""
        scheduler.ticket(id)
        parts = zipped(snapshot(root.run_folder(id), only or ()))
        headers = {"Content-Disposition": f'attachment; filename="{id}.zip"'}
        return StreamingResponse(parts, headers=headers, media_type="application/zip")

    @own.post("/cancel")
    def cancel(id: str) -> RunStatus:
        """Stop a run. One that is running stays so until it has saved its best result."""
        scheduler.cancel(id)
        return scheduler.status(id)

    @own.post("/resume")
    def resume(id: str) -> RunStatus:
        """Queue a cancelled or failed run again, to go on from its last checkpoint."""
        scheduler.resume(id)
        return scheduler.status(id)

    @own.delete("", status_code=204)
    def delete(id: str) -> None:
        """Remove a run that has ended, with its folder."""
        scheduler.delete(id)

    @administration.get("/users")
    def names() -> list[str]:
        """List the named users."""
        return users.names()

    @administration.put("/users/{name}")
    def issue(name: str) -> Account:
        """Give a user, who may be new, a new token. Any earlier one stops working."""
        return Account(name=name, token=users.issue(name))

    @administration.delete("/users/{name}", status_code=204)
    def remove(name: str) -> None:
        """End a user's token. The user's runs stay, and go on."""
        users.remove(check_user(name))

    routes.include_router(own)
    routes.include_router(administration)
    app.include_router(routes)
    return Guard(app, users, max_bytes)


def _refusal(code: int, request: Request, error: Exception) -> Response:
    detail, causes = str(getattr(error, "detail", error)), (error, error.__cause__)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        detail = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}. See /openapi.json."
    elif any(isinstance(e, OSError) and tells_of_full_disk(str(e)) for e in causes):
        code = 507
        detail = "The service's disk is full. Free some space, as by deleting runs, and try again."
    return JSONResponse({"detail": detail}, code)
