"""Reading the model out of its log, and putting one in, from outside the service."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from uuid import uuid4

from stream_nb.clock import Clock
from stream_nb.config import Config
from stream_nb.config.durations import parse_moment
from stream_nb.engine.fit import check_model
from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.kafka.protocols import Admin, Client, KafkaFailure
from stream_nb.kafka.topics import ensure_internal_topic, open_admin, replication_factor
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.monitoring.status import KeptSnapshot
from stream_nb.service.model_log.entries import ImportEntry
from stream_nb.service.model_log.kept_snapshots import History
from stream_nb.service.model_log.log import ModelLog, append, model_topic, scanned
from stream_nb.service.model_log.positions import Target

Tell = Callable[[str], None]


def export_model(config: Config, client: Client) -> Model:
    with closing(open_admin(client, config.kafka)) as admin:
        if not admin.describe([config.model_topic]):
            raise StreamNBError(f"there is no model yet: the topic {config.model_topic} is missing")
        return _loaded(config, client, admin, time)[0]


def import_model(
    config: Config,
    client: Client,
    data: bytes,
    tell: Tell = lambda _: None,
    cause: str = "import",
    clock: Clock = time,
) -> Model:
    """The snapshot is opened first: one that replicas could not load must never reach the log."""
    model = snapshot.loads(data, config.feature_schema, config.model_settings)
    check_model(config, model)
    with closing(open_admin(client, config.kafka)) as admin:
        replicas = replication_factor(admin, config.kafka, config.input_topics)
        ensure_internal_topic(admin, model_topic(config.model_topic), replicas)
        if running := scanned(config.model_topic, client, admin, clock).target:
            snapshot.check_classes(model.classes, running.classes, "the running model")
        keep_current(config, client, admin, cause, tell, clock)
    entry = ImportEntry(memoryview(data), Target(config.target, list(model.classes)))
    with closing(client.producer(f"{config.name}-{uuid4()}")) as producer:
        producer.begin()
        append(producer, config.model_topic, entry, uuid4().hex, 1)
        producer.commit()
    return model


def list_history(config: Config, client: Client, clock: Clock = time) -> list[KeptSnapshot]:
    with closing(open_admin(client, config.kafka)) as admin:
        return History(config, client, admin, clock).snapshots()


def roll_back(
    config: Config, client: Client, to: str, tell: Tell, clock: Clock = time
) -> KeptSnapshot:
    with closing(open_admin(client, config.kafka)) as admin:
        history = History(config, client, admin, clock)
        chosen = _chosen(history.snapshots(), to.strip())
        data = history.fetch(chosen)
    if chosen.label != config.target:
        raise ConfigError(f"{chosen.id} predicts {chosen.label!r}, not {config.target!r}")
    import_model(config, client, data, tell, "rollback", clock)
    return chosen


def keep_current(
    config: Config, client: Client, admin: Admin, cause: str, tell: Tell, clock: Clock
) -> None:
    """Before it is replaced. Only a failure that may pass stops the command."""
    if not config.model.history:
        return
    try:
        model, target = _loaded(config, client, admin, clock)
        if model.version:
            label = (target and target.label) or config.target
            kept = History(config, client, admin, clock).keep(model, label, cause, None)[-1]
            tell(f"The model until now is kept as {kept.id}, for `stream-nb model rollback`")
    except KafkaFailure:
        raise
    except StreamNBError as error:
        tell(f"The model until now could not be kept: {error}")


def in_iso(seconds: float) -> str:
    """Rounded up, so that a snapshot is not after the time that is shown for it."""
    return datetime.fromtimestamp(math.ceil(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _loaded(
    config: Config, client: Client, admin: Admin, clock: Clock
) -> tuple[Model, Target | None]:
    with closing(client.consumer()) as consumer:
        model_log = ModelLog(config.model_topic, admin, consumer, lambda: None, clock)
        return model_log.load(config.feature_schema, config.model_settings), model_log.target


def _chosen(kept: list[KeptSnapshot], to: str) -> KeptSnapshot:
    if not kept:
        raise StreamNBError("no snapshot has been kept; see model.history")
    if named := [each for each in kept if each.id == to.lower()]:
        return named[0]
    try:
        moment = parse_moment(to, "an id from `stream-nb model history`, or ")
    except ValueError as error:
        raise ConfigError(f"--to: {error}") from None
    if not (earlier := [each for each in kept if each.time <= moment.timestamp()]):
        raise ConfigError(f"--to: the oldest kept snapshot is from {in_iso(kept[0].time)}")
    return earlier[-1]
