"""The one object that the service, `replay` and the HTTP threads share."""

import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_nb.columns.batch import NO_TIME, Batch
from stream_nb.columns.events import Events
from stream_nb.columns.rows import Examples, Ints, Rows
from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome
from stream_nb.labels.due import LABEL_OUTCOMES
from stream_nb.model.scores import Evaluations, Scores
from stream_nb.monitoring import stored
from stream_nb.monitoring.class_index import ClassIndex
from stream_nb.monitoring.concept import ConceptDrift
from stream_nb.monitoring.distance import BLOCK
from stream_nb.monitoring.features import FeatureDrift
from stream_nb.monitoring.history import Curve, Seconds
from stream_nb.monitoring.measurements import Lately, Measurements
from stream_nb.monitoring.quality import STEP, Quality
from stream_nb.monitoring.recent import RecentCounts, RecentLabels
from stream_nb.monitoring.rhythm import Hours
from stream_nb.monitoring.segments import Segments
from stream_nb.monitoring.shift import FIRST_BLOCKS, MixDrift, PredictionDrift
from stream_nb.monitoring.status import Status
from stream_nb.monitoring.traffic import Traffic
from stream_nb.monitoring.verdicts import Verdict, of_service

_HOUR_MS = 3_600_000
_JOINED = (*LABEL_OUTCOMES[:4], "early")  # an early label was first counted as unmatched


