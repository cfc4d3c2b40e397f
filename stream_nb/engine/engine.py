"""The one path from events to predictions and learning, shared by `run` and `replay`."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.batch import Batch, Events
from stream_nb.columns.rows import MISSING, Examples, Rows, compact, recode
from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import ConfigError
from stream_nb.labels.delay import Delay
from stream_nb.labels.due import DueExamples
from stream_nb.labels.join.join import LabelJoin
from stream_nb.model.classes import Classes
from stream_nb.model.model import Model
from stream_nb.model.scores import Predictions, Scores


class Engine:
    """Scores events and learns from their labels. Results do not depend on where batches are cut.

    It owns the live model, which only its own thread may touch. `delay` learns each label that
    many events late. `changelog` is for a caller that stores the label join; see `LabelJoin`.
    """

    def __init__(
        self,
        config: Config,
        model: Model | None = None,
        delay: int = 0,
        changelog: bool = False,
        clock: Clock = time,
    ) -> None:
        if delay and config.labels:
            raise ConfigError("--delay cannot be used with labels.wait, which sets its own delay")
        self._learn, self._reasons = config.model.learn, config.output.reasons
        late, fields = config.labels, config.event_fields
        self.join = LabelJoin(late, fields, changelog, clock) if late else None
        self._labels = self.join or Delay(delay)
        self.use(model or Model(config.feature_schema, config.model_settings))

    def use(self, model: Model) -> None:
        """Carry on with another model, as after a reload."""
        self.model, self._classes = model, Classes()

    def close(self) -> None:
        self._labels.close()

    @property
    def busy(self) -> bool:
        """Whether `process` has work to do even without records."""
        return self._labels.busy

    def screen(self, batch: Batch) -> Batch:
        """Reject the events that cannot be used."""
        return self._admit(self._labels.screen(batch))

    def process(self, batch: Batch) -> Outcome:
        """Do a bounded amount of work. The caller offers the records that are left again."""
        batch = self.screen(batch)
        due = self._labels.due(batch)
        batch = batch.first(due.records)
        events = batch.events.where(batch.events.has_features)

        codes = recode(due.labels, self._classes.codes(due.names))
        labels, names = compact(codes, self._classes.names)
        kept = labels != MISSING  # a stored label's class may have left the config since
        due = replace(due, labels=labels, names=names).where(kept)
        rows = Rows.concat([events.examples.rows, *(rows for rows, _ in due.earlier)])
        examples = Examples(rows.take(due.sources), due.labels, names)
        to_learn = due if self._learn else due.where(slice(0))
        scores = _score_and_learn(self.model, events, to_learn, rows, self._reasons)

        fresh = Predictions.of(scores)
        self._labels.keep(events, fresh)
        served = Predictions.concat([fresh, *(predictions for _, predictions in due.earlier)])
        evaluations = served.take(due.sources).evaluate(examples, np.maximum(due.after, 0))
        learned = examples if self._learn else examples.take(np.arange(0))
        return Outcome(batch, events, scores, evaluations, learned, due.outcomes)

    def finish(self) -> Iterator[Outcome]:
        """At the end of a file, learn what `delay` holds and what the newest label makes due."""
        self._labels.finish()
        while self.busy:
            yield self.process(Batch.empty(self.model.schema))

    def _admit(self, batch: Batch) -> Batch:
        """Reject labels that are undeclared or one class too many, and respell the others."""
        settings, admitted = self.model.settings, self._classes.names
        if settings.classes:
            self._classes = Classes(settings.classes)
        else:  # other replicas add to the model's classes, and admitted ones may be unlearned yet
            self._classes = Classes(self.model.classes, settings.max_classes)
            self._classes.add(admitted + self._labels.classes)
        given = batch.events.examples
        codes = self._classes.encode(given.labels, given.names)
        refused = (given.labels != MISSING) & (codes == MISSING)
        if settings.classes:
            batch = batch.reject(refused, "unknown_class", "the label is not in model.classes")
        else:
            detail = f"the label is a new class, past model.max_classes ({settings.max_classes})"
            batch = batch.reject(refused, "too_many_classes", detail)
        respelled = Examples(
            batch.events.examples.rows, *compact(codes[~refused], self._classes.names)
        )
        return replace(batch, events=replace(batch.events, examples=respelled))


def _score_and_learn(
    model: Model, events: Events, due: DueExamples, rows: Rows, reasons: int
) -> Scores:
    """One pass of the model, with the examples in between the events.

    `rows` are those that `due.sources` indexes.
    """
    n = len(events)
    # An example that directly follows its own event shares that row, and so its evidence.
    own = np.append(events.positions, -2)[np.minimum(due.sources, n)] == due.after
    own[1:] &= due.after[1:] != due.after[:-1]
    labels = np.full(n, MISSING, np.int32)
    labels[due.sources[own]] = due.labels[own]
    if own.all():
        return model.run(Examples(events.examples.rows, labels, due.names), reasons=reasons)
    order = np.argsort(np.concatenate([events.positions, due.after[~own]]), kind="stable")
    sources = np.concatenate([np.arange(n), due.sources[~own]])[order]
    labels = np.concatenate([labels, due.labels[~own]])[order]
    return model.run(Examples(rows.take(sources), labels, due.names), order < n, reasons)
