"""The topics that a service needs: found, created, and checked."""

import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import closing

from stream_nb.config import Config
from stream_nb.errors import StreamNBError
from stream_nb.kafka.port import CALL_SECONDS, Admin, Client, KafkaFailure, Partition, Refused

log = logging.getLogger(__name__)

_RECORD_BYTES = 1_000_000
_MODEL = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_WAITING = {"cleanup.policy": "compact"}
_DAY = str(86_400_000)
# Kafka deletes and compacts whole segments, so these bound how long dropped data lingers.
_PROMPT = {"segment.ms": _DAY, "segment.bytes": str(128 << 20)}


def open_admin(client: Client, config: Config) -> Admin:
    """Make first contact, or say why that failed."""
    admin = None
    try:
        admin = client.admin()
        admin.partition_counts()
    except KafkaFailure as failure:
        if admin:
            admin.close()
        raise StreamNBError(
            f"cannot connect to Kafka at {config.kafka.bootstrap_servers}: {failure}\n"
            "Check that a broker is running there, kafka.bootstrap_servers and kafka.properties."
        ) from None
    return admin


def partitions_of(counts: Mapping[str, int], topics: Iterable[str]) -> list[Partition]:
    return [Partition(topic, number) for topic in topics for number in range(counts[topic])]


def prepare_topics(client: Client, config: Config) -> None:
    with closing(open_admin(client, config)) as admin:
        counts = admin.partition_counts()
        for topic in config.input_topics:
            if topic not in counts:
                raise StreamNBError(
                    f"the input topic {topic} does not exist, or no ACL lets us describe it. "
                    "Create it (`stream-nb send` does), or correct kafka.input_topics."
                )
        widths = {topic: counts[topic] for topic in config.input_topics}
        width = max(widths.values())
        if config.labels and min(widths.values()) != width:
            listed = ", ".join(f"{topic} has {count}" for topic, count in widths.items())
            raise StreamNBError(
                f"with labels.wait, input topics need equal partition counts: {listed}"
            )
        ensure_topic(admin, config.output_topic, width)
        ensure_topic(admin, config.rejected_topic, 1)
        prepare_model_topic(admin, config)
        if config.labels:
            extra = {**_PROMPT, "max.compaction.lag.ms": _DAY}
            _prepare_internal(admin, config.waiting_topic, width, _WAITING, extra)


def prepare_model_topic(admin: Admin, config: Config) -> None:
    _prepare_internal(admin, config.model_topic, 1, _MODEL, _PROMPT)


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


def _prepare_internal(
    admin: Admin, topic: str, partitions: int, needed: dict[str, str], extra: dict[str, str]
) -> None:
    """An operator may have made the topic. It is refused if its settings would lose data."""
    roomy = {"max.message.bytes": "1048588"}
    count = ensure_topic(admin, topic, partitions, {**needed, **extra, **roomy})
    if count != partitions:
        raise StreamNBError(f"the topic {topic} has {count} partitions, and needs {partitions}")
    actual = admin.topic_settings(topic)
    if not actual:
        raise Refused(f"cannot check the settings of {topic}: grant the DescribeConfigs ACL")
    faults = [f"{key}={value}" for key, value in needed.items() if actual.get(key) != value]
    if int(actual["max.message.bytes"]) < _RECORD_BYTES:
        faults.append(f"max.message.bytes of at least {_RECORD_BYTES}")
    if faults:
        raise StreamNBError(f"the topic {topic} could lose data: it needs {', '.join(faults)}")
