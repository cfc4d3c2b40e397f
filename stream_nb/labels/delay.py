"""Labels that come with their events. They are learned at once, or some events late."""

from collections import deque
from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import COMPLETE_UNTIL, Batch
from stream_nb.columns.events import Events, picked
from stream_nb.columns.ids import hash_ids, hash_keys
from stream_nb.columns.rows import MISSING, Examples, Ints, Subjects, concat_coded, spread
from stream_nb.labels.due import DueExamples
from stream_nb.model.scores import Predictions

_RELEASED_AT_ONCE = 8_192


class _Held(NamedTuple):
    due: Ints  # the number of the event after which each one is learned
    examples: Examples
    predictions: Predictions

    def take(self, index: Ints) -> _Held:
        return _Held(self.due[index], self.examples.take(index), self.predictions.take(index))


class Delay:
    """The label of event i is learned just after event i + `events` is scored."""

    def __init__(self, events: int, keyed: bool) -> None:
        """`keyed` says that the record's key is the id."""
        self._keyed = keyed
        self._delay, self._seen, self._finished = events, 0, False
        self._held: deque[_Held] = deque()
        self.classes: list[str] = []

    @property
    def busy(self) -> bool:
        return self._finished and bool(self._held)

    def screen(self, batch: Batch) -> Batch:
        if batch.statements:
            detail = f"{COMPLETE_UNTIL} has a meaning only with labels.wait"
            batch = batch.reject_statements(batch.statements, "no_features", detail)
        detail = "the event has a label but no features; set labels.wait to join such labels by id"
        return batch.reject(~batch.events.has_features, "label_without_features", detail)

    def due(self, batch: Batch) -> DueExamples:
        events, examples = batch.events, batch.events.examples
        labelled = np.flatnonzero(examples.labels != MISSING)
        own = labelled[labelled + self._delay < len(events)]
        examples.subjects = spread(self._subjects(batch, labelled), labelled, len(events))
        end = self._held[0].due[0] + _RELEASED_AT_ONCE if self.busy else self._seen + len(events)
        held = self._release(end)
        due = np.concatenate([*(part.due - self._seen for part in held), own + self._delay])
        after = np.full(len(due), -1) if self._finished else events.positions[due]
        sources = np.concatenate([len(events) + np.arange(len(due) - len(own)), own])
        subjects = [*(part.examples.subjects_or_zeros() for part in held), examples.subjects[own]]
        coded = [(part.examples.labels, part.examples.names) for part in held]
        labels, names = concat_coded([*coded, (examples.labels[own], examples.names)])
        earlier = [(part.examples.rows, part.predictions) for part in held]
        weights = None
        if examples.weights is not None or any(p.examples.weights is not None for p in held):
            given = [part.examples.weights_or_ones() for part in held]
            weights = np.concatenate([*given, examples.weights_or_ones()[own]])
        columns = after, sources, np.concatenate(subjects), labels
        return DueExamples(len(batch), *columns, names, earlier, weights)

    def keep(self, events: Events, predictions: Predictions) -> None:
        index = np.flatnonzero(events.examples.labels != MISSING)
        index = index[index + self._delay >= len(events)]
        if len(index):
            due = np.arange(len(events)) + self._seen + self._delay
            self._held.append(_Held(due, events.examples, predictions).take(index))
        self._seen += len(events)

    def finish(self) -> None:
        self._finished = True

    def close(self) -> None:
        self._held.clear()

    def _subjects(self, batch: Batch, index: Ints) -> Subjects:
        ids = batch.events.ids
        ids = ids if len(index) == len(ids) else picked(ids, index)
        if not self._keyed:
            return hash_ids(ids).astype(np.uint32)
        if not batch.keys:
            return np.zeros(len(ids), np.uint32)
        return np.where(batch.keyless()[index], 0, hash_keys(ids)).astype(np.uint32)

    def _release(self, end: int) -> list[_Held]:
        released = []
        while self._held and self._held[0].due[0] < end:
            part = self._held.popleft()
            ready = part.due < end
            released.append(part.take(np.flatnonzero(ready)))
            if not ready.all():
                self._held.appendleft(part.take(np.flatnonzero(~ready)))
        return released
