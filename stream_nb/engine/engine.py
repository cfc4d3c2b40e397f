"""The one path from records to predictions and learning, shared by `run` and `replay`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from stream_nb.config import Config
from stream_nb.engine.classes import ClassGate
from stream_nb.engine.delay import Delay
from stream_nb.engine.join.arrivals import screen
from stream_nb.engine.join.join import LabelJoin, Plan
from stream_nb.engine.lessons import Lessons, Served, teach, unlabelled
from stream_nb.engine.outcome import Judged, Outcome
from stream_nb.errors import ConfigError
from stream_nb.events.batch import Decoded, Events, Records
from stream_nb.events.decoder import Decoder
from stream_nb.model.model import Model
from stream_nb.model.rows import MISSING, Examples
from stream_nb.model.scores import Scores

_NO_RECORDS = Records([], int)
_WINDOW = 16_384  # the most records that the join looks at in one call


class Engine:
    """Scores events and learns from their labels. Results do not depend on where batches are cut.

    `delay` learns each label that many events late. `journal` is for a caller that stores the
    state of the label join; see `LabelJoin`.
    """

    def __init__(
        self, config: Config, model: Model | None = None, delay: int = 0, journal: bool = False
    ) -> None:
        if delay < 0:
            raise ConfigError("--delay cannot be negative")
        if delay and config.labels:
            raise ConfigError("--delay cannot be used with labels.wait, which sets its own delay")
        self._config = config
        self._decoder = Decoder(config)
        self._no_events = self._decoder.decode(_NO_RECORDS).events
        self._delay = Delay(delay) if delay else None
        self._window = _WINDOW
        self.join = LabelJoin(config, journal) if config.labels else None
        self.use(model or Model(config.feature_schema, config.model_settings))

    def use(self, model: Model) -> None:
        """Carry on with another model, as after a reload."""
        self.model = model
        self._gate = ClassGate(self._config.model)

    def close(self) -> None:
        if self.join:
            self.join.close()

    @property
    def busy(self) -> bool:
        """Whether `process` has work to do even without records."""
        return self.join is not None and self.join.busy

    def process(self, records: Records) -> Outcome:
        """Do a bounded amount of work. The caller offers the records that are left again."""
        self._gate.know(self.model.classes, self.join.classes if self.join else ())
        if self.join:
            return self._process_joined(self.join, records)
        events, rejections, tombstones = self._decoder.decode(records)
        events = events.reject(
            ~events.has_features,
            "label_without_features",
            "the event has a label but no features; set labels.wait to join such labels by id",
            rejections,
        )
        events = self._gate.admit(events, rejections)
        if self._delay is None:
            scores, judged, learned = self._learn_at_once(events)
        else:
            scores, judged, learned = self._teach(events, self._delay.plan(events))
            self._delay.keep(events, Served.of(scores))
        return Outcome(
            len(records), events, scores, judged, learned, sorted(rejections), len(tombstones)
        )

    def finish(self) -> Iterator[Outcome]:
        """At the end of a file, learn what `delay` holds and what the newest label makes due."""
        while self._delay:
            lessons = self._delay.flush(self._no_events)
            yield Outcome(0, self._no_events, *self._teach(self._no_events, lessons), [], 0)
        if self.join:
            self.join.finish()
        while self.busy:
            yield self.process(_NO_RECORDS)

    def _learn_at_once(self, events: Events) -> tuple[Scores, Judged, Examples]:
        examples = events.examples if self._config.model.learn else unlabelled(events.examples)
        scores = self.model.run(examples, reasons=self._config.output.reasons)
        labelled = examples.labels != MISSING
        learned = examples if labelled.all() else examples.take(np.flatnonzero(labelled))
        return scores, Served.of(scores).judge(events.examples, events.positions), learned

    def _teach(self, events: Events, lessons: Lessons) -> tuple[Scores, Judged, Examples]:
        labels, names = self._gate.respell(lessons.labels, lessons.names)
        kept = labels != MISSING  # a stored label's class may have left the config since
        lessons = Lessons(
            lessons.after[kept], lessons.sources[kept], labels[kept], names, lessons.earlier
        )
        config = self._config
        return teach(self.model, events, lessons, config.model.learn, config.output.reasons)

    def _process_joined(self, join: LabelJoin, records: Records) -> Outcome:
        if plan := join.drain():
            return self._carry_out(join, plan, Decoded(self._no_events, [], []))
        # What is decoded but not reached is decoded again, so look only a little past the last cut.
        records = records.first(self._window)
        events, rejections, tombstones = self._decoder.decode(records)
        events = screen(events, records, self._config.events.id is None, rejections)
        events = self._gate.admit(events, rejections)
        plan = join.plan(events, tombstones, records)
        if plan.records < len(records) or plan.records == self._window:
            self._window = min(2 * plan.records, _WINDOW)
        return self._carry_out(join, plan, Decoded(events, rejections, tombstones))

    def _carry_out(self, join: LabelJoin, plan: Plan, decoded: Decoded) -> Outcome:
        events, count = decoded.events, plan.records
        reached = events.positions < count
        labels = events.where(reached & ~events.has_features)
        events = events.where(reached & events.has_features)
        scores, judged, learned = self._teach(events, join.lessons(plan, len(events)))
        join.keep(plan, events.examples.rows, Served.of(scores))
        rejections = sorted(each for each in decoded.rejections if each.position < count)
        tombstones = sum(position < count for position in decoded.tombstones)
        return Outcome(
            count, events, scores, judged, learned, rejections, tombstones, plan.outcomes, labels
        )
