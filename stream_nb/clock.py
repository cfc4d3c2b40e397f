"""The time, handed to whatever waits or measures it, so that a test can set it."""

from typing import Protocol


class Clock(Protocol):
    """The standard `time` module is the real one."""

    def time(self) -> float: ...

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...
