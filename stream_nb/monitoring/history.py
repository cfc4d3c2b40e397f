"""The past, in bounded memory, for the page's charts."""

import time
from typing import NamedTuple

from stream_nb.monitoring.quality import STEP
from stream_nb.monitoring.recent import RECENT

_POINTS = 600
HISTORY_SECONDS = 900


class TrafficPoint(NamedTuple):
    time: int  # epoch seconds
    events: int  # in that second
    accuracy: float | None  # of recent labels


class Seconds:
    """Traffic, second by second. A second in which nothing came counts as 0."""

    def __init__(self) -> None:
        self.began = time.time()
        self._points: dict[int, TrafficPoint] = {}

    def add(self, events: int, accuracy: float | None) -> None:
        now = int(time.time())
        events += self._points[now].events if now in self._points else 0
        self._points[now] = TrafficPoint(now, events, accuracy)
        if len(self._points) > HISTORY_SECONDS + 1:
            del self._points[next(iter(self._points))]

    def rate(self) -> float:
        """Events a second, over the last five."""
        now = time.time()
        first = max(int(now) - 5, self.began)
        events = sum(
            self._points[at].events for at in range(int(first), int(now) + 1) if at in self._points
        )
        return events / max(now - first, 1)

    def points(self) -> list[TrafficPoint]:
        """Of the seconds that are over."""
        now, found = int(time.time()), []
        first = max(int(self.began), now - HISTORY_SECONDS)
        earlier = [point.accuracy for at, point in self._points.items() if at < first]
        accuracy = earlier[-1] if earlier else None
        for at in range(first, now):
            found.append(self._points.get(at) or TrafficPoint(at, 0, accuracy))
            accuracy = found[-1].accuracy
        return found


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
