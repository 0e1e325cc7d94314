"""What every request passes first: the token, and the limit on its size."""

from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skerry.service.protocol import TOKEN_VARIABLE, too_large
from skerry.service.users import Users

HEALTH = "/health"
_HANG_UP = {"Connection": "close"}  # rather than read the rest of what was refused


class Guard:
    """Wraps the whole application, so that no route, present or future, can be left open.

    It puts the token's holder in the request's scope, as `user`.
    """

    def __init__(self, app: ASGIApp, users: Users, max_bytes: int) -> None:
        self._app = app
        self._users = users
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, received = Headers(scope=scope), 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_bytes:
                raise HTTPException(413, too_large(self._max_bytes), _HANG_UP)
            return message

        scheme, _, token = headers.get("authorization", "").partition(" ")
        with suppress(KeyError):
            scope["user"] = self._users.holder(token)
        is_open = scope["path"] == HEALTH and scope["method"] in ("GET", "HEAD")
        app = self._app
        if not (is_open or ("user" in scope and scheme.lower() == "bearer")):
            detail = f"The service refused the token. Set {TOKEN_VARIABLE} to yours."
            app = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"} | _HANG_UP)
        elif int(headers.get("content-length", 0)) > self._max_bytes:
            app = JSONResponse({"detail": too_large(self._max_bytes)}, 413, _HANG_UP)
        await app(scope, counted, send)
