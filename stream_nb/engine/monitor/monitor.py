"""The one object that the service, `replay` and the HTTP threads share."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stream_nb.config import Config
from stream_nb.engine.monitor.figures import Figures, ratio
from stream_nb.engine.monitor.quality import Quality
from stream_nb.engine.monitor.slots import Slots
from stream_nb.engine.monitor.traffic import Counts, Traffic
from stream_nb.engine.outcome import Outcome


@dataclass(frozen=True, slots=True)
class Summary:
    events: int
    predictions: int
    learned: int
    rejected: int
    evaluated: int
    accuracy: float | None
    recent_accuracy: float | None
    log_loss: float | None
    drifting_features: list[str]
    concept_drifts: int
    label_drifting: bool


@dataclass(frozen=True, slots=True)
class Snapshot:
    summary: Summary
    counts: Counts
    figures: Figures


class Monitor:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._lock = threading.RLock()
        self._slots = Slots(config.model.max_classes)
        self._traffic = Traffic(self._slots)
        self._quality = Quality(self._slots)
        self._mix = np.zeros(self._slots.capacity)

    def record(self, outcome: Outcome) -> None:
        with self._lock:
            self._traffic.add_scores(outcome.scores, 0, len(outcome.scores), self._mix)
            for start, stop in _cut(self._quality.evaluated, len(outcome.judged)):
                self._quality.add(outcome.judged, start, stop, self._mix)
            self._traffic.add(outcome)

    def summary(self) -> Summary:
        with self._lock:
            t, q = self._traffic, self._quality
            return Summary(
                t.events, t.predictions, t.learned, t.rejected, q.evaluated,
                ratio(q.correct, q.evaluated), q.recent_accuracy, q.log_loss, [], 0, False,
            )  # fmt: skip

    def snapshot(self) -> Snapshot:
        with self._lock:
            figures = self._quality.figures(self._config.model.positive_class)
            return Snapshot(self.summary(), self._traffic.counts(), figures)


def _cut(done: int, count: int) -> Iterator[tuple[int, int]]:
    start = 0
    while start < count:
        stop = min(count, start + 500 - (done + start) % 500)
        yield start, stop
        start = stop


def warm_up() -> None:
    """Load and compile what the first batches would otherwise wait for."""
