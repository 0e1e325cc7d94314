"""Requests to a service, repeated while it cannot be reached. Each is safe to repeat."""

import logging
import os
import ssl
import time
from collections.abc import Callable
from typing import IO, Any, TypeVar

import httpx

from skerry.models.core.errors import InputError
from skerry.service.protocol import TOKEN_VARIABLE, check_token, is_loopback, token_from_environment

SERVER_VARIABLE, CA_VARIABLE, HTTP_VARIABLE = "SKERRY_SERVER", "SKERRY_CA_FILE", "SKERRY_ALLOW_HTTP"
FIRST_CONTACT_SECONDS = 15.0  # a mistyped address should not take long to report
PATIENCE_SECONDS = 900.0
CONNECT_SECONDS, ANSWER_SECONDS = 10.0, 300.0

T = TypeVar("T")


class ServiceError(OSError):
    """The service could not be reached, or could not do what was asked."""


class Busy(ServiceError):
    """The service's queue is full."""


class Connection:
    def __init__(
        self,
        url: str | None,
        token: str | None,
        ca_file: str | os.PathLike[str] | None,
        allow_http: bool,
        patience: float | None,
    ) -> None:
        parsed = _parse(url or os.environ.get(SERVER_VARIABLE))
        self.url, is_local = str(parsed).rstrip("/"), is_loopback(parsed.host)
        allow_http = allow_http or os.environ.get(HTTP_VARIABLE) == "1"
        if parsed.scheme == "http" and not (is_local or allow_http):
            raise InputError(
                f"{self.url} would get the token and the data in the clear. Use https or an SSH "
                f"tunnel, or set {HTTP_VARIABLE}=1 if something else protects the connection."
            )
        token = check_token(token, "token") if token else token_from_environment()
        if not token:
            raise InputError(
                f"There is no token for {self.url}. Set {TOKEN_VARIABLE} to yours. If the service "
                "was given none, the administrator's is in the file `token` of its root."
            )
        self._patience = patience
        self._has_answered = False
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            verify=_trust(parsed.scheme, ca_file or os.environ.get(CA_VARIABLE)),
            trust_env=not is_local,  # a proxy would see the token, and has another loopback
        )

    def ask(
        self,
        method: str,
        path: str,
        parse: Callable[[bytes], T],
        deadline: float = float("inf"),
        **request: Any,
    ) -> T:
        """Send a request, and `parse` the answer. Raises `TimeoutError` after `deadline`."""
        content = self._send(method, path, lambda response: response.read(), deadline, request)
        try:
            return parse(content)
        except ValueError:
            raise self._stranger("something else") from None

    def download(self, path: str, file: IO[bytes], **request: Any) -> None:
        def save(response: httpx.Response) -> None:
            file.seek(0)
            file.truncate()
            file.writelines(response.iter_bytes())

        self._send("GET", path, save, float("inf"), request)

    def close(self) -> None:
        self._http.close()

    def _send(
        self,
        method: str,
        path: str,
        read: Callable[[httpx.Response], T],
        deadline: float,
        request: dict[str, Any],
    ) -> T:
        failing_since, pause = None, 0.1
        while True:
            left = max(deadline - time.monotonic(), 2.0)
            timeout = httpx.Timeout(min(left, ANSWER_SECONDS), connect=min(left, CONNECT_SECONDS))
            try:
                with self._http.stream(method, path, timeout=timeout, **request) as response:
                    if response.status_code not in (502, 503, 504):  # a proxy's, for a restart
                        self._has_answered = True
                        self._check(response)
                        return read(response)
                    cause = f"HTTP status {response.status_code}"
            except httpx.RequestError as error:
                cause = str(error).rstrip(".") or type(error).__name__
                if isinstance(error, httpx.ConnectError) and _is_tls_refusal(error):
                    raise ServiceError(
                        f"There is no secure connection to {self.url}: {cause}. If the service "
                        f"has TLS with a certificate of its own, set {CA_VARIABLE} to that file."
                    ) from None
            now = time.monotonic()
            if failing_since is None:
                failing_since = now
                logging.getLogger("skerry").warning("%s does not answer. Trying again.", self.url)
            if now >= deadline:
                raise TimeoutError(f"{self.url} did not answer in time: {cause}.")
            usual = PATIENCE_SECONDS if self._has_answered else FIRST_CONTACT_SECONDS
            if now - failing_since >= (usual if self._patience is None else self._patience):
                raise ServiceError(
                    f"{self.url} cannot be reached: {cause}. Check the address, and that `skerry "
                    "serve` is running there. It keeps the runs that it has accepted."
                )
            time.sleep(min(pause, deadline - now))
            pause = min(1.5 * pause, 3.0)

    def _check(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        response.read()
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            detail = response.reason_phrase
        if detail == response.reason_phrase:  # as a web framework answers a path it does not have
            raise self._stranger(f"HTTP status {response.status_code} ({detail})")
        if response.status_code == 429:
            raise Busy(detail)
        raise (InputError if response.is_client_error else ServiceError)(detail)

    def _stranger(self, what: str) -> ServiceError:
        return ServiceError(
            f"{self.url} answered with {what}, not as a skerry service does. Check the address, "
            "any proxy on the way, and the service's log."
        )


def _parse(text: str | None) -> httpx.URL:
    if not text:
        raise InputError(f"No service is named. Give its URL as --server, or {SERVER_VARIABLE}.")
    try:
        url = httpx.URL(str(text).strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise InputError(  # without the URL, which may hold a secret
            "The service's URL must be like http://127.0.0.1:8750 or https://HOST:PORT, with no "
            "password or query."
        )
    return url


def _trust(scheme: str, ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    if scheme == "http" and not ca_file:  # the system's certificates take 0.1 s to load
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        raise InputError(
            f"{ca_file}: no certificate can be read ({error.strerror}). Give a PEM file."
        ) from None


def _is_tls_refusal(error: BaseException | None) -> bool:
    """Tell a handshake that will always fail from one that a restart cut short."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return type(error) in (ssl.SSLError, ssl.SSLCertVerificationError)
