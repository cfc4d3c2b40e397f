"""What the endpoints answer, and how that is sent."""

from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec

JSON = "application/json"
_CHUNK_BYTES = 32 << 10  # so that a slow reader holds little more than that


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    policy: str = "default-src 'none'"
    headers: tuple[tuple[bytes, bytes], ...] = ()

    async def send(self, send: Any) -> None:
        headers = [
            (b"content-type", self.content_type.encode()),
            (b"content-length", b"%d" % len(self.body)),
            (b"content-security-policy", f"{self.policy}; frame-ancestors 'none'".encode()),
            (b"x-content-type-options", b"nosniff"),
            (b"cache-control", b"no-store"),
            *self.headers,
        ]
        await send({"type": "http.response.start", "status": self.status.value, "headers": headers})
        for start in range(0, len(self.body), _CHUNK_BYTES):
            end = start + _CHUNK_BYTES
            part = {"body": self.body[start:end], "more_body": end < len(self.body)}
            await send({"type": "http.response.body", **part})


class Refusal(Exception):
    """Ends a request with an error in JSON. `more` is added to that object."""

    def __init__(
        self, status: HTTPStatus, message: str, *headers: tuple[bytes, bytes], **more: Any
    ) -> None:
        body = msgspec.json.encode({"error": message, **more})
        self.reply = Reply(body, JSON, status, headers=headers)
