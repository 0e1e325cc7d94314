"""Submit work to a service, and find it again."""

import secrets
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from pydantic import TypeAdapter

from skerry import __version__
from skerry.client.connection import Busy, Connection, ServiceError
from skerry.client.run import Run
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.service.protocol import (
    API,
    Account,
    RunStatus,
    ServiceInfo,
    check_id,
    check_user,
    too_large,
)

if TYPE_CHECKING:  # following a run needs none of the numerical libraries
    from skerry.client.uploads import Upload
    from skerry.loading import Location
    from skerry.models.problem import Problem
    from skerry.results.result import Result

    Fit = Location | Result | Run

BUSY_SECONDS = 1.0  # between offers to a full queue


class Client:
    """A connection to `skerry serve`.

    `url`, `token`, `ca_file` and `allow_http` default to SKERRY_SERVER, SKERRY_TOKEN,
    SKERRY_CA_FILE and SKERRY_ALLOW_HTTP=1. `patience` is the seconds for which a service that
    does not answer is tried: by default 15 at first, and 900 once it has answered.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | PathLike[str] | None = None,
        allow_http: bool = False,
        patience: float | None = None,
    ) -> None:
        self._connection = Connection(url, token, ca_file, allow_http, patience)

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def submit(
        self, problem: "Problem | Location", *, id: str | None = None, **options: Any
    ) -> Run:
        """Queue a fit, with the options of `skerry.fit` that say what to search.

        With an `id` of your own, the same call again returns the same run.
        """
        from skerry.client.uploads import fit_upload

        return self._put(_new_id(id), fit_upload(problem, **options))

    def submit_many(
        self, fits: Iterable["Problem | Location | Mapping[str, Any]"], **shared: Any
    ) -> list[Run]:
        """Queue a study. Each fit is a problem, or keywords of `submit` that beat the `shared`.

        All are checked before any is sent, and a full queue is waited for.
        """
        from skerry.client.uploads import fit_upload

        if isinstance(fits, str | Mapping) or not isinstance(fits, Iterable):
            raise InputError("fits must be a list of fits. For a single one, use `submit`.")
        uploads = {}
        for number, fit in enumerate(fits):
            own: Mapping[str, Any] = fit if isinstance(fit, Mapping) else {"problem": fit}
            options = {**shared, **own}
            try:
                if (id := _new_id(options.pop("id", None))) in uploads:
                    raise InputError(f"the id {id} is used twice. Give each fit its own.")
                if "problem" not in options:
                    raise InputError("there is no problem. Give `problem` here, or for all fits.")
                uploads[id] = fit_upload(**options)
                self._check_size(uploads[id])
            except InputError as error:
                raise InputError(f"fits[{number}]: {error}") from None
        return [self._put_when_free(id, upload) for id, upload in uploads.items()]

    def screen(self, data: object, *, id: str | None = None, **options: Any) -> Run:
        """Queue a screen, with the options of `skerry.screen` that say how to read and fit."""
        from skerry.client.uploads import screen_upload

        return self._put(_new_id(id), screen_upload(data, **options))

    def analyze(self, run: "Fit", *, id: str | None = None, **options: Any) -> Run:
        """Queue an analysis, with the options of `skerry.analyze` that say what.

        Here and in the next two, `run` is a run folder, a `Result` or a `Run`, which is waited for.
        """
        from skerry.client.uploads import analysis_upload

        return self._put(_new_id(id), analysis_upload(_ended(run), **options))

    def predict(self, run: "Fit", *, id: str | None = None, **options: Any) -> Run:
        """Queue a prediction, with the options of `skerry.predict` that say what."""
        from skerry.client.uploads import prediction_upload

        return self._put(_new_id(id), prediction_upload(_ended(run), **options))

    def sample(self, run: "Fit", *, id: str | None = None, **options: Any) -> Run:
        """Queue the sampling of a posterior, with `draws`, `chains` and `seed`."""
        from skerry.client.uploads import posterior_upload

        return self._put(_new_id(id), posterior_upload(_ended(run), **options))

    def attach(self, id: str) -> Run:
        """Return the run with this id, or raise `InputError` if there is none."""
        run = Run(self._connection, id)
        run.status()
        return run

    def runs(self) -> list[RunStatus]:
        """List your runs, oldest first. The administrator gets everyone's."""
        return self._connection.ask("GET", "/runs", TypeAdapter(list[RunStatus]).validate_json)

    def users(self) -> list[str]:
        """List the named users. This and the next two take the administrator's token."""
        return self._connection.ask("GET", "/users", TypeAdapter(list[str]).validate_json)

    def add_user(self, name: str) -> str:
        """Return a new token for a user, who may be new. Any earlier one stops working."""
        path = f"/users/{check_user(name)}"
        return self._connection.ask("PUT", path, Account.model_validate_json).token

    def remove_user(self, name: str) -> None:
        """End a user's token. The user's runs stay, and go on."""
        if name not in (names := self.users()):  # so that a slip leaves no token working
            raise InputError(f"There is no user {quoted(name)}.{suggestion(str(name), names)}")
        self._connection.ask("DELETE", f"/users/{name}", bytes)

    @cached_property
    def _service(self) -> ServiceInfo:
        info = self._connection.ask("GET", "/service", ServiceInfo.model_validate_json)
        if info.api != API:
            raise ServiceError(
                f"The service is skerry {info.version}, which skerry {__version__} cannot submit "
                "to. Install the service's version."
            )
        return info

    def _check_size(self, upload: "Upload") -> None:
        if sum(map(len, upload.files.values())) > self._service.max_upload_bytes:
            raise InputError(too_large(self._service.max_upload_bytes))

    def _put(self, id: str, upload: "Upload") -> Run:
        self._check_size(upload)
        self._connection.ask(
            "PUT",
            f"/runs/{id}",
            RunStatus.model_validate_json,
            data={"kind": upload.kind, "options": upload.options},
            files=[("files", item) for item in upload.files.items()],
        )
        return Run(self._connection, id)

    def _put_when_free(self, id: str, upload: "Upload") -> Run:
        while True:
            try:
                return self._put(id, upload)
            except Busy:
                time.sleep(BUSY_SECONDS)


def _ended(fit: object) -> object:
    if isinstance(fit, Run) and (kind := fit.status().kind) != "fit":
        raise InputError(f"Run {fit.id} is of the kind {kind!r}. Give the run of a fit.")
    return fit.result() if isinstance(fit, Run) else fit


def _new_id(chosen: str | None) -> str:
    """The client names a run, so that the service can tell a retry from a second submission."""
    return secrets.token_hex(6) if chosen is None else check_id(chosen)
