"""Start-up, and the one answer to every Kafka failure: a new session."""

import gc
import logging
from contextlib import ExitStack, closing, suppress

from stream_nb.config import Config, EventsConfig
from stream_nb.engine.engine import Engine
from stream_nb.engine.monitor import monitor
from stream_nb.events.batch import Records
from stream_nb.kafka.inputs import new_group_offsets
from stream_nb.kafka.port import Client, KafkaFailure
from stream_nb.kafka.replica import Replica
from stream_nb.kafka.session import Session, Stopped
from stream_nb.model import model

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


def serve(replica: Replica, client: Client) -> None:
    """Run until `replica.stopping` is set. The topics must exist."""
    warm_up(replica.config)
    # A batch makes thousands of short-lived objects, each of which counts toward a collection.
    gc.freeze()
    gc.set_threshold(100_000)
    with closing(client.admin()) as admin:
        replica.new_group_offsets = new_group_offsets(admin, replica.config)
    with closing(replica.engine), suppress(Stopped):
        while not replica.stopping.is_set():
            with ExitStack() as resources:
                try:
                    Session(replica, client, resources).run()
                except KafkaFailure as failure:
                    log.warning("Kafka failed, so we go back to what is committed: %s", failure)
                finally:
                    replica.status.ready = False
                    replica.status.partitions = 0
            replica.stopping.wait(_RETRY_SECONDS)
    log.info("Stopped")


def warm_up(config: Config) -> None:
    """Compile before joining the group: a pause of seconds would time out a transaction."""
    model.warm_up()
    monitor.warm_up()
    sample = {"events": EventsConfig(label="y"), "features": {"x": "numeric"}}
    with closing(Engine(config.model_copy(update=sample))) as engine:
        engine.process(Records([b'{"x": 1}'], str, [b"key"], [0]))
