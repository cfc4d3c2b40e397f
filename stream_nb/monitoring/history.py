"""The past, in bounded memory, for the page's charts."""

from typing import NamedTuple

from stream_nb.monitoring.quality import RECENT, STEP

_POINTS = 600
HISTORY_SECONDS = 900  # of traffic, with at most one point a second


class TrafficPoint(NamedTuple):
    time: float  # epoch seconds
    events: int
    accuracy: float | None  # of recent labels


class Curve:
    """Accuracy over the whole stream. When it is full, every other point goes."""

    def __init__(self) -> None:
        self.stride = STEP  # labels between points
        self._events: list[int] = []
        self._correct = [0]

    @property
    def due(self) -> int:
        """How many labels the next point covers, from the start."""
        return len(self._correct) * self.stride

    def add(self, event: int, correct: int) -> None:
        self._events.append(event)
        self._correct.append(correct)
        if len(self._events) == _POINTS:
            self._events, self._correct = self._events[1::2], self._correct[::2]
            self.stride *= 2

    def points(self) -> list[tuple[int, float]]:
        """Event numbers, each with the accuracy of about the last `RECENT` labels."""
        reach = max(RECENT // self.stride, 1)
        return [
            (event, (self._correct[at] - self._correct[since]) / ((at - since) * self.stride))
            for at, event in enumerate(self._events, 1)
            for since in [max(at - reach, 0)]
        ]
