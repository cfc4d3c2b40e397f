"""Labels held back for a fixed number of events, to see what a delay costs."""

from collections import deque
from typing import NamedTuple

import numpy as np

from stream_nb.engine.lessons import Lessons, Served
from stream_nb.events.batch import Events
from stream_nb.model.rows import MISSING, Examples, Ints

_RELEASED_AT_ONCE = 8_192


class _Held(NamedTuple):
    due: Ints  # the number of the event after which each one is learned
    examples: Examples
    served: Served

    def take(self, index: Ints) -> "_Held":
        return _Held(self.due[index], self.examples.take(index), self.served.take(index))


class Delay:
    """The label of event i is learned just after event i + `events` is scored."""

    def __init__(self, events: int) -> None:
        self._delay = events
        self._seen = 0
        self._held: deque[_Held] = deque()

    def __bool__(self) -> bool:
        return bool(self._held)

    def plan(self, events: Events) -> Lessons:
        """The labels whose delay ends during `events`."""
        held = self._release(self._seen + len(events))
        own = np.flatnonzero(events.examples.labels[: max(len(events) - self._delay, 0)] != MISSING)
        due = np.concatenate([*(part.due - self._seen for part in held), own + self._delay])
        return _lessons(events, held, own, events.positions[due])

    def keep(self, events: Events, served: Served) -> None:
        """Hold the labels that `plan` left."""
        index = np.flatnonzero(events.examples.labels != MISSING)
        index = index[index + self._delay >= len(events)]
        if len(index):
            due = np.arange(len(events)) + self._seen + self._delay
            self._held.append(_Held(due, events.examples, served).take(index))
        self._seen += len(events)

    def flush(self, no_events: Events) -> Lessons:
        """The next of the labels that are still held when the events end."""
        held = self._release(int(self._held[0].due[0]) + _RELEASED_AT_ONCE)
        count = sum(len(part.due) for part in held)
        return _lessons(no_events, held, np.arange(0), np.full(count, -1))

    def _release(self, end: int) -> list[_Held]:
        released = []
        while self._held and self._held[0].due[0] < end:
            part = self._held.popleft()
            ready = part.due < end
            released.append(part.take(np.flatnonzero(ready)))
            if not ready.all():
                self._held.appendleft(part.take(np.flatnonzero(~ready)))
        return released


def _lessons(events: Events, held: list[_Held], own: Ints, after: Ints) -> Lessons:
    examples = Examples.concat([*(part.examples for part in held), events.examples.take(own)])
    sources = np.concatenate([len(events) + np.arange(len(after) - len(own)), own])
    earlier = [(part.examples.rows, part.served) for part in held]
    return Lessons(after, sources, examples.labels, examples.names, earlier)
