"""Reading the model out of its log, and putting one in, from outside the service."""

from contextlib import closing
from threading import Lock
from uuid import uuid4

from stream_nb.config import Config
from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients import connect
from stream_nb.kafka.model_log.entries import Imported
from stream_nb.kafka.model_log.log import append, load_log
from stream_nb.kafka.topics import open_admin, prepare_model_topic
from stream_nb.model import snapshot
from stream_nb.model.model import Model


def export_model(config: Config) -> Model:
    client = connect(config)
    with closing(open_admin(client, config)) as admin, closing(client.reader()) as reader:
        if config.model_topic not in admin.partition_counts():
            raise StreamNBError(f"there is no model yet: the topic {config.model_topic} is missing")
        return load_log(config, admin, reader, Lock(), lambda: None).model


def import_model(config: Config, data: bytes) -> Model:
    """The snapshot is opened first: one that replicas could not load must never reach the log."""
    model = snapshot.loads(data, config.feature_schema, config.model_settings)
    client = connect(config)
    with closing(open_admin(client, config)) as admin:
        prepare_model_topic(admin, config)
    with closing(client.writer(f"{config.name}-{uuid4()}")) as writer:
        writer.begin()
        append(writer, config, Imported(data), uuid4().hex, 1)
        writer.commit()
    return model
