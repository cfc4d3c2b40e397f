"""Reading partitions up to known ends."""

import time
from collections.abc import Callable, Iterator

from stream_nb.kafka.port import STABLE_SECONDS, Batch, KafkaFailure, Offsets, Reader

Pulse = Callable[[], None]  # called all through a long job; it raises to call the job off


def reached(positions: Offsets, ends: Offsets) -> bool:
    return all(positions[partition] >= end for partition, end in ends.items())


def read_to(reader: Reader, ends: Offsets, pulse: Pulse) -> Iterator[Batch]:
    """Goes by position, since a topic may end in a marker or an aborted transaction."""
    last, moved = None, time.monotonic()
    while not reached(positions := reader.positions(), ends):
        pulse()
        if positions != last:
            last, moved = positions, time.monotonic()
        elif time.monotonic() - moved > STABLE_SECONDS:
            raise KafkaFailure(
                f"reading {next(iter(ends)).topic} has stalled; does a transaction hang in it?"
            )
        if batch := reader.poll(0.02):
            yield batch
