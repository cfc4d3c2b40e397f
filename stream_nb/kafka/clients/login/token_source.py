"""One token for all of a client's connections, renewed on a thread of its own.

The libraries ask for the token on their network threads, whenever they connect or a broker wants a
new login. They must not wait there, and may not ask for hours. So they only read the latest one.
"""

import logging
import time
import weakref
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass, field
from threading import Condition, Thread

from stream_nb.clock import Clock
from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.deadlines import in_background
from stream_nb.kafka.protocols import CALL_SECONDS, LoginFailure

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_PAUSE_SECONDS = 1.0  # the least time between two requests
_LONGEST_PAUSE_SECONDS = 5.0  # after failures
_FRESH_SECONDS = 30.0


@dataclass(frozen=True)
class BearerToken:
    value: str = field(repr=False)
    seconds: float  # how long it lasts from now


class TokenSource:
    """Times are by the wall clock, as the broker's are: it also runs while a machine sleeps."""

    def __init__(
        self, fetch: Callable[[], BearerToken], extensions: dict[str, str], clock: Clock = time
    ) -> None:
        """`fetch` raises a `StreamNBError` that holds no secret."""
        self._fetch, self._clock = fetch, clock
        self.extensions = extensions  # of SASL, sent with each token
        self.token = ""  # the latest, even if it has expired
        self.renews_at = self._renewed_at = self._expires_at = 0.0
        self._cause, self._pause = "", _PAUSE_SECONDS  # of the failures since the last token
        self._tried = Condition()
        self._thread = Thread(target=_keep_renewing, args=[weakref.ref(self)], daemon=True)

    def await_token(self) -> None:
        """Call before each new connection. Without a valid token, it waits for one more try."""
        with self._tried:
            if self._thread.ident is None:
                self._thread.start()
            if self._clock.time() >= self._expires_at:
                self._tried.wait(_LONGEST_PAUSE_SECONDS if self._cause else CALL_SECONDS + 1)
                if self._clock.time() >= self._expires_at:
                    raise LoginFailure(self._cause or "none came in time")
            elif not self._cause:  # we may be connecting anew because the token was revoked
                self.renews_at = min(self.renews_at, self._renewed_at + _FRESH_SECONDS)

    def failure(self) -> LoginFailure | None:
        """Why no login can succeed just now, if the token has expired and its renewal failed."""
        cause = self._cause
        return LoginFailure(cause) if cause and self._clock.time() >= self._expires_at else None

    def renew_if_due(self) -> None:
        if self._clock.time() < self.renews_at:
            return
        answer = in_background(self._fetch)
        answered = wait([answer], CALL_SECONDS).done
        with self._tried:
            if not answered:
                self._failed(f"no token came within {CALL_SECONDS:g} s")
            elif error := answer.exception():  # a library's own text may quote a secret
                self._failed(str(error) if isinstance(error, StreamNBError) else _kind(error))
            else:
                self._renewed(answer.result(), self._clock.time())
            self._tried.notify_all()

    def _renewed(self, token: BearerToken, now: float) -> None:
        """Half of its life is left for the issuer to be away in."""
        if self._cause and self.token:
            log.info("The token for Kafka is renewed")
        self.token, self._cause, self._pause = token.value, "", _PAUSE_SECONDS
        self._renewed_at, self._expires_at = now, now + token.seconds
        self.renews_at = now + max(_PAUSE_SECONDS, token.seconds / 2)

    def _failed(self, cause: str) -> None:
        if self.token and cause != self._cause:
            log.warning("Cannot renew the token for Kafka, so we keep trying: %s", cause)
        self._cause, self.renews_at = cause, self._clock.time() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)


def _kind(error: BaseException) -> str:
    return f"asking for a token failed with {type(error).__name__}"


def _keep_renewing(reference: weakref.ref[TokenSource]) -> None:
    """Until the client and its connections are gone."""
    while source := reference():
        source.renew_if_due()
        del source
        time.sleep(_TICK_SECONDS)
