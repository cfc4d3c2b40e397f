"""Topics: found, created, and checked."""

import logging
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.errors import StreamNBError
from stream_nb.kafka.protocols import CALL_SECONDS, Admin, Client, KafkaFailure, Partition, Refused

log = logging.getLogger(__name__)

_RECORD_BYTES = 1_000_000
DAY_MS = str(86_400_000)
# Kafka deletes and compacts whole segments, so these bound how long dropped data lingers.
_PROMPT = {"segment.ms": DAY_MS, "segment.bytes": str(128 << 20)}


class InternalTopic(NamedTuple):
    """A topic that holds state. It is refused if its settings could lose any."""

    name: str
    partitions: int | None  # None: as many as the input has
    required: dict[str, str]
    preferred: dict[str, str]  # only where we create it


def open_admin(client: Client, config: KafkaConfig) -> Admin:
    """Make first contact, or say why that failed."""
    admin = None
    try:
        admin = client.admin()
        admin.partition_counts()
    except KafkaFailure as failure:
        if admin:
            admin.close()
        raise StreamNBError(
            f"cannot connect to Kafka at {config.bootstrap_servers}: {failure}\n"
            "Check that a broker is running there, kafka.bootstrap_servers and kafka.properties."
        ) from None
    return admin


def partitions_of(counts: Mapping[str, int], topics: Iterable[str]) -> list[Partition]:
    return [Partition(topic, number) for topic in topics for number in range(counts[topic])]


def ensure_topic(
    admin: Admin, topic: str, partitions: int, settings: Mapping[str, str] | None = None
) -> int:
    """Create the topic if it is missing. Return its partition count."""
    if count := admin.partition_counts().get(topic):
        return count
    try:
        admin.create_topic(topic, partitions, settings or {})
    except Refused as refusal:
        raise Refused(f"the topic {topic} is missing and we may not create it: {refusal}") from None
    log.info("Created the topic %s", topic)
    deadline = time.monotonic() + CALL_SECONDS
    while True:  # brokers hear of a new topic, and take up its partitions, a moment later
        try:
            counts = admin.partition_counts()
            admin.end_offsets(partitions_of(counts, [topic]))
            return counts[topic]
        except (KeyError, KafkaFailure):
            if time.monotonic() > deadline:
                raise KafkaFailure(f"the new topic {topic} did not come up") from None
            time.sleep(0.02)


def ensure_internal_topic(admin: Admin, topic: InternalTopic, input_partitions: int = 1) -> None:
    name, partitions = topic.name, topic.partitions or input_partitions
    settings = {**_PROMPT, "max.message.bytes": "1048588", **topic.preferred, **topic.required}
    if (count := ensure_topic(admin, name, partitions, settings)) != partitions:
        raise StreamNBError(f"the topic {name} has {count} partitions, and needs {partitions}")
    actual = admin.topic_settings(name)
    if not actual:
        raise Refused(f"cannot check the settings of {name}: grant the DescribeConfigs ACL")
    faults = [f"{key}={value}" for key, value in topic.required.items() if actual.get(key) != value]
    if int(actual["max.message.bytes"]) < _RECORD_BYTES:
        faults.append(f"max.message.bytes of at least {_RECORD_BYTES}")
    if faults:
        raise StreamNBError(f"the topic {name} could lose data: it needs {', '.join(faults)}")
