"""Reading the next batches while the kernel runs, or while a commit is under way."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import wait

from stream_nb.kafka.clients.deadlines import in_background

_BATCHES = 2


class ReadAhead[T]:
    """All reading stays on the caller's thread, so a reader need not be thread-safe."""

    def __init__(self, read: Callable[[], T | None], has_more: Callable[[], bool]) -> None:
        """`read` gives None if nothing is at hand. `has_more` says whether to try."""
        self._read, self._has_more = read, has_more
        self._batches: deque[T] = deque()
        self._failure: Exception | None = None

    def during[R](self, call: Callable[[], R]) -> R:
        """`call` gets a thread of its own, and should have little need of the GIL."""
        if self._failure or len(self._batches) >= _BATCHES or not self._has_more():
            return call()
        result = in_background(call)
        try:
            if (batch := self._read()) is not None:
                self._batches.append(batch)
        except Exception as failure:
            self._failure = failure
        finally:
            wait([result])
        return result.result()

    def take(self) -> T | None:
        """The oldest batch that has been read. A failure to read is raised in its turn."""
        if self._batches:
            return self._batches.popleft()
        if failure := self._failure:
            self._failure = None
            raise failure
        return None
