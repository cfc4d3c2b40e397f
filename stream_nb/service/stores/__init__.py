"""Each kind of state. To add one, write a `StateStore` and put it in this list."""

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.monitoring.monitor import Monitor
from stream_nb.service.message_deserializer import MessageDeserializer
from stream_nb.service.stores.changelog_store import ChangelogStore
from stream_nb.service.stores.features_store import FeaturesStore
from stream_nb.service.stores.history_store import HistoryStore
from stream_nb.service.stores.model_store import ModelStore
from stream_nb.service.stores.monitor_store import MonitorStore
from stream_nb.service.stores.state_store import StateStore
from stream_nb.service.stores.watermark_store import WatermarkStore


def state_stores(
    config: Config,
    engine: Engine,
    model: ModelStore,
    deserializer: MessageDeserializer,
    monitor: Monitor,
) -> list[StateStore]:
    """They are called in this order."""
    stores: list[StateStore] = [model]
    if engine.customers:
        stores.append(FeaturesStore(config, engine.customers, model))
    if engine.join:
        stores.append(ChangelogStore(config.waiting_topic, engine.join.partitions))
        stores.append(WatermarkStore(config, engine, model, deserializer))
    stores.append(MonitorStore(monitor, model))
    if config.model.history:
        stores.append(HistoryStore(config, engine, model, monitor))
    return stores
