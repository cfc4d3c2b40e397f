"""Gives the watermarks what they need from Kafka. `labels.watermark` has all the rules."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from stream_nb.columns.batch import Batch, Fields
from stream_nb.config.labels_config import LabelsConfig
from stream_nb.engine.outcome import Outcome
from stream_nb.kafka.protocols import Messages, Offsets
from stream_nb.labels.join.join import LabelJoin
from stream_nb.labels.watermark.lag import LagCheck
from stream_nb.labels.watermark.lookahead import worth_reading
from stream_nb.labels.watermark.tracker import WatermarkTracker
from stream_nb.monitoring.status import Status
from stream_nb.service.inputs import MessageDeserializer
from stream_nb.service.stores.model_store import ModelStore
from stream_nb.service.stores.state_store import Connection, StateStore


class WatermarkStore(StateStore):
    """Its state is the replicas' label reports, which travel in the model log."""

    _tracker: WatermarkTracker | None = None

    def __init__(
        self, config: LabelsConfig, fields: Fields, join: LabelJoin, model: ModelStore
    ) -> None:
        self._config, self._join, self._model = config, join, model
        self._deserializer = MessageDeserializer(fields)

    def restore(self, connection: Connection, starts: Offsets) -> None:
        watermarks = {p.number: self._join.partitions[p.number].watermark for p in starts}
        admin = connection.admin
        width = max(
            (t.partitions for t in admin.describe({p.topic for p in starts}).values()), default=0
        )
        lag_check = LagCheck(admin, self._config.grace_ms, connection.clock)
        self._tracker = WatermarkTracker(watermarks, self._model.log.reports, width, lag_check)
        if self._config.default:
            self._tracker.look_ahead(self._backlog(connection, starts))

    def prepare(self, before: Offsets, after: Offsets, polled: Batch | None) -> None:
        assert self._tracker
        if polled:
            self._tracker.observe(polled)
        self._tracker.before_batch(before, after, self._model.log.reports)

    def flush(self, connection: Connection, outcomes: list[Outcome]) -> None:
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
                hints = self._deserializer.format.may_have_labels(messages.values())
                chosen = messages.take(worth_reading(hints))
                yield chosen, self._deserializer.deserialize(chosen)
