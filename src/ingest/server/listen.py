"""Starts and stops a server."""

import re
import socket
from collections.abc import Callable

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ingest.api.errors import ConfigError, IngestError
from ingest.catalog import LocalCatalog
from ingest.pipeline.signals import handle_stop_signals
from ingest.server.access import Auth, Authenticator
from ingest.server.app import build_app
from ingest.server.local_programs import is_loopback
from ingest.server.settings import Settings

GRACE_SECONDS = 30
_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: *h2c\r\n", re.IGNORECASE)


class _Http(HttpToolsProtocol):
    """Hands a connection that opens with an offer of HTTP/2 to the slower parser, h11.

    Java's `HttpClient` makes that offer by default, and httptools then loses the request's body.
    """

    def data_received(self, data: bytes) -> None:
        if self.scope or not _OFFER_OF_HTTP2.search(data):
            super().data_received(data)
            return
        self.connections.discard(self)
        successor = _DecliningHttp(self.config, self.server_state, self.app_state, self.loop)
        self.transport.set_protocol(successor)
        successor.connection_made(self.transport)
        successor.data_received(data)


class _DecliningHttp(H11Protocol):
    def _unsupported_upgrade_warning(self) -> None:
        """Log nothing, as the client simply goes on with HTTP/1.1."""


class Server(uvicorn.Server):
    """Listens on a port and serves a catalog. Anonymous admins are allowed only on loopback."""

    def __init__(
        self,
        catalog: LocalCatalog,
        settings: Settings,
        host: str,
        port: int,
        workers: int,
        *,
        auth: Auth = "auto",
        access_log: bool = False,
    ) -> None:
        self.authenticator = Authenticator(catalog, settings, auth)
        if self.authenticator.admits_anonymous() and not is_loopback(host):
            raise ConfigError(
                f"To listen on {host}, the server needs tokens. Create one first: "
                "ingest token create NAME --role admin"
            )
        if settings.approval.labels and self.authenticator.admits_anonymous():
            raise ConfigError(
                "`approval` needs tokens or `oidc`, as without them everybody is an admin. "
                "Create one first: ingest token create NAME --role admin"
            )
        app = build_app(catalog, settings, workers, self.authenticator)
        self._socket = _bound(host, port)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self.on_ready: Callable[[], None] = lambda: None
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="on",
                http=_Http,
                ws="none",
                # Who is calling is decided by the connection itself.
                proxy_headers=False,
                log_config=None,
                access_log=access_log,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=GRACE_SECONDS,
            )
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start as uvicorn does, and then call `on_ready`."""
        await super().startup(sockets)
        if self.started:
            self.on_ready()

    def run_until_stopped(self) -> None:
        """Serve until `should_exit` is set."""
        with self._socket:
            self.run([self._socket])
        if not self.started:
            raise IngestError("The server could not start its workers.")

    def stop_on_signals(self) -> None:
        """Stop gracefully on each ending signal, also the one that uvicorn raises again at last."""
        handle_stop_signals(lambda *_: setattr(self, "should_exit", True))


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = str(error.strerror or error).partition(" (")[0]
        raise IngestError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another --host or --port."
        ) from None
    # Connections inherit it. Without it, each reply's body would wait 40 ms for an acknowledgement.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound
