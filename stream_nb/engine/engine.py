"""The one path from events to predictions and learning, shared by `run` and `replay`."""

import operator
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.batch import Batch
from stream_nb.columns.events import Events, masked
from stream_nb.columns.rows import (
    MIN_WEIGHT,
    MISSING,
    Examples,
    Ints,
    Mask,
    Rows,
    Schema,
    compact,
    recode,
)
from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import ConfigError
from stream_nb.features.customers import Customers
from stream_nb.formats.reported_fields import ReportedFields
from stream_nb.labels.delay import Delay
from stream_nb.labels.due import DueExamples
from stream_nb.labels.join.join import LabelJoin
from stream_nb.model.classes import Classes
from stream_nb.model.model import Model, Runner
from stream_nb.model.scores import Predictions


class Engine:
    """Scores events and learns from their labels. Results do not depend on where batches are cut.

    It owns the live model, which only its own thread may touch. `delay` learns each label that
    many events late. `changelog` is for a caller that stores the join and the customers.
    `topics` names what `Batch.topics` indexes, where that is not the config's input topics.
    With `detailed`, evaluations have their details even if the config has no use for them.
    """

    def __init__(
        self,
        config: Config,
        model: Model | None = None,
        delay: int = 0,
        changelog: bool = False,
        clock: Clock = time,
        topics: Sequence[str] = (),
        detailed: bool = False,
    ) -> None:
        if delay and config.labels:
            raise ConfigError("--delay cannot be used with labels.wait, which sets its own delay")
        self._learn, self._reasons = config.model.learn, config.output.reasons
        self._explained = config.explained_class
        detailed |= bool(config.output.outcomes_topic or config.monitoring.segments)
        self._reported = ReportedFields(config) if detailed else None
        self._filters, topics = list(config.filters), topics or config.input_topics
        self.join = LabelJoin(config, changelog, clock, detailed) if config.labels else None
        self.customers = (
            Customers(config, topics, changelog, clock) if config.running_features else None
        )
        self._sources = Schema(config.event_fields.features)
        self._labels = self.join or Delay(delay, config.events.id is None)
        self.models_used = 0
        self.use(model or Model(config.feature_schema, config.model_settings))

    def use(self, model: Model) -> None:
        """Carry on with another model, as after a reload."""
        self.model, self._classes = model, Classes()
        self.models_used += 1

    def close(self) -> None:
        self._labels.close()

    @property
    def busy(self) -> bool:
        """Whether `process` has work to do even without records."""
        return self._labels.busy or bool(self.customers and self.customers.busy)

    def screen(self, batch: Batch) -> Batch:
        """Reject the events that cannot be used."""
        batch = self._labels.screen(batch)
        return self._admit(self.customers.screen(batch) if self.customers else batch)

    def process(self, batch: Batch, runner: Runner = operator.call) -> Outcome:
        """Do a bounded amount of work. The caller offers the records that are left again."""
        batch = self.screen(batch)
        if self.customers:
            outcome = self._from_activity(self.customers, batch, runner)
        else:
            outcome = self._from_rows(batch, runner)
        if (matches := outcome.batch.events.matches) is not None:
            outcome.matches.update(dict(zip(self._filters, matches.sum(0).tolist(), strict=True)))
        return outcome

    def _from_activity(self, customers: Customers, batch: Batch, runner: Runner) -> Outcome:
        """Examples that are due between records come before any further score."""
        if self._labels.busy:
            due = self._from_rows(Batch.empty(self.model.schema), runner)
            return replace(due, batch=batch.first(0))
        outcome = self._from_rows(customers.advance(batch), runner)
        records, origins = customers.settle(len(outcome.batch))
        scored, evaluations = outcome.scored, outcome.evaluations
        outcome.batch, origins = batch.first(records), np.append(origins, 0)
        outcome.scored = replace(scored, positions=origins[scored.positions])
        outcome.evaluations = replace(evaluations, positions=origins[evaluations.positions])
        return outcome

    def _from_rows(self, batch: Batch, runner: Runner) -> Outcome:
        due = self._labels.due(batch)
        batch = batch.first(due.records)
        events = batch.events.where(batch.events.has_features)

        codes = recode(due.labels, self._classes.codes(due.names))
        labels, names = compact(codes, self._classes.names)
        kept = labels != MISSING  # it was treated, or its class has left the config since
        due = replace(due, labels=labels, names=names).where(kept)
        rows = Rows.concat([events.examples.rows, *(rows for rows, _ in due.earlier)])
        examples = Examples(rows.take(due.sources), due.labels, names, due.weights)
        examples.subjects = due.subjects
        teach = (examples.weights_or_ones() >= MIN_WEIGHT) & self._learn
        to_learn = due if teach.all() else due.where(teach)
        stream, is_scored, scored_at = _interleaved(events, to_learn, rows)
        scores = self.model.run(
            stream, is_scored, self._reasons, self._explained, scored_at, runner
        )

        details = self._reported.details(events, scores) if self._reported else None
        fresh = Predictions.of(scores, details)
        self._labels.keep(events, fresh)
        served = Predictions.concat([fresh, *(predictions for _, predictions in due.earlier)])
        served = served.take(due.sources)
        evaluations = served.evaluate(examples, np.maximum(due.after, 0))
        if not _follow_their_events(events, due).all():
            examples.served = served.uncalibrated
        learned = examples if teach.all() else examples.take(np.flatnonzero(teach))
        keys = batch.keys or []
        if len(events) < len(keys):
            keys = masked(keys, np.bincount(events.positions) > 0)
        return Outcome(
            batch, events, scores, evaluations, learned, due.outcomes, keys, due.campaign
        )

    def finish(self) -> Iterator[Outcome]:
        """At the end of a file, learn what `delay` holds and what the newest label makes due."""
        yield from self._work_off()
        self._labels.finish()
        yield from self._work_off()

    def _work_off(self) -> Iterator[Outcome]:
        while self.busy:
            yield self.process(Batch.empty(self._sources))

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
        labels, names = compact(codes[~refused], self._classes.names)
        respelled = replace(batch.events.examples, labels=labels, names=names)
        return replace(batch, events=replace(batch.events, examples=respelled))


