"""Which of Kafka's errors would come again, and how they are worded for both clients."""

from confluent_kafka import KafkaError

from stream_nb.kafka.protocols import Partition, Refused

# Kafka's own numbers, which kafka-python calls `errno`.
LASTING = frozenset(
    {
        KafkaError.CLUSTER_AUTHORIZATION_FAILED,
        KafkaError.GROUP_AUTHORIZATION_FAILED,
        KafkaError.TOPIC_AUTHORIZATION_FAILED,
        KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        KafkaError.INVALID_RECORD,
        KafkaError.INVALID_TIMESTAMP,
        KafkaError.MSG_SIZE_TOO_LARGE,
        KafkaError.RECORD_LIST_TOO_LARGE,
        KafkaError.OFFSET_METADATA_TOO_LARGE,
        KafkaError.UNSUPPORTED_COMPRESSION_TYPE,
        KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT,
        KafkaError.TOPIC_EXCEPTION,
        KafkaError.INVALID_CONFIG,
        KafkaError.INVALID_PARTITIONS,
        KafkaError.INVALID_REPLICATION_FACTOR,
        KafkaError.POLICY_VIOLATION,
        KafkaError.INCONSISTENT_GROUP_PROTOCOL,
        KafkaError.INVALID_SESSION_TIMEOUT,
        KafkaError.INVALID_TRANSACTION_TIMEOUT,
    }
)
_ADVICE = {
    KafkaError.INVALID_RECORD: "A compacted topic refuses a record that has no key",
    KafkaError.MSG_SIZE_TOO_LARGE: "Raise its max.message.bytes",
    KafkaError.RECORD_LIST_TOO_LARGE: "Raise its segment.bytes",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Grant the Write ACL",
}


def unwritable(topic: str, code: int) -> Refused:
    """The broker's own text is left out, since it may quote the record."""
    advice = f". {_ADVICE[code]}" if code in _ADVICE else ""
    return Refused(f"the topic {topic} refuses our records: {KafkaError(code).name()}{advice}")


def unreadable(partition: Partition, offset: int, cause: str) -> Refused:
    return Refused(
        f"cannot read the record batch at offset {offset} of {partition}: {cause}. "
        "To go on without it, move the group's offset past it."
    )