class Monitor:
    """Work is cut at fixed counts of events and labels, so batch sizes change no result."""

    def __init__(self, config: Config) -> None:
        settings, self._silence = config.model_settings, config.churn_is_silence
        self._positive_class = settings.positive_class
        self._lock = threading.Lock()
        self.class_index = index = ClassIndex(settings.max_classes)
        index.of(settings.classes)  # their series start at zero
        self._traffic, self._quality = Traffic(index), Quality(index)
        self._segments, self.recent = Segments(config, index), RecentLabels(index)
        self.features, self.concept = FeatureDrift(config), ConceptDrift()
        self.labels, self.predictions = MixDrift(index.capacity), PredictionDrift(index.capacity)
        self.last_verdicts: list[Verdict] = []
        self._records, self._scored = RecentCounts(300), RecentCounts(300)
        self._joined = RecentCounts(86_400)  # labels may come once a day
        self._curve, self._seconds = Curve(), Seconds()
        self._times = np.full(BLOCK, NO_TIME)  # of the open block's events
        self._newest = self._labelled_at = (
            NO_TIME  # the last event's; that at the last block of labels
        )

    def record(self, outcome: Outcome) -> None:
        """Count one batch. The service calls this once the batch has been committed."""
        with self._lock:
            first, batch = self._traffic.events + 1, outcome.batch
            self._record_labels(outcome.evaluations, outcome.scored, first)
            if outcome.scores:
                self._record_scores(outcome.scored, outcome.scores, first)
            self._segments.add(outcome.evaluations)
            self.recent.add(outcome.evaluations)
            self._traffic.add(outcome)
            self._records.add(len(batch), Counter(each.reason for each in batch.rejections))
            joined = Counter({name: outcome.label_outcomes[name] for name in _JOINED})
            self._joined.add(joined.total(), joined)
            self._seconds.add(len(batch), self.recent.accuracy)

    def measurements(self) -> Measurements:
        features = self.features
        with self._lock:
            figures = self._quality.figures(self._positive_class)
            return Measurements(
                **self._lately(),
                counts=self._traffic.counts(),
                figures=figures,
                segments=self._segments.figures(figures.positive),
                missing=dict(zip(features.names, features.missing.tolist(), strict=True)),
                growing=features.growing(),
                curve=self._curve.points(),
                history=self._seconds.points(),
            )

    def verdicts(self, status: Status) -> list[Verdict]:
        """Each says since when it has held, so call this every second or so."""
        with self._lock:
            found = of_service(Lately(**self._lately()), status, self._silence)
            earlier = [*self.last_verdicts, *[None] * len(found)]
            self.last_verdicts = [new.after(old) for new, old in zip(found, earlier, strict=False)]
            return list(self.last_verdicts)

    def recent_log_loss(self) -> float | None:
        with self._lock:
            return self.recent.quality().log_loss

    def dumps(self) -> bytes:
        with self._lock:
            return stored.dumps(self)

    def load(self, data: bytes) -> None:
        with self._lock:
            stored.load(self, data)

    def _lately(self) -> dict[str, Any]:
        features = self.features
        return {
            "quality": self.recent.quality(),
            "recent_accuracy": self.recent.accuracy,
            "records": self._records.total(),
            "labels": self._joined.total(),
            "scored": self._scored.total(),
            "rate": self._seconds.rate(),
            "loss_before": self.concept.loss_before,
            "feature_drift": dict(zip(features.names, features.shift.drifts(), strict=True)),
            "concept_drift": self.concept.drift(),
            "label_drift": self.labels.shift.drifts()[0],
            "prediction_drift": self.predictions.shift.drifts()[0],
        }

    def _record_scores(self, events: Events, scores: Scores, first: int) -> None:
        features, rows, done = self.features, events.examples.rows, self._traffic.predictions
        keys, missing = features.keys(rows), features.missing.copy()
        for start, stop, closes in _blocks(done, len(scores)):
            self._traffic.add_scores(scores, start, stop, self.predictions.mix)
            features.add(rows, keys, start, stop)
            self._times[(done + start) % BLOCK :][: stop - start] = events.times[start:stop]
            if closes:
                event, hours = first + int(events.positions[stop - 1]), _hours(self._times)
                features.close_block(event, hours)
                self.predictions.note_model(scores.versions[stop - 1], scores.known[stop - 1])
                self.predictions.close_block(event, hours)
        absent = (features.missing - missing == len(scores)).nonzero()[0].tolist()
        self._scored.add(len(scores), Counter({features.names[f]: len(scores) for f in absent}))
        self._newest = int(events.times[-1])

    def _record_labels(self, evaluations: Evaluations, scored: Events, first: int) -> None:
        """A label counts at the time of the event that was scored just before it."""
        for start, stop, closes in _blocks(self._quality.evaluated, len(evaluations)):
            evaluated, due = self._quality.evaluated // STEP * STEP, self._curve.due
            for row, loss, correct in self._quality.add(evaluations, start, stop, self.labels.mix):
                evaluated += STEP
                if self.concept.add(loss):
                    self.concept.raise_alarm(first + int(evaluations.positions[int(row)]))
                if evaluated == due:
                    self._curve.add(first + int(evaluations.positions[int(row)]), int(correct))
                    due = self._curve.due
            if closes:
                position = int(evaluations.positions[stop - 1])
                before = scored.positions.searchsorted(position, "right")
                now = int(scored.times[before - 1]) if before else self._newest
                then, self._labelled_at = (
                    self._labelled_at if self._labelled_at != NO_TIME else now,
                    now,
                )
                self.labels.close_block(
                    first + position, _hours(np.array([then, (then + now) // 2, now]))
                )


def _hours(times: Ints) -> Hours | None:
    """A few wrong clocks do not count."""
    few = len(times) // 50
    first, middle, last = np.sort(times)[[few, len(times) // 2, -1 - few]].tolist()
    return None if first == NO_TIME else Hours(*(t // _HOUR_MS for t in (first, middle, last)))


def _blocks(done: int, count: int) -> Iterator[tuple[int, int, bool]]:
    """Cut `count` rows that follow `done` others: start, stop, and whether a block ends there."""
    start = 0
    for stop in range(BLOCK - done % BLOCK, count + 1, BLOCK):
        yield start, stop, True
        start = stop
    if start < count:
        yield start, count, False


def warm_up() -> None:
    """Compile and import now what the first batches, and a first shift, would wait for."""
    config = Config.model_validate(
        {"events": {"label": "y"}, "features": {"x": "numeric", "t": "text"}}
    )
    n, classes = (FIRST_BLOCKS + 1) * BLOCK, ["a", "b"]
    codes, places, halves = np.zeros(n, np.int32), np.arange(n), np.full((n, 2), 0.5)
    examples = Examples(Rows.blank(config.feature_schema, n), codes, classes)
    examples.rows.numbers[-BLOCK:] = 1
    events = Events(places, examples, np.ones(n, np.bool_), [0] * n, places)
    scores = Scores(classes, codes + 2, halves, codes, places)
    evaluations = Evaluations(classes, codes, codes, halves, places)
    outcome = Outcome(Batch(n, events, [], []), events, scores, evaluations, examples, Counter())
    Monitor(config).record(outcome)
