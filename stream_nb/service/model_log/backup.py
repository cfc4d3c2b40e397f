"""Reading the model out of its log, and putting one in, from outside the service."""

import time
from contextlib import closing
from uuid import uuid4

from stream_nb.config import Config
from stream_nb.engine.fit import check_model
from stream_nb.errors import StreamNBError
from stream_nb.kafka.protocols import Client
from stream_nb.kafka.topics import ensure_internal_topic, open_admin, replication_factor
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.service.model_log.entries import ImportEntry
from stream_nb.service.model_log.log import ModelLog, append, model_topic
from stream_nb.service.model_log.positions import Target


def export_model(config: Config, client: Client) -> Model:
    with closing(open_admin(client, config.kafka)) as admin:
        if not admin.describe([config.model_topic]):
            raise StreamNBError(f"there is no model yet: the topic {config.model_topic} is missing")
        with closing(client.consumer()) as consumer:
            model_log = ModelLog(config.model_topic, admin, consumer, lambda: None, time)
            return model_log.load(config.feature_schema, config.model_settings)


def import_model(config: Config, client: Client, data: bytes) -> Model:
    """The snapshot is opened first: one that replicas could not load must never reach the log."""
    model = snapshot.loads(data, config.feature_schema, config.model_settings)
    check_model(config, model)
    with closing(open_admin(client, config.kafka)) as admin:
        replicas = replication_factor(admin, config.kafka, config.input_topics)
        ensure_internal_topic(admin, model_topic(config.model_topic), replicas)
        with closing(client.consumer()) as consumer:
            model_log = ModelLog(config.model_topic, admin, consumer, lambda: None, time)
            model_log.scan()
    if running := model_log.target:
        snapshot.check_classes(model.classes, running.classes, "the running model")
    entry = ImportEntry(memoryview(data), Target(config.target, list(model.classes)))
    with closing(client.producer(f"{config.name}-{uuid4()}")) as producer:
        producer.begin()
        append(producer, config.model_topic, entry, uuid4().hex, 1)
        producer.commit()
    return model
