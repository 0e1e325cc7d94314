"""Where the service listens, and whether that is safe."""

import socket
import ssl
from dataclasses import dataclass

from skerry.models.core.errors import InputError
from skerry.service.protocol import TOKEN_VARIABLE, is_loopback

SHORTEST_EXPOSED_TOKEN = 16


@dataclass(frozen=True)
class Port:
    host: str
    number: int
    certificate: str | None = None
    key: str | None = None
    allow_http: bool = False

    def check(self, token: str | None) -> None:
        """Refuse what cannot work, or would expose the token. None is a generated one."""
        if not 0 <= self.number <= 65535:
            raise InputError(f"--port cannot be {self.number}. Make it 1 to 65535, or 0 for any.")
        if self.key and not self.certificate:
            raise InputError("--tls-key needs --tls-cert, the certificate that it belongs to.")
        if self.certificate:
            try:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate, self.key, password="")
            except OSError as error:
                raise InputError(
                    f"{self.certificate} and its key cannot be used: {error.strerror}. Give "
                    "--tls-cert and --tls-key as PEM files with no passphrase."
                ) from None
        if is_loopback(self.host):
            return
        if not (self.certificate or self.allow_http):
            raise InputError(
                f"--host {self.host} would carry the token and the data over the network in the "
                "clear. Add --tls-cert and --tls-key, or --allow-http if something else protects "
                "the connection."
            )
        if token and len(token) < SHORTEST_EXPOSED_TOKEN:
            raise InputError(
                f"{TOKEN_VARIABLE} is short enough to guess over a network. Give it "
                f"{SHORTEST_EXPOSED_TOKEN} or more random characters, or unset it to get one."
            )

    def listen(self) -> tuple[socket.socket, str]:
        """Return a listening socket, and its URL."""
        family, name = socket.AF_INET, "127.0.0.1" if self.host == "localhost" else self.host
        if ":" in name:
            family = socket.AF_INET6
        try:
            listener = socket.create_server((name, self.number), family=family, backlog=1024)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {self.host}, port {self.number}: {error.strerror}. "
                "Choose another --port or --host."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        host = f"[{self.host}]" if ":" in self.host else self.host
        scheme = "https" if self.certificate else "http"
        return listener, f"{scheme}://{host}:{listener.getsockname()[1]}"
