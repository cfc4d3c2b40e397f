"""Topics: found, created, and checked."""

import logging
import time
from collections.abc import Collection, Iterable, Mapping
from itertools import compress, product
from typing import NamedTuple

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.errors import StreamNBError
from stream_nb.kafka.protocols import (
    CALL_SECONDS,
    Admin,
    Client,
    KafkaFailure,
    LoginFailure,
    Partition,
    Refused,
    TopicInfo,
)

log = logging.getLogger(__name__)

_RECORD_BYTES = 1_000_000
_UNCLEAN = "unclean.leader.election.enable"
DAY_MS = str(86_400_000)
# Kafka deletes and compacts whole segments, so these bound how long dropped data lingers.
_PROMPT = {"segment.ms": DAY_MS, "segment.bytes": str(128 << 20)}
# What such a topic needs, and what makes Kafka soon drop the records that were replaced.
COMPACTED = {"cleanup.policy": "compact"}, _PROMPT | {"max.compaction.lag.ms": DAY_MS}


class InternalTopic(NamedTuple):
    """A topic that holds state. It is refused if its settings could lose any."""

    name: str
    partitions: int | None  # None: as many as the input has
    required: dict[str, str]
    preferred: dict[str, str]  # only where we create it


def open_admin(client: Client, config: KafkaConfig) -> Admin:
    """Make first contact, or say why that failed."""
    try:
        return client.admin()
    except LoginFailure as failure:
        raise StreamNBError(str(failure)) from None
    except KafkaFailure as failure:
        raise StreamNBError(
            f"cannot connect to Kafka at {config.bootstrap_servers}: {failure}\n"
            "Check that a broker is running there, kafka.bootstrap_servers and kafka.properties."
        ) from None


def partitions_of(found: Mapping[str, TopicInfo], topics: Iterable[str]) -> list[Partition]:
    return [Partition(topic, n) for topic in topics for n in range(found[topic].partitions)]


def replication_factor(admin: Admin, config: KafkaConfig, inputs: Collection[str]) -> int | None:
    """For the topics that we create: as configured, or the most of the inputs' and the broker's.

    None stands for the broker's default, where we may not ask for it and the inputs have one copy.
    """
    if config.replication_factor:
        return config.replication_factor
    most = max((info.replicas for info in admin.describe(inputs).values()), default=1)
    if default := admin.default_replicas():
        return max(most, default)
    return most if most > 1 else None


def ensure_topic(
    admin: Admin,
    topic: str,
    partitions: int,
    replicas: int | None,
    required: Mapping[str, str] | None = None,
    preferred: Mapping[str, str] | None = None,
) -> TopicInfo:
    """Create the topic if it is missing."""
    if info := admin.describe([topic]).get(topic):
        return info
    _create(admin, topic, partitions, replicas, required or {}, preferred or {})
    log.info("Created the topic %s", topic)
    deadline = time.monotonic() + CALL_SECONDS
    while topic not in (found := admin.describe([topic])):  # brokers hear of it a moment later
        if time.monotonic() > deadline:
            raise KafkaFailure(f"the new topic {topic} did not come up")
        time.sleep(0.02)
    admin.end_offsets(partitions_of(found, [topic]))  # waits for its leaders
    return found[topic]


def ensure_internal_topic(
    admin: Admin, topic: InternalTopic, replicas: int | None, input_partitions: int = 1
) -> None:
    name, partitions = topic.name, topic.partitions or input_partitions
    info = ensure_topic(
        admin, name, partitions, replicas, topic.required, _PROMPT | topic.preferred
    )
    if info.partitions != partitions:
        raise StreamNBError(
            f"the topic {name} has {info.partitions} partitions, and needs {partitions}"
        )
    try:
        actual = admin.topic_settings(name)
    except Refused:
        raise Refused(
            f"cannot check the settings of {name}: grant the DescribeConfigs ACL"
        ) from None
    faults = [f"{key}={value}" for key, value in topic.required.items() if actual.get(key) != value]
    if int(actual["max.message.bytes"]) < _RECORD_BYTES:
        faults.append(f"max.message.bytes of at least {_RECORD_BYTES}")
    if faults:
        raise StreamNBError(f"the topic {name} could lose data: it needs {', '.join(faults)}")
    if info.replicas < (replicas or 1):
        log.error(
            "The topic %s has a replication factor of %d, and needs %d: the loss of a broker could "
            "lose its state. Raise it with kafka-reassign-partitions.sh",
            name,
            info.replicas,
            replicas,
        )
    if info.replicas > 1 and actual.get(_UNCLEAN) == "true":
        log.error("The topic %s could lose state in an election: set %s=false", name, _UNCLEAN)


def _create(
    admin: Admin,
    topic: str,
    partitions: int,
    replicas: int | None,
    required: Mapping[str, str],
    preferred: Mapping[str, str],
) -> None:
    """A hosted cluster's policy may forbid settings, so those that matter least are given up."""
    groups: list[Mapping[str, str]] = [{_UNCLEAN: "false"}]
    if replicas:  # a write needs half of the copies, so one of three brokers may be down
        groups.append({"min.insync.replicas": str((replicas + 1) // 2)})
    if required:
        groups += [{"max.message.bytes": "1048588"}, preferred]
    # Every choice of groups, in an order that keeps an earlier one at the cost of all later ones.
    for kept in product((True, False), repeat=len(groups)):
        settings = {key: value for group in compress(groups, kept) for key, value in group.items()}
        try:
            admin.create_topic(topic, partitions, replicas, {**settings, **required})
        except Refused as refusal:
            cause = str(refusal)
        else:
            if left := [key for group in groups for key in group if key not in settings]:
                log.warning("The cluster does not let us set %s on %s", ", ".join(left), topic)
            return
    raise Refused(f"the topic {topic} is missing and we may not create it: {cause}")
