"""The one object that the service, `replay` and the HTTP threads share."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stream_nb.columns.batch import Batch
from stream_nb.columns.events import Events
from stream_nb.columns.rows import Examples, Rows, Schema
from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome
from stream_nb.model.scores import Evaluations, Scores
from stream_nb.monitoring.class_index import ClassIndex
from stream_nb.monitoring.concept import ConceptDrift
from stream_nb.monitoring.features import FeatureDrift
from stream_nb.monitoring.figures import Figures
from stream_nb.monitoring.history import HISTORY_SECONDS, Curve, TrafficPoint
from stream_nb.monitoring.quality import STEP, Quality
from stream_nb.monitoring.segments import Segments
from stream_nb.monitoring.shift import BLOCK, FIRST_BLOCKS, Drift, MixDrift, PredictionDrift
from stream_nb.monitoring.traffic import Counts, Traffic


@dataclass(frozen=True, slots=True)
class Measurements:
    """Everything that the monitor knows at one moment. It shares nothing with the monitor."""

    counts: Counts
    figures: Figures
    segments: dict[str, dict[str, Figures]]  # by field and value
    missing: dict[str, int]  # by feature
    feature_drift: dict[str, Drift]
    concept_drift: Drift
    label_drift: Drift
    prediction_drift: Drift
    curve: list[tuple[int, float]]  # event number, accuracy
    history: list[TrafficPoint]

    @property
    def drifting_features(self) -> list[str]:
        return [name for name, drift in self.feature_drift.items() if drift.drifting]

    def drifts(self) -> Iterator[tuple[str, str | None, Drift]]:
        """Everything that is watched: its kind, its feature if it is one, and its drift."""
        yield "concept", None, self.concept_drift
        yield "label", None, self.label_drift
        yield "prediction", None, self.prediction_drift
        for name, drift in self.feature_drift.items():
            yield "feature", name, drift


class Monitor:
    """Work is cut at fixed counts of events and labels, so batch sizes change no result."""

    def __init__(self, config: Config) -> None:
        schema, settings = config.feature_schema, config.model_settings
        self._positive_class = settings.positive_class
        self._lock = threading.Lock()
        class_index = ClassIndex(settings.max_classes)
        class_index.of(settings.classes)  # their series start at zero
        self._traffic, self._quality = Traffic(class_index), Quality(class_index)
        self._segments = Segments(config, class_index)
        self._features = FeatureDrift(schema)
        self._labels = MixDrift(class_index.capacity)
        self._predictions = PredictionDrift(class_index.capacity)
        self._concept = ConceptDrift()
        self._curve = Curve()
        self._history = deque([TrafficPoint(time.time(), 0, None)], HISTORY_SECONDS)

    def record(self, outcome: Outcome) -> None:
        """Count one batch. The service calls this once the batch has been committed."""
        with self._lock:
            first = self._traffic.events + 1
            if outcome.scores:
                self._record_scores(outcome.scored, outcome.scores, first)
            self._record_labels(outcome.evaluations, first)
            self._segments.add(outcome.evaluations)
            self._traffic.add(outcome)
            self._extend_history()

    def measurements(self) -> Measurements:
        features = self._features
        with self._lock:
            self._extend_history()  # an idle service has a past too
            figures = self._quality.figures(self._positive_class)
            return Measurements(
                counts=self._traffic.counts(),
                figures=figures,
                segments=self._segments.figures(figures.positive),
                missing=dict(zip(features.names, features.missing.tolist(), strict=True)),
                feature_drift=dict(zip(features.names, features.shift.drifts(), strict=True)),
                concept_drift=self._concept.drift(),
                label_drift=self._labels.shift.drifts()[0],
                prediction_drift=self._predictions.shift.drifts()[0],
                curve=self._curve.points(),
                history=list(self._history),
            )

    def recent_log_loss(self) -> float | None:
        with self._lock:
            return self._quality.recent_log_loss

    def _record_scores(self, events: Events, scores: Scores, first: int) -> None:
        rows = events.examples.rows
        keys = self._features.keys(rows)
        for start, stop, closes in _blocks(self._traffic.predictions, len(scores)):
            self._traffic.add_scores(scores, start, stop, self._predictions.mix)
            self._features.add(rows, keys, start, stop)
            if closes:
                event = first + int(events.positions[stop - 1])
                self._features.close_block(event)
                self._predictions.note_model(scores.versions[stop - 1], scores.known[stop - 1])
                self._predictions.close_block(event)

    def _record_labels(self, evaluations: Evaluations, first: int) -> None:
        for start, stop, closes in _blocks(self._quality.evaluated, len(evaluations)):
            evaluated, due = self._quality.evaluated // STEP * STEP, self._curve.due
            for row, loss, correct in self._quality.add(evaluations, start, stop, self._labels.mix):
                evaluated += STEP
                if self._concept.add(loss):
                    self._concept.raise_alarm(first + int(evaluations.positions[int(row)]))
                if evaluated == due:
                    self._curve.add(first + int(evaluations.positions[int(row)]), int(correct))
                    due = self._curve.due
            if closes:
                self._labels.close_block(first + int(evaluations.positions[stop - 1]))

    def _extend_history(self) -> None:
        if (now := time.time()) >= self._history[-1].time + 1:
            accuracy = self._quality.recent_accuracy
            self._history.append(TrafficPoint(now, self._traffic.events, accuracy))


def _blocks(done: int, count: int) -> Iterator[tuple[int, int, bool]]:
    """Cut `count` rows that follow `done` others: start, stop, and whether a block ends there."""
    start = 0
    for stop in range(BLOCK - done % BLOCK, count + 1, BLOCK):
        yield start, stop, True
        start = stop
    if start < count:
        yield start, count, False


def warm_up() -> None:
    """Compile and import now what the first batches would otherwise wait for."""
    schema, n, classes = Schema({"x": "numeric", "t": "text"}), FIRST_BLOCKS * BLOCK, ["a", "b"]
    codes, places, halves = np.zeros(n, np.int32), np.arange(n), np.full((n, 2), 0.5)
    examples = Examples(Rows.blank(schema, n), codes, classes)
    events = Events(places, examples, np.ones(n, np.bool_), [0] * n, places)
    scores = Scores(classes, codes + 2, halves, codes, places)
    evaluations = Evaluations(classes, codes, codes, halves, places)
    outcome = Outcome(Batch(n, events, [], []), events, scores, evaluations, examples, Counter())
    Monitor(Config.model_validate({"events": {"label": "y"}, "features": schema.kinds})).record(
        outcome
    )
