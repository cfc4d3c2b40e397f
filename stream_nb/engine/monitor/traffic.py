"""Counts of what came in and what went out. None of them needs a label."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from stream_nb.engine.monitor.figures import ratio
from stream_nb.engine.monitor.slots import Slots
from stream_nb.engine.outcome import Outcome
from stream_nb.jit import compiled
from stream_nb.model.rows import MISSING, Codes, Floats, Ints
from stream_nb.model.scores import Scores


@dataclass(frozen=True, slots=True)
class Counts:
    events: int  # records of any sort
    predictions: int  # those made while warming up included
    predicted: dict[str, int]  # by class
    expected_correct: float  # the sum of the predicted classes' probabilities
    learned: dict[str, int]  # by class
    rejected: Counter[str]  # by reason
    tombstones: int
    label_outcomes: Counter[str]

    @property
    def warming_up(self) -> int:
        return self.predictions - sum(self.predicted.values())

    @property
    def expected_accuracy(self) -> float | None:
        return ratio(self.expected_correct, sum(self.predicted.values()))


class Traffic:
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self.events = self.predictions = self.learned = self.rejected = self._tombstones = 0
        self._predicted = np.zeros(slots.capacity, np.int64)
        self._expected_correct = 0.0
        self._learned = [0] * slots.capacity
        self._rejected: Counter[str] = Counter()
        self._label_outcomes: Counter[str] = Counter()

    def add(self, outcome: Outcome) -> None:
        self.events += outcome.records
        self.predictions += len(outcome.scores)
        self._tombstones += outcome.tombstones
        if learned := outcome.learned:
            self.learned += len(learned)
            counts = np.bincount(learned.labels).tolist()
            for name, count in zip(learned.names, counts, strict=False):
                if count:  # an unused name may be a label that was rejected
                    self._learned[self._slots.one(name)] += count
        if outcome.rejections:
            self.rejected += len(outcome.rejections)
            self._rejected.update(rejection.reason for rejection in outcome.rejections)
        if outcome.label_outcomes:
            self._label_outcomes.update(outcome.label_outcomes)

    def add_scores(self, scores: Scores, start: int, stop: int, mix: Floats) -> None:
        """Count some rows' predictions, and add their probabilities to `mix`."""
        slots = self._slots.of(scores.classes)
        self._expected_correct += _tally(
            scores.probabilities, scores.predicted, slots, start, stop, self._predicted, mix
        )

    def counts(self) -> Counts:
        names = self._slots.names
        return Counts(
            events=self.events,
            predictions=self.predictions,
            predicted=dict(zip(names, self._predicted.tolist(), strict=False)),
            expected_correct=self._expected_correct,
            learned=dict(zip(names, self._learned, strict=False)),
            rejected=self._rejected.copy(),
            tombstones=self._tombstones,
            label_outcomes=self._label_outcomes.copy(),
        )


@compiled
def _tally(
    probabilities: Floats,
    predicted: Codes,
    slots: Codes,
    start: int,
    stop: int,
    counts: Ints,
    mix: Floats,
) -> float:
    expected_correct = 0.0
    for row in range(start, stop):
        if predicted[row] != MISSING:
            counts[slots[predicted[row]]] += 1
            expected_correct += probabilities[row, predicted[row]]
            for code in range(len(slots)):
                mix[slots[code]] += probabilities[row, code]
    return expected_correct
