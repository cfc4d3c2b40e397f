"""The read-only HTTP endpoints: metrics, probes and the status page."""

import ipaddress
import logging
import socket
import socketserver
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stream_nb.config import Config
from stream_nb.engine.monitor.monitor import Monitor
from stream_nb.engine.status import Status
from stream_nb.errors import StreamNBError
from stream_nb.web.metrics import registry

log = logging.getLogger(__name__)


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


class Server:
    """Binds `config.http` at once, and serves on daemon threads until closed."""

    def __init__(self, config: Config, monitor: Monitor, status: Status) -> None:
        self._status = status
        self._registry = registry(config, monitor, status)
        host, port = config.http.host, config.http.port
        try:
            self._listener = _Listener(host, port, self._answer)
        except OSError as error:
            raise StreamNBError(
                f"cannot listen on {host}:{port}: {error.strerror}; change http.port or http.host"
            ) from None
        address, port = self._listener.server_address[:2]
        bound = ipaddress.ip_address(address)
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{port}"
        threading.Thread(
            target=self._listener.serve_forever, args=(0.1,), name="http", daemon=True
        ).start()

    def close(self) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def _answer(self, path: str, host: str) -> Reply:
        if path == "/metrics":
            return Reply(generate_latest(self._registry), CONTENT_TYPE_PLAIN_0_0_4)
        if path == "/healthz" or (path == "/readyz" and self._status.ready):
            return Reply(b"ok\n")
        if path == "/readyz":
            return Reply(b"not ready\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        return Reply(b"not found\n", status=HTTPStatus.NOT_FOUND)


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, answer: Callable[[str, str], Reply]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.answer = answer
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("An HTTP request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 10  # a silent client cannot keep a thread

    def do_GET(self) -> None:
        reply = self.server.answer(self.path.partition("?")[0], self.headers.get("Host", ""))
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes are too many to log."""
