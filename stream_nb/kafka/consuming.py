"""Reading partitions up to known ends."""

import time
from collections.abc import Callable, Iterator

from stream_nb.clock import Clock
from stream_nb.kafka.protocols import STABLE_SECONDS, Consumer, KafkaFailure, Messages, Offsets

Heartbeat = Callable[[], None]  # called all through a long job; it raises to call the job off


def reached(positions: Offsets, ends: Offsets) -> bool:
    return all(positions[partition] >= end for partition, end in ends.items())


def read_to(
    consumer: Consumer, ends: Offsets, heartbeat: Heartbeat = lambda: None, clock: Clock = time
) -> Iterator[Messages]:
    """Goes by position, since a topic may end in a marker or an aborted transaction."""
    last, moved = None, clock.monotonic()
    while not reached(positions := consumer.positions(), ends):
        heartbeat()
        if positions != last:
            last, moved = positions, clock.monotonic()
        elif clock.monotonic() - moved > STABLE_SECONDS:
            raise KafkaFailure(
                f"reading {next(iter(ends)).topic} has stalled; does a transaction hang in it?"
            )
        if batch := consumer.poll(0.02):
            yield batch
