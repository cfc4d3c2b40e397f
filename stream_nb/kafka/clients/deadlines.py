"""Time limits that we enforce ourselves, since both clients have calls that ignore their own.

kafka-python's commits and admin calls take no limit. librdkafka's `send_offsets_to_transaction`
takes one, and waits past it for a group coordinator that has died (its issues 5456 and 5511).
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from threading import Thread
from typing import Any

from stream_nb.errors import StreamNBError
from stream_nb.kafka.protocols import FAILOVER_SECONDS, STABLE_SECONDS, KafkaFailure

_CLOSE_SECONDS = 2.0
_OFFSETS_SECONDS = 3.0  # a call that never outlasts a failover is not worth waiting one out for
_SLACK_SECONDS = 2.0  # so that a client's own error, which names a cause, comes first


def in_background[T](call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread does not hold up the exit."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    Thread(target=work, daemon=True).start()
    return result


class Guarded:
    """Wraps a client and its connections. A call that waits for a broker runs on a thread that
    can be left behind. The client's `translate` turns its library's errors into ours.
    """

    def __init__(self, client: Any, connection: Any = None) -> None:
        self._client, self._target = client, client if connection is None else connection
        self._overdue: list[Future[Any]] = []

    def __getattr__(self, name: str) -> Any:
        return partial(self._call, name)

    def close(self) -> None:
        def close() -> None:
            wait([] if self._client.closes_while_in_use else self._overdue)
            self._target.close()

        wait([in_background(close)], _CLOSE_SECONDS)

    def _call(self, name: str, *args: Any, **options: Any) -> Any:
        call = partial(getattr(self._target, name), *args, **options)
        try:
            # These only touch the client's own queues. A thread for each would slow us by 15%.
            if name in ("begin", "positions", "send"):
                return call()
            if name == "poll" and ((at_hand := self._target.poll(0)) or args == (0,)):
                return at_hand
            return self._await(in_background(call), name)
        except Exception as error:
            raise (
                error if isinstance(error, StreamNBError) else self._client.translate(error)
            ) from None

    def _await(self, result: Future[Any], name: str) -> Any:
        connecting = self._target is self._client
        seconds = STABLE_SECONDS if connecting or name == "committed" else FAILOVER_SECONDS
        if name == "send_offsets" and self._client.hangs_on_offsets:
            seconds = _OFFSETS_SECONDS
        deadline, failure = time.monotonic() + seconds + _SLACK_SECONDS, None
        while not failure and (left := deadline - time.monotonic()) > 0:
            if wait([result], min(left, _SLACK_SECONDS)).done:
                return Guarded(self._client, result.result()) if connecting else result.result()
            # Without a token the library would go on retrying, and tell nobody why.
            failure = self._client.tokens and self._client.tokens.failure()
        if connecting:
            result.add_done_callback(lambda late: late.exception() or late.result().close())
        else:
            self._overdue.append(result)
        raise failure or KafkaFailure(f"the broker did not answer within {seconds:g} s")
