"""The read-only HTTP endpoints: metrics, probes and the status page."""

import ipaddress
import logging
import re
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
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
        if path == "/healthz" or (path == "/readyz" and self._status().ready):
            return Reply(b"ok\n")
        if path == "/readyz":
            return Reply(b"not ready\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        if self._on_loopback and not self._is_own(host):
            return Reply(b"use localhost or an IP address\n", status=HTTPStatus.FORBIDDEN)
        if path == "/metrics":
            return Reply(generate_latest(self._registry), CONTENT_TYPE_PLAIN_0_0_4)
        if path not in ("/", "/state.json", "/plotly.min.js"):
            return Reply(b"not found\n", status=HTTPStatus.NOT_FOUND)
        if not self._page_on:
            return Reply(b"the page is off; see http.status_page\n", status=HTTPStatus.NOT_FOUND)
        return self._page(path)

    def _page(self, path: str) -> Reply:
        if path == "/state.json":
            return Reply(self._state.json(), "application/json")
        if path == "/plotly.min.js":
            return Reply(plotly().encode(), "text/javascript; charset=utf-8")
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
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, answer: Callable[[str, str], Reply]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.answer = answer
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("An HTTP request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 10  # a silent client cannot keep a thread

    def do_GET(self) -> None:
        reply = self.server.answer(self.path.partition("?")[0], self.headers.get("Host", ""))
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
