"""A time limit for client calls that have none of their own."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from stream_nb.kafka.port import KafkaFailure

T = TypeVar("T")

_CLOSE_SECONDS = 2.0


def within(seconds: float, call: Callable[[], T]) -> T:
    """A call that overruns is left behind, on a thread that does not hold up the exit."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    Thread(target=work, daemon=True).start()
    if not wait([result], seconds).done:
        raise KafkaFailure(f"the broker did not answer within {seconds:g} s")
    return result.result()


def close_quietly(close: Callable[[], object]) -> None:
    with contextlib.suppress(Exception):
        within(_CLOSE_SECONDS, close)
