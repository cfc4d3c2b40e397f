"""The endpoints, as an ASGI application: probes, metrics, the status page and scoring."""

import asyncio
import hmac
import ipaddress
import re
from collections.abc import Callable
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stream_nb.config import Config
from stream_nb.model.model import Model
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.status import Status
from stream_nb.web.metrics import registry
from stream_nb.web.openapi import description
from stream_nb.web.page import LiveState, live_page, plotly
from stream_nb.web.replies import JSON, Refusal, Reply
from stream_nb.web.scoring import MAX_BODY_BYTES, Scorer

_PAGE_PATHS = ("/", "/state.json", "/plotly.min.js")
_PATHS = ("/healthz", "/readyz", "/metrics", "/openapi.json", *_PAGE_PATHS)

Headers = dict[bytes, bytes]


class Routes:
    def __init__(
        self,
        config: Config,
        monitor: Monitor,
        status: Callable[[], Status],
        model: Callable[[], Model | None],
        on_loopback: bool,
    ) -> None:
        self._config, self._status, self._on_loopback = config, status, on_loopback
        self._scorer = Scorer(config, model)
        self._registry = registry(config, monitor, status, self._scorer.answers)
        self._state = LiveState(config, monitor, status)
        wanted, token = config.http.status_page, config.http.token
        self._page_on = on_loopback if wanted is None else wanted
        self._token = token and token.get_secret_value().strip().encode()

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        path, headers = scope["path"], dict(scope["headers"])
        try:
            if path == "/score":
                reply = await self._score(scope["method"], headers, receive)
            else:
                reply = await self._read(scope["method"], path, headers)
        except Refusal as refusal:
            reply = refusal.reply
        if path == "/score":
            self._scorer.answers[reply.status] += 1
        await reply.send(send)

    async def _read(self, method: str, path: str, headers: Headers) -> Reply:
        if path not in _PATHS:
            raise Refusal(HTTPStatus.NOT_FOUND, "there is no such path")
        if method not in ("GET", "HEAD"):
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "use GET", (b"allow", b"GET, HEAD"))
        if path == "/healthz" and not self._status().healthy:
            return Reply(b"stuck\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        if path == "/healthz" or (path == "/readyz" and self._status().ready):
            return Reply(b"ok\n")
        if path == "/readyz":
            return Reply(b"not ready\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        self._check_host(headers)
        if path == "/metrics":  # on another thread, so that no score waits for it
            body = await asyncio.to_thread(generate_latest, self._registry)
            return Reply(body, CONTENT_TYPE_PLAIN_0_0_4)
        if path == "/openapi.json":
            return Reply(description(self._config), JSON)
        if not self._page_on:
            raise Refusal(HTTPStatus.NOT_FOUND, "the page is off; see http.status_page")
        if path == "/state.json":
            return Reply(await asyncio.to_thread(self._state.json), JSON)
        if path == "/plotly.min.js":
            return Reply(plotly(), "text/javascript; charset=utf-8")
        page, policy = live_page()
        return Reply(page.encode(), "text/html; charset=utf-8", policy=policy)

    async def _score(self, method: str, headers: Headers, receive: Any) -> Reply:
        """A browser asks first before it sends JSON to another site, and we never agree."""
        if method != "POST":
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "use POST", (b"allow", b"POST"))
        self._check_host(headers)
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != headers.get(b"host"):
            raise Refusal(HTTPStatus.FORBIDDEN, "a page of another site may not call this")
        self._check_token(headers)
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != JSON.encode():
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"send Content-Type: {JSON}")
        return Reply(await self._scorer.score(await _body(headers, receive)), JSON)

    def _check_host(self, headers: Headers) -> None:
        if self._on_loopback and not _is_own(headers.get(b"host", b""), self._config.http.host):
            raise Refusal(HTTPStatus.FORBIDDEN, "use localhost or an IP address")

    def _check_token(self, headers: Headers) -> None:
        if not self._token and not self._on_loopback:
            raise Refusal(HTTPStatus.FORBIDDEN, "away from loopback, scoring needs http.token")
        if not self._token:
            return
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if not (scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self._token)):
            advice = "send http.token as Authorization: Bearer TOKEN"
            raise Refusal(HTTPStatus.UNAUTHORIZED, advice, (b"www-authenticate", b"Bearer"))


async def _body(headers: Headers, receive: Any) -> bytes:
    size, parts, has_more = 0, list[bytes](), True
    while max(size, int(headers.get(b"content-length", 0))) <= MAX_BODY_BYTES:
        if not has_more:
            return b"".join(parts)
        message = await receive()
        parts.append(message.get("body", b""))
        size, has_more = size + len(parts[-1]), message.get("more_body", False)
    raise Refusal(HTTPStatus.CONTENT_TOO_LARGE, f"the body is over {MAX_BODY_BYTES:,} bytes")


@lru_cache(16)
def _is_own(host: bytes, own: str) -> bool:
    """A web site that points its own name at loopback (DNS rebinding) sends that name."""
    name = re.sub(r":\d*$", "", host.decode("latin-1")).strip("[]").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in ("", "localhost", own.lower())
    return True
