"""Several topics as one stream, in order of event time within each partition number.

A record waits while another topic has unread records that may be older. One that is read to its
end holds nothing up. A partition's own order is always kept, since offsets need that.
"""

from collections.abc import Sequence

import numpy as np

from stream_nb.columns.batch import FOREVER, MAX_FUTURE_MS, NO_TIME, Batch
from stream_nb.columns.times import is_disordered
from stream_nb.config import Config
from stream_nb.kafka.protocols import POLL_RECORDS, Consumer, Messages, Offsets, Partition
from stream_nb.service.inputs import InputQueue
from stream_nb.service.message_deserializer import MessageDeserializer
from stream_nb.service.stores.state_store import Connection

BUFFERED = 8_000  # records of a partition, at which it is paused
_ENDS_SECONDS = 0.25
_DAY_MS = 86_400_000
_FIRST, _LAST = -(2**50), 2**50  # as times


class _Buffer:
    """One partition's records that are not yet merged, each with the time at which it goes."""

    def __init__(self) -> None:
        self.held: tuple[Messages, Batch] | None = None
        self.times = np.arange(0)
        self.reached = _FIRST  # no unread record is older, unless it is late
        self._taken_to = _FIRST

    def extend(self, messages: Messages, batch: Batch, now: int, tolerance: int) -> None:
        if self.held:
            messages = Messages.concat([self.held[0], messages])
            batch = Batch.concat([self.held[1], batch])
        self.held, latest = (messages, batch), now + MAX_FUTURE_MS
        dated = (batch.events.times > NO_TIME) & (batch.events.times <= latest)
        places, own = batch.events.positions[dated], batch.events.times[dated]
        undated = len(batch) - 1 - places.max(initial=-1)
        if is_disordered(own, self._taken_to, tolerance) or undated > BUFFERED // 4:
            # Anything may follow, so it is read ahead. That is safe: no score sees the future.
            self.times, self.reached = np.full(len(batch), _FIRST), _FIRST
            return
        # One date that is too far ahead holds nothing back. What has no date goes with the next.
        times = np.full(len(batch), _LAST)
        times[places] = np.append(np.minimum(own[:-1], own[1:]), own[-1:])
        self.reached = int(times[places[:-1]].max(initial=self._taken_to))
        times[places] = np.maximum.accumulate(times[places])
        times = np.minimum.accumulate(times[::-1])[::-1].copy()
        for at, time in batch.statements.items():
            times[at] = min(time + 1, latest)
        self.times = np.maximum.accumulate(np.maximum(times, self._taken_to))

    def take(self, count: int) -> tuple[Messages, Batch]:
        assert self.held
        messages, batch = self.held
        self._taken_to = min(int(self.times[count - 1]), self.reached)
        self.times = self.times[count:]
        self.held = (messages.after(count), batch.after(count)) if len(self.times) else None
        return messages.first(count), batch.first(count)


class MergedQueue(InputQueue):
    def __init__(
        self,
        config: Config,
        connection: Connection,
        consumer: Consumer,
        deserializer: MessageDeserializer,
        starts: Offsets,
    ) -> None:
        super().__init__(consumer, deserializer, starts)
        self._topics, self._admin, self._clock = (
            config.input_topics,
            connection.admin,
            connection.clock,
        )
        self._tolerance = config.every_ms or _DAY_MS
        self._buffers = {partition: _Buffer() for partition in starts}
        self._numbers = sorted({partition.number for partition in starts})
        self._paused: set[Partition] = set()
        self._fetched, self._ends, self._next_ends = starts, starts, 0.0

    def _next(self, seconds: float) -> tuple[Messages, Batch]:
        if parts := self._ready():
            self.drained = False
        else:
            messages, batch = super()._next(seconds)
            self._fetched = self.polled
            self._buffer(messages, batch)
            parts = self._ready() or [(messages.first(0), batch.first(0))]
        held = {p: b.held[0].offsets[0] for p, b in self._buffers.items() if b.held}
        self.polled = self._fetched | held
        self._pause_the_full()
        return _joined(parts)

    def _buffer(self, messages: Messages, batch: Batch) -> None:
        feeds = batch.partition_numbers() * len(self._topics) + batch.topic_numbers()
        now = int(self._clock.time() * 1000)
        for feed in np.flatnonzero(np.bincount(feeds)).tolist():
            number, topic = divmod(feed, len(self._topics))
            own = np.flatnonzero(feeds == feed)
            part = messages, batch
            if len(own) < len(batch):
                part = messages.take(own.tolist()), batch.take(own)
            self._buffers[Partition(self._topics[topic], number)].extend(
                *part, now, self._tolerance
            )
        if messages and self._clock.monotonic() >= self._next_ends:
            self._ends = self._admin.end_offsets(self._buffers, stable=True)
            self._next_ends = self._clock.monotonic() + _ENDS_SECONDS

    def _ready(self) -> list[tuple[Messages, Batch]]:
        """Of equal times, those of the topic that the config lists first come first."""
        ready: list[tuple[Messages, Batch]] = []
        width = len(self._topics)
        for number in self._numbers:
            partitions = [Partition(topic, number) for topic in self._topics]
            buffers = list(map(self._buffers.__getitem__, partitions))
            unread = [
                buffers[place].reached * width + place
                for place, partition in enumerate(partitions)
                if self._fetched[partition] < self._ends[partition]
            ]
            parts, ranks = [], []
            for place, buffer in enumerate(buffers):
                own = buffer.times * width + place
                limit = max(min(unread, default=FOREVER), _FIRST * width + width - 1)
                if count := int(own.searchsorted(limit, "right")):
                    parts.append(buffer.take(count))
                    ranks.append(own[:count])
            if len(parts) > 1:
                (messages, batch), order = (
                    _joined(parts),
                    np.concatenate(ranks).argsort(kind="stable"),
                )
                parts = [(messages.take(order.tolist()), batch.take(order))]
            ready += parts
            if sum(len(batch) for _, batch in ready) >= POLL_RECORDS:
                break
        return ready

    def _pause_the_full(self) -> None:
        """Not one whose records wait for its own next ones, as they do after a statement."""
        full = {
            partition
            for partition, buffer in self._buffers.items()
            if len(buffer.times) >= (BUFFERED // 2 if partition in self._paused else BUFFERED)
            and buffer.times[BUFFERED // 4] <= buffer.reached
        }
        if full != self._paused:
            self._consumer.pause(full)
            self._paused = full


def _joined(parts: Sequence[tuple[Messages, Batch]]) -> tuple[Messages, Batch]:
    messages, batches = zip(*parts, strict=True)
    return Messages.concat(messages), Batch.concat(batches)
