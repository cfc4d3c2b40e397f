"""The customers' rows in their changelog, and what their schedule needs from Kafka."""

from dataclasses import replace

from stream_nb.columns.batch import NEVER, Batch
from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import StreamNBError
from stream_nb.features.customers import Customers
from stream_nb.features.schedule_tracker import ScheduleTracker
from stream_nb.features.stream_time import WIDTH
from stream_nb.kafka.lag import LagCheck
from stream_nb.kafka.protocols import Offsets
from stream_nb.monitoring.status import Status
from stream_nb.service.inputs import input_width
from stream_nb.service.model_log.positions import Progress
from stream_nb.service.stores.changelog_store import ChangelogStore
from stream_nb.service.stores.model_store import ModelStore
from stream_nb.service.stores.state_store import Connection


class FeaturesStore(ChangelogStore):
    """The replicas' times travel in the model log, for the sake of quiet partitions."""

    _tracker: ScheduleTracker | None = None

    def __init__(self, config: Config, customers: Customers, model: ModelStore) -> None:
        super().__init__(config.features_topic, customers.partitions)
        self._config, self._customers, self._model = config, customers, model

    def restore(self, connection: Connection, starts: Offsets) -> None:
        admin, config, customers = connection.admin, self._config, self._customers
        super().restore(connection, starts)
        width = customers.placement.width = input_width(admin, config)
        stores = {partition.number: customers.partitions[partition.number] for partition in starts}
        for store in stores.values():
            if store.clocks.times[WIDTH] not in (0, width):
                raise StreamNBError(
                    "the input has more partitions than when its customers were stored, so their "
                    "events now go elsewhere. Backfill new topics, under another name."
                )
            store.clocks.times[WIDTH] = width
        if every := config.every_ms:
            backlog = admin.end_offsets(starts, stable=True)
            lag_check = LagCheck(admin.end_offsets, connection.clock)
            self._tracker = ScheduleTracker(
                stores, config.input_topics, every, backlog, lag_check, connection.clock
            )

    def prepare(self, before: Offsets, after: Offsets, polled: Batch | None) -> None:
        if self._tracker:
            self._tracker.before_batch(before, self._model.log.topic_times)
            if polled:
                self._tracker.observe(self._customers.screen(polled))

    def flush(self, connection: Connection, outcomes: list[Outcome], ends: Offsets) -> None:
        super().flush(connection, outcomes, ends)
        if self._tracker and self._customers.placement.width > 1:
            progress = Progress(topic_times=self._tracker.own_times())
            self._model.log.write_progress(connection.producer, progress)

    def report(self, status: Status) -> Status:
        stores = list(self._customers.partitions)
        times = [store.clocks.schedule_time for store in stores if self._tracker and len(store)]
        oldest = min(times, default=NEVER)
        return replace(
            status,
            customers=sum(map(len, stores)),
            schedule_time=None if oldest == NEVER else oldest / 1000,
        )
