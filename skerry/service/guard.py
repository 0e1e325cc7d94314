"""What every request passes first: the token, and the limit on its size."""

import hashlib
import hmac

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skerry.service.protocol import TOKEN_VARIABLE, too_large

HEALTH = "/health"
_HANG_UP = {"Connection": "close"}  # rather than read the rest of what was refused


class Guard:
    """Wraps the whole application, so that no route, present or future, can be left open."""

    def __init__(self, app: ASGIApp, token: str, max_bytes: int) -> None:
        self._app = app
        self._expected = _digest(token)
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
        has_token = hmac.compare_digest(_digest(token), self._expected)
        is_open = scope["path"] == HEALTH and scope["method"] in ("GET", "HEAD")
        app = self._app
        if not (is_open or (has_token and scheme.lower() == "bearer")):
            detail = f"The service refused the token. Set {TOKEN_VARIABLE} to the service's."
            app = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"} | _HANG_UP)
        elif int(headers.get("content-length", 0)) > self._max_bytes:
            app = JSONResponse({"detail": too_large(self._max_bytes)}, 413, _HANG_UP)
        await app(scope, counted, send)


def _digest(token: str) -> bytes:
    """Give tokens one length, so that comparing them reveals not even that."""
    return hashlib.sha256(token.encode()).digest()
