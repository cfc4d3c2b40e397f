"""uvicorn on a thread of its own, with limits on connections."""

import asyncio
import ipaddress
import logging
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from stream_nb.config import Config
from stream_nb.errors import StreamNBError
from stream_nb.model.model import Model
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.status import Status
from stream_nb.web.routes import Routes

MAX_CONNECTIONS = 256
MAX_HEADER_BYTES = 64 << 10
_SEND_BUFFER_BYTES = 64 << 10  # the kernel's memory counts toward a container's limit
_IDLE_SECONDS = 75  # longer than load balancers keep a connection


class Server:
    """Binds `config.http` at once, and serves until closed."""

    def __init__(
        self,
        config: Config,
        monitor: Monitor,
        status: Callable[[], Status],
        model: Callable[[], Model | None] = lambda: None,
    ) -> None:
        host, port = config.http.host, config.http.port
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise StreamNBError(
                f"cannot listen on {host}:{port}: {error.strerror}; change http.port or http.host"
            ) from None
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{port}"
        settings = uvicorn.Config(
            Routes(config, monitor, status, model, bound.is_loopback),
            http=_LimitedProtocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level=logging.ERROR,  # a client's faults are too many to log
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
        )
        self._server = uvicorn.Server(settings)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="http", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(2)


class _LimitedProtocol(HttpToolsProtocol):
    """uvicorn's own limit would answer probes with 503. This drops the quietest connection."""

    heard, header_bytes = 0.0, 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.heard = time.monotonic()
        if len(self.connections) >= MAX_CONNECTIONS:
            others: Any = self.connections
            self.connections.remove(quietest := min(others, key=lambda other: other.heard))
            quietest.transport.abort()
        super().connection_made(transport)

    def data_received(self, data: bytes | memoryview) -> None:
        self.heard = time.monotonic()
        if self.header_bytes >= 0:
            self.header_bytes += len(data)
        super().data_received(data)
        if self.header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are too large.")

    def on_message_begin(self) -> None:
        self.header_bytes = max(self.header_bytes, 0)
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self.header_bytes = -1
        super().on_headers_complete()

    def shutdown(self) -> None:
        """A slow client does not hold up the exit."""
        self.loop.call_later(0.05, self.transport.abort)
