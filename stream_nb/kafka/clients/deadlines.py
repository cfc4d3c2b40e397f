"""Time limits that we enforce ourselves, since both clients have calls that ignore their own.

kafka-python's commits and admin calls take no limit. librdkafka's `send_offsets_to_transaction`
takes one, and waits past it for a group coordinator that has died (its issues 5456 and 5511).
"""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from threading import Thread
from typing import Any, TypeVar, cast

from stream_nb.kafka.port import CALL_SECONDS, STABLE_SECONDS, KafkaFailure

T = TypeVar("T")

_CLOSE_SECONDS = 2.0
_SLACK_SECONDS = 2.0  # so that a client's own error, which names a cause, comes first


def in_background(call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread does not hold up the exit."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    Thread(target=work, daemon=True).start()
    return result


def with_deadlines(connect: Callable[[], T], close_at_once: bool = False) -> T:
    """Make a connection whose every call runs on a thread that can be left behind.

    `close_at_once` says that it is safe to close while such a call still runs.
    """
    return cast(T, _Guarded(connect, close_at_once))


class _Guarded:
    def __init__(self, connect: Callable[[], Any], close_at_once: bool) -> None:
        self._close_at_once, self._overdue = close_at_once, list[Future[Any]]()
        connecting = in_background(connect)
        try:
            self._connection = self._await(connecting, STABLE_SECONDS)
        except KafkaFailure:
            connecting.add_done_callback(lambda late: late.exception() or late.result().close())
            raise

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._connection, name)
        if not callable(member):
            return member
        seconds = STABLE_SECONDS if name == "committed" else CALL_SECONDS
        return lambda *a, **k: self._await(in_background(partial(member, *a, **k)), seconds)

    def close(self) -> None:
        def close() -> None:
            wait([] if self._close_at_once else self._overdue)
            self._connection.close()

        wait([in_background(close)], _CLOSE_SECONDS)

    def _await(self, result: Future[T], seconds: float) -> T:
        if not wait([result], seconds + _SLACK_SECONDS).done:
            self._overdue.append(result)
            raise KafkaFailure(f"the broker did not answer within {seconds:g} s")
        return result.result()
