"""Counts of what came in and what went out. None of them needs a label."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import MISSING, Codes, Floats, Ints
from stream_nb.engine.outcome import Outcome
from stream_nb.model.scores import Scores
from stream_nb.monitoring.class_index import ClassIndex
from stream_nb.monitoring.figures import ratio


@dataclass(frozen=True, slots=True)
class Counts:
    events: int  # records of any sort
    predictions: int  # those made while warming up included
    predicted: dict[str, int]  # by class
    expected_correct: float  # the sum of the predicted classes' probabilities
    learned: Counter[str]  # by class
    rejected: Counter[str]  # by reason
    tombstones: int
    label_outcomes: Counter[str]
    matches: Counter[str]  # events, by the key of each filter
    campaign: Counter[tuple[str, bool]]  # the flagged, by group and by whether they were positive

    @property
    def warming_up(self) -> int:
        return self.predictions - sum(self.predicted.values())

    @property
    def expected_accuracy(self) -> float | None:
        return ratio(self.expected_correct, sum(self.predicted.values()))

    def flagged(self, group: str) -> tuple[int, int]:
        """A campaign's group: its flagged predictions, and those that turned out positive."""
        return self.campaign[group, False] + self.campaign[group, True], self.campaign[group, True]


class Traffic:
    def __init__(self, class_index: ClassIndex) -> None:
        self._class_index = class_index
        self.events = self.predictions = self._tombstones = 0
        self._predicted = np.zeros(class_index.capacity, np.int64)
        self._expected_correct = 0.0
        self._learned: Counter[int] = Counter()
        self._rejected: Counter[str] = Counter()
        self._label_outcomes: Counter[str] = Counter()
        self._matches: Counter[str] = Counter()
        self._campaign: Counter[tuple[str, bool]] = Counter()

    def add(self, outcome: Outcome) -> None:
        self.events += len(outcome.batch)
        self.predictions += len(outcome.scores)
        self._tombstones += len(outcome.batch.tombstones)
        if learned := outcome.learned:
            counts = np.bincount(learned.labels).tolist()
            for name, count in zip(learned.names, counts, strict=False):
                if count:  # an unused name may be a label that was rejected
                    self._learned[self._class_index.one(name)] += count
        self._rejected.update(rejection.reason for rejection in outcome.batch.rejections)
        self._label_outcomes.update(outcome.label_outcomes)
        self._matches.update(outcome.matches)
        self._campaign.update(outcome.campaign)

    def add_scores(self, scores: Scores, start: int, stop: int, mix: Floats) -> None:
        """Count some rows' predictions, and add their probabilities to `mix`."""
        codes, rows = self._class_index.of(scores.classes), slice(start, stop)
        probabilities, predicted = scores.probabilities[rows], scores.predicted[rows]
        self._expected_correct += _tally(probabilities, predicted, codes, self._predicted, mix)

    def counts(self) -> Counts:
        names = self._class_index.names
        return Counts(
            events=self.events,
            predictions=self.predictions,
            predicted=dict(zip(names, self._predicted.tolist(), strict=False)),
            expected_correct=self._expected_correct,
            learned=Counter({name: self._learned[code] for code, name in enumerate(names)}),
            rejected=self._rejected.copy(),
            tombstones=self._tombstones,
            label_outcomes=self._label_outcomes.copy(),
            matches=self._matches.copy(),
            campaign=self._campaign.copy(),
        )


@compiled
def _tally(
    probabilities: Floats, predicted: Codes, codes: Codes, counts: Ints, mix: Floats
) -> float:
    expected_correct = 0.0
    for row in range(len(predicted)):
        if predicted[row] != MISSING:
            counts[codes[predicted[row]]] += 1
            expected_correct += probabilities[row, predicted[row]]
            for code in range(len(codes)):
                mix[codes[code]] += probabilities[row, code]
    return expected_correct
