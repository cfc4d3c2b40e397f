"""`stream-nb tail`"""

import sys
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import config_option

if TYPE_CHECKING:
    from collections.abc import Iterator

    from stream_nb.config import Config
    from stream_nb.kafka.protocols import Messages


@click.command("tail")
@config_option
@click.option("--new", is_flag=True, help="Skip the predictions that are already there.")
@click.option("--exit", "stop", is_flag=True, help="Stop at the topic's present end.")
def command(config: Config, new: bool, stop: bool) -> None:
    """Print committed predictions as JSON, as they come, starting with the oldest."""
    from stream_nb.service.message_deserializer import json_values, open_registry

    schemas = open_registry(config, [config.output_topic], time)
    with suppress(KeyboardInterrupt):
        for batch in _batches(config, new, stop):
            values = filter(None, json_values(batch, schemas, int, notice))
            sys.stdout.buffer.write(b"".join(value + b"\n" for value in values))
            sys.stdout.buffer.flush()


def _batches(config: Config, new: bool, stop: bool) -> Iterator[Messages]:
    from stream_nb.errors import StreamNBError
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.consuming import read_to
    from stream_nb.kafka.protocols import KafkaFailure
    from stream_nb.kafka.topics import open_admin, partitions_of

    client = connect(config.kafka, config.name)
    with closing(open_admin(client, config.kafka)) as admin, closing(client.consumer()) as consumer:
        found = admin.describe([config.output_topic])
        if not found:
            raise StreamNBError(
                f"the topic {config.output_topic} does not exist yet; `stream-nb run` creates it"
            )
        partitions = partitions_of(found, [config.output_topic])
        ends = admin.end_offsets(partitions)
        consumer.assign(ends if new else admin.first_offsets(partitions))
        yield from read_to(consumer, ends)
        while not stop:
            try:
                yield consumer.poll(0.2)
            except KafkaFailure as failure:
                notice(f"Kafka failed, so we try again: {failure}")
                time.sleep(1)
                with suppress(KafkaFailure):
                    at, firsts = consumer.positions(), admin.first_offsets(partitions)
                    consumer.assign({p: max(at[p], firsts[p]) for p in partitions})
