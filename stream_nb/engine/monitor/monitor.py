"""The one object that the service, `replay` and the HTTP threads share."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from stream_nb.config import Config, EventsConfig
from stream_nb.engine.monitor.concept import ConceptDrift
from stream_nb.engine.monitor.features import FeatureDrift
from stream_nb.engine.monitor.figures import Figures, ratio
from stream_nb.engine.monitor.history import Curve, Pulse, Pulses
from stream_nb.engine.monitor.quality import STEP, Quality
from stream_nb.engine.monitor.shift import BLOCK, FIRST_BLOCKS, Drift, MixDrift, PredictionDrift
from stream_nb.engine.monitor.slots import Slots
from stream_nb.engine.monitor.traffic import Counts, Traffic
from stream_nb.engine.outcome import Judged, Outcome
from stream_nb.events.batch import Events
from stream_nb.model.rows import Examples, Rows
from stream_nb.model.scores import Scores


@dataclass(frozen=True, slots=True)
class Summary:
    """The headline figures. Those of quality are None until a label has been evaluated."""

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
    prediction_drifting: bool


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Everything that the monitor knows at one moment. It shares nothing with the monitor."""

    summary: Summary
    counts: Counts
    figures: Figures
    missing: dict[str, int]  # by feature
    feature_drift: dict[str, Drift]
    concept_drift: Drift
    label_drift: Drift
    prediction_drift: Drift
    curve: list[tuple[int, float]]  # event number, accuracy
    pulses: list[Pulse]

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
        self._positive_class = config.model.positive_class
        self._lock = threading.RLock()
        slots = Slots(config.model.max_classes)
        slots.of(config.model.classes)  # their series start at zero
        self._traffic, self._quality = Traffic(slots), Quality(slots)
        self._features = FeatureDrift(config.feature_schema)
        self._labels, self._predictions = MixDrift(slots.capacity), PredictionDrift(slots.capacity)
        self._concept = ConceptDrift()
        self._curve, self._pulses = Curve(), Pulses()
        self._pulses.add(Pulse(time.time(), 0, None))

    def record(self, outcome: Outcome) -> None:
        """Count one batch. The service calls this once the batch has been committed."""
        with self._lock:
            first = self._traffic.events + 1
            if outcome.scores:
                self._record_scores(outcome.scored, outcome.scores, first)
            self._record_labels(outcome.judged, first)
            self._traffic.add(outcome)
            self._beat()

    def summary(self) -> Summary:
        traffic, quality, features = self._traffic, self._quality, self._features
        with self._lock:
            return Summary(
                events=traffic.events,
                predictions=traffic.predictions,
                learned=traffic.learned,
                rejected=traffic.rejected,
                evaluated=quality.evaluated,
                accuracy=ratio(quality.correct, quality.evaluated),
                recent_accuracy=quality.recent_accuracy,
                log_loss=quality.log_loss,
                drifting_features=list(compress(features.names, features.shift.drifting())),
                concept_drifts=self._concept.total,
                label_drifting=self._labels.shift.drifting()[0],
                prediction_drifting=self._predictions.shift.drifting()[0],
            )

    def snapshot(self) -> Snapshot:
        features = self._features
        with self._lock:
            self._beat()  # an idle service has a past too
            return Snapshot(
                summary=self.summary(),
                counts=self._traffic.counts(),
                figures=self._quality.figures(self._positive_class),
                missing=dict(zip(features.names, features.missing.tolist(), strict=True)),
                feature_drift=dict(zip(features.names, features.shift.drifts(), strict=True)),
                concept_drift=self._concept.drift(),
                label_drift=self._labels.shift.drifts()[0],
                prediction_drift=self._predictions.shift.drifts()[0],
                curve=self._curve.points(),
                pulses=list(self._pulses.kept),
            )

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

    def _record_labels(self, judged: Judged, first: int) -> None:
        for start, stop, closes in _blocks(self._quality.evaluated, len(judged)):
            evaluated, due = self._quality.evaluated // STEP * STEP, self._curve.due
            for row, loss, correct in self._quality.add(judged, start, stop, self._labels.mix):
                evaluated += STEP
                if self._concept.add(loss):
                    self._concept.sound(first + int(judged.positions[int(row)]))
                if evaluated == due:
                    self._curve.add(first + int(judged.positions[int(row)]), int(correct))
                    due = self._curve.due
            if closes:
                self._labels.close_block(first + int(judged.positions[stop - 1]))

    def _beat(self) -> None:
        now = time.time()
        if now >= self._pulses.due:
            self._pulses.add(Pulse(now, self._traffic.events, self._quality.recent_accuracy))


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
    config = Config(events=EventsConfig(label="y"), features={"x": "numeric", "t": "text"})
    n = FIRST_BLOCKS * BLOCK
    codes, places, halves = np.zeros(n, np.int32), np.arange(n), np.full((n, 2), 0.5)
    classes = ["a", "b"]
    examples = Examples(Rows.blank(config.feature_schema, n), codes, classes)
    Monitor(config).record(
        Outcome(
            records=n,
            scored=Events(places, examples, np.ones(n, np.bool_), [0] * n, places),
            scores=Scores(classes, codes + 2, halves, codes, places),
            judged=Judged(classes, codes, codes, halves, places),
            learned=examples,
            rejections=[],
            tombstones=0,
        )
    )
