"""The two clients behind the port."""

from stream_nb.config import Config
from stream_nb.kafka.port import Client


def connect(config: Config) -> Client:
    """Check the client's settings. No connection is opened yet."""
    if config.kafka.client == "librdkafka":
        from stream_nb.kafka.clients.librdkafka import Librdkafka

        return Librdkafka(config)
    from stream_nb.kafka.clients.kafka_python.client import KafkaPython

    return KafkaPython(config)
