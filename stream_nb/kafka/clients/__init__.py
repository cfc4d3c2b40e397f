"""The two clients."""

from typing import cast

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.kafka.clients.deadlines import Guarded
from stream_nb.kafka.protocols import Client


def connect(config: KafkaConfig, name: str) -> Client:
    """Check the client's settings. No connection is opened yet."""
    if config.client == "librdkafka":
        from stream_nb.kafka.clients.librdkafka import Librdkafka

        return cast(Client, Guarded(Librdkafka(config, name)))
    from stream_nb.kafka.clients.kafka_python.client import KafkaPython

    return cast(Client, Guarded(KafkaPython(config, name)))
