"""What the endpoints answer, and how that is sent."""

from functools import cache
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec

JSON = "application/json"
_CHUNK_BYTES = 32 << 10  # so that a slow reader holds little more than that


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    policy: str = ""
    headers: tuple[tuple[bytes, bytes], ...] = ()

    async def send(self, send: Any) -> None:
        body, start = self.body, 0
        headers = [
            (b"content-length", b"%d" % len(body)),
            *_usual(self.content_type, self.policy),
            *self.headers,
        ]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        while len(body) - start > _CHUNK_BYTES:
            part, start = body[start : start + _CHUNK_BYTES], start + _CHUNK_BYTES
            await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body", "body": body[start:]})


@cache
def _usual(content_type: str, policy: str) -> list[tuple[bytes, bytes]]:
    """Only a page needs a policy: what may not be sniffed as one runs nothing."""
    headers = {"content-type": content_type, "x-content-type-options": "nosniff"}
    headers["cache-control"] = "no-store"
    if policy:
        headers["content-security-policy"] = f"{policy}; frame-ancestors 'none'"
    return [(name.encode(), value.encode()) for name, value in headers.items()]


class Refusal(Exception):
    """Ends a request with an error in JSON. `more` is added to that object."""

    def __init__(
        self, status: HTTPStatus, message: str, *headers: tuple[bytes, bytes], **more: Any
    ) -> None:
        body = msgspec.json.encode({"error": message, **more})
        self.reply = Reply(body, JSON, status, headers=headers)
