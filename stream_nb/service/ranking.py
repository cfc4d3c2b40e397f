"""The highest scores in `output.latest_topic`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

import msgspec
import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.values import meaning
from stream_nb.config import Config
from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.kafka.consuming import read_to
from stream_nb.kafka.protocols import Client, Messages
from stream_nb.kafka.topics import open_admin, partitions_of
from stream_nb.service.message_deserializer import json_values, open_registry


class _Scored(msgspec.Struct, gc=False):
    probabilities: dict[str, float] = {}


_DECODE = msgspec.json.Decoder(_Scored).decode


def highest(
    config: Config,
    client: Client,
    count: int,
    wanted: str,
    tell: Callable[[str], None],
    clock: Clock = time,
) -> list[tuple[float, dict[str, Any]]]:
    """Predictions, with their probability of the class `wanted`.

    Any may yet be replaced until the topic's end, so they wait on disk, and only scores in memory.
    """
    schemas = open_registry(config, config.output_topics, clock)
    newest: dict[bytes | None, int] = {}
    scores, sizes, classes = [np.zeros(0)], [np.zeros(1, int)], set[str]()
    with tempfile.TemporaryFile() as spool:
        read = 0
        for messages in _messages(config, client, clock):
            values = [value or b"{}" for value in json_values(messages, schemas, int, tell)]
            found = _probabilities(values)
            classes.update(*found)
            names = [name for name in classes if meaning(name) == meaning(wanted)]
            own = [[each.get(name, -1.0) for each in found] for name in names]
            scores.append(np.array([[-1.0] * len(found), *own]).max(0))
            sizes.append(np.fromiter(map(len, values), int, len(values)))
            newest.update(zip(messages.keys, range(read, read := read + len(values)), strict=True))
            spool.write(b"".join(values))
        if classes and meaning(wanted) not in map(meaning, classes):
            raise ConfigError(
                f"name the class to rank by with --class: {', '.join(sorted(classes))}"
            )
        places, ends = (
            np.fromiter(newest.values(), int, len(newest)),
            np.concatenate(sizes).cumsum(),
        )
        current, ranked = np.concatenate(scores)[places], []
        for at in np.argsort(-current, kind="stable")[: min(count, int((current >= 0).sum()))]:
            start, end = ends[places[at] : places[at] + 2].tolist()
            spool.seek(start)
            ranked.append((float(current[at]), msgspec.json.decode(spool.read(end - start))))
    return ranked


def _messages(config: Config, client: Client, clock: Clock) -> Iterator[Messages]:
    if not (topic := config.output.latest_topic):
        raise ConfigError(
            f"top reads each id's newest score, so set output.latest_topic, such as "
            f"{config.name}-latest, and restart the service"
        )
    with closing(open_admin(client, config.kafka)) as admin, closing(client.consumer()) as consumer:
        if not (found := admin.describe([topic])):
            raise StreamNBError(f"the topic {topic} does not exist yet; `stream-nb run` creates it")
        partitions = partitions_of(found, [topic])
        consumer.assign(admin.first_offsets(partitions))
        yield from read_to(consumer, admin.end_offsets(partitions), clock=clock)


def _probabilities(values: list[bytes]) -> list[dict[str, float]]:
    """What is no prediction has none."""
    found: list[_Scored] = []
    decoding = map(_DECODE, values)
    while len(found) < len(values):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            found.extend(decoding)  # keeps what came before a failure, and resumes after it
            break
        found.append(_Scored())
    return [each.probabilities for each in found]
