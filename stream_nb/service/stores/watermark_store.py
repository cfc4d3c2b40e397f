"""Gives the watermarks what they need from Kafka. `labels.watermark` has all the rules."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from stream_nb.columns.batch import FOREVER, Batch
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.engine.outcome import Outcome
from stream_nb.kafka.lag import LagCheck
from stream_nb.kafka.protocols import KafkaFailure, Messages, Offsets
from stream_nb.labels.watermark.delivery import Delivery
from stream_nb.labels.watermark.lookahead import worth_reading
from stream_nb.labels.watermark.tracker import WatermarkTracker
from stream_nb.monitoring.status import Status
from stream_nb.service.inputs import input_width
from stream_nb.service.message_deserializer import MessageDeserializer
from stream_nb.service.stores.model_store import ModelStore
from stream_nb.service.stores.state_store import Connection, StateStore


class WatermarkStore(StateStore):
    """Its state is the replicas' label reports, which travel in the model log."""

    _tracker: WatermarkTracker | None = None

    def __init__(
        self, config: Config, engine: Engine, model: ModelStore, deserializer: MessageDeserializer
    ) -> None:
        assert config.labels and engine.join
        self._config, self._labels, self._model = config, config.labels, model
        self._screen, self._join, self._customers = engine.screen, engine.join, engine.customers
        self._deserializer = deserializer

    def restore(self, connection: Connection, starts: Offsets) -> None:
        admin, clock, labels = connection.admin, connection.clock, self._labels
        width = input_width(admin, self._config)

        def end_offsets(partitions: Offsets) -> Offsets:
            if input_width(admin, self._config) != width:  # labels may lie unread in new ones
                raise KafkaFailure("the input has more partitions")
            return admin.end_offsets(partitions)

        parts = {partition.number: self._join.partitions[partition.number] for partition in starts}
        oldest = min((part.oldest_waiting() for part in parts.values()), default=FOREVER)
        self._tracker = WatermarkTracker(
            {number: part.watermark for number, part in parts.items()},
            self._model.log.reports,
            width,
            labels.grace_ms,
            Delivery(labels.wait_ms, labels.grace_ms, oldest, clock, self._config.churn_is_silence),
            LagCheck(end_offsets, clock),
            clock,
        )
        if self._customers:
            self._tracker.follow_merged(admin.end_offsets(starts, stable=True))
        elif labels.default:
            self._tracker.look_ahead(self._backlog(connection, starts))

    def prepare(self, before: Offsets, after: Offsets, polled: Batch | None) -> None:
        assert self._tracker
        if polled:
            self._tracker.observe(self._screen(polled))
        scores_due = bool(self._customers and self._customers.busy)
        self._tracker.before_batch(before, after, self._model.log.reports, scores_due)

    def flush(self, connection: Connection, outcomes: list[Outcome], ends: Offsets) -> None:
        assert self._tracker
        self._model.log.write_reports(connection.producer, self._tracker.own_reports())

    def report(self, status: Status) -> Status:
        if not self._tracker:
            return status
        lag, misaligned = self._tracker.label_lag, self._tracker.misaligned
        return replace(
            status, waiting=self._join.waiting, label_clock_lag=lag, misaligned=misaligned
        )

    def _backlog(self, connection: Connection, starts: Offsets) -> Iterator[tuple[Messages, Batch]]:
        ends = connection.admin.end_offsets(starts, stable=True)
        with closing(connection.client.consumer()) as consumer:
            consumer.assign(starts)
            for messages in connection.read_to(consumer, ends):
                hints = self._deserializer.may_have_labels(messages)
                chosen = messages.take(worth_reading(hints))
                yield chosen, self._screen(self._deserializer.deserialize(chosen))
