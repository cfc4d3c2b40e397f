"""The input partitions that this replica owns, and how far it has come in each."""

import logging
from collections.abc import Sequence
from datetime import datetime

from stream_nb.config import Config
from stream_nb.events.batch import Records
from stream_nb.kafka.port import Admin, Batch, Offsets, Partition, Reader
from stream_nb.kafka.topics import partitions_of

log = logging.getLogger(__name__)


def new_group_offsets(admin: Admin, config: Config) -> Offsets:
    """Where `kafka.start` points now. A partition that is left out begins at its oldest record."""
    start = config.kafka.start
    if start == "earliest":
        return {}
    partitions = partitions_of(admin.partition_counts(), config.input_topics)
    ends = admin.end_offsets(partitions, stable=True)
    if isinstance(start, datetime):
        return ends | admin.offsets_at(partitions, max(0, int(start.timestamp() * 1000)))
    return ends


def starting_offsets(
    admin: Admin, partitions: Sequence[Partition], wanted: Offsets
) -> tuple[Offsets, int]:
    """The offsets to read from, and how many records expired before they could be read."""
    firsts, ends = admin.first_offsets(partitions), admin.end_offsets(partitions)
    starts, expired = {}, 0
    for partition in partitions:
        first = firsts[partition]
        offset = wanted.get(partition, first)
        if offset < first:
            log.warning(
                "%d records of %s expired before they were read; going on from the oldest",
                first - offset,
                partition,
            )
            expired += first - offset
        elif offset > ends[partition]:
            log.warning("%s ends before our offset, as if made anew; reading it whole", partition)
            offset = first
        starts[partition] = max(offset, first)
    return starts, expired


def to_records(batch: Batch, config: Config) -> Records:
    def place(at: int) -> str:
        partition, offset = next(batch.places([at]))
        return f"{partition}:{offset}"

    return Records(
        batch.values(),
        place,
        batch.keys(),
        batch.timestamps() if config.events.time is None else None,
        batch.numbers() if config.labels else None,
    )


class Inputs:
    """The engine may take only the first part of a batch. The rest is offered again."""

    def __init__(self, config: Config, reader: Reader, starts: Offsets) -> None:
        self._config, self._reader = config, reader
        self._rest: tuple[Batch, Records] | None = None
        self.drained = False  # the last poll left nothing at hand
        reader.assign(starts)

    def peek(self, seconds: float) -> tuple[Batch, Records]:
        if self._rest is None:
            batch = self._reader.poll(seconds)
            self._rest = batch, to_records(batch, self._config)
            self.drained = len(batch) < self._reader.batch_size
        return self._rest

    def take(self, count: int) -> None:
        assert self._rest is not None
        batch, records = self._rest
        self._rest = (batch.after(count), records.after(count)) if count < len(batch) else None

    def positions(self) -> Offsets:
        """For each partition, the first offset that has not been dealt with."""
        positions = self._reader.positions()
        if self._rest is not None:
            batch = self._rest[0]
            positions.update(batch.places(range(len(batch) - 1, -1, -1)))
        return positions
