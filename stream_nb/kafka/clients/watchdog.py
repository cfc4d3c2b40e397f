"""A time limit for client calls that have none of their own."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from stream_nb.kafka.port import KafkaFailure

T = TypeVar("T")

_CLOSE_SECONDS = 2.0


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


def within(seconds: float, call: Callable[[], T]) -> T:
    """A call that overruns is left behind."""
    result = in_background(call)
    if not wait([result], seconds).done:
        raise KafkaFailure(f"the broker did not answer within {seconds:g} s")
    return result.result()


def close_quietly(close: Callable[[], object]) -> None:
    with contextlib.suppress(Exception):
        within(_CLOSE_SECONDS, close)