def _follow_their_events(events: Events, due: DueExamples) -> Mask:
    """The examples that are learned just after they are scored."""
    own: Mask = np.append(events.positions, -2)[np.minimum(due.sources, len(events))] == due.after
    own[1:] &= due.after[1:] != due.after[:-1]
    return own


def _interleaved(
    events: Events, due: DueExamples, rows: Rows
) -> tuple[Examples, Mask | None, Ints | None]:
    """The events with the examples in between; and `score` and `scored_at` for `Model.run`.

    `rows` are those that `due.sources` indexes. An example that directly follows its own event
    shares that row, and so its evidence.
    """
    n, own = len(events), _follow_their_events(events, due)
    others = due.sources[~own]
    order = np.arange(0)
    if len(others):
        order = np.argsort(np.concatenate([events.positions, due.after[~own]]), kind="stable")

    def placed(column: Any, blank: Any) -> Any:
        found = np.append(np.full(n, blank, column.dtype), column[~own])
        found[due.sources[own]] = column[own]
        return found[order] if len(others) else found

    examples = Examples(events.examples.rows, placed(due.labels, MISSING), due.names)
    examples.weights = None if due.weights is None else placed(due.weights, 1)
    examples.subjects = placed(due.subjects, 0)
    if not len(others):
        return examples, None, None
    sources = np.concatenate([np.arange(n), others])[order]
    served = [np.full((n, 2), np.nan), *(earlier.uncalibrated for _, earlier in due.earlier)]
    examples.rows, examples.served = rows.take(sources), np.concatenate(served).take(sources, 0)
    scored_at = np.where(sources < n, sources, MISSING)
    return examples, order < n, scored_at
