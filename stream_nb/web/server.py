"""The read-only HTTP endpoints: metrics, probes and the status page."""

import ipaddress
import logging
import re
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stream_nb.config import Config
from stream_nb.errors import StreamNBError
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.status import Status
from stream_nb.web.metrics import registry
from stream_nb.web.page import LiveState, live_page, plotly

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
_SEND_BUFFER_BYTES = 128 << 10  # the kernel's memory counts toward a container's limit
_PAGE_PATHS = ("/", "/state.json", "/plotly.min.js")


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    policy: str = "default-src 'none'"


class Server:
    """Binds `config.http` at once, and serves on daemon threads until closed."""

    def __init__(self, config: Config, monitor: Monitor, status: Callable[[], Status]) -> None:
        self._status = status
        self._registry = registry(config, monitor, status)
        self._state = LiveState(config, monitor, status)
        self._loading = threading.Lock()  # or each of the first readers would load its own script
        host, port = config.http.host, config.http.port
        try:
            self._listener = _Listener(host, port, self._answer)
        except OSError as error:
            raise StreamNBError(
                f"cannot listen on {host}:{port}: {error.strerror}; change http.port or http.host"
            ) from None
        address, port = self._listener.server_address[:2]
        bound = ipaddress.ip_address(str(address))
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{port}"
        self._host, self._on_loopback = host.lower(), bound.is_loopback
        wanted = config.http.status_page
        self._page_on = bound.is_loopback if wanted is None else wanted
        threading.Thread(
            target=self._listener.serve_forever, args=(0.1,), name="http", daemon=True
        ).start()

    def close(self) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def _answer(self, path: str, host: str) -> Reply:
        if path == "/healthz" and not self._status().healthy:
            return Reply(b"stuck\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        if path == "/healthz" or (path == "/readyz" and self._status().ready):
            return Reply(b"ok\n")
        if path == "/readyz":
            return Reply(b"not ready\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        if self._on_loopback and not self._is_own(host):
            return Reply(b"use localhost or an IP address\n", status=HTTPStatus.FORBIDDEN)
        if path == "/metrics":
            return Reply(generate_latest(self._registry), CONTENT_TYPE_PLAIN_0_0_4)
        if path not in _PAGE_PATHS:
            return Reply(b"not found\n", status=HTTPStatus.NOT_FOUND)
        if not self._page_on:
            return Reply(b"the page is off; see http.status_page\n", status=HTTPStatus.NOT_FOUND)
        return self._page(path)

    def _page(self, path: str) -> Reply:
        if path == "/state.json":
            return Reply(self._state.json(), "application/json")
        if path == "/plotly.min.js":
            with self._loading:
                return Reply(plotly(), "text/javascript; charset=utf-8")
        page, policy = live_page()
        return Reply(page.encode(), "text/html; charset=utf-8", policy=policy)

    def _is_own(self, host: str) -> bool:
        """A web site that points its own name at loopback (DNS rebinding) sends that name."""
        name = re.sub(r":\d*$", "", host).strip("[]").lower()
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in ("", "localhost", self._host)
        return True


class _Listener(socketserver.ThreadingTCPServer):
    """When full, it drops its oldest connection, a viewer's if it has one. So probes get in."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, host: str, port: int, answer: Callable[[str, str], Reply]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.answer = answer
        self.is_viewer: dict[socket.socket, bool] = {}  # each open connection, oldest first
        self._closed = threading.Condition()
        super().__init__((host, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._closed:
            if len(self.is_viewer) >= MAX_CONNECTIONS:
                with suppress(OSError):
                    max(self.is_viewer, key=self.is_viewer.__getitem__).shutdown(socket.SHUT_RDWR)
                self._closed.wait()
            self.is_viewer[request] = False
        request.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        with self._closed:
            self.is_viewer.pop(request, None)
            request.close()
            self._closed.notify()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("An HTTP request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 10  # a silent client cannot keep a thread

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        self.server.is_viewer[self.request] = path in _PAGE_PATHS
        reply = self.server.answer(path, self.headers.get("Host", ""))
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.send_header("Content-Security-Policy", f"{reply.policy}; frame-ancestors 'none'")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes are too many to log."""
