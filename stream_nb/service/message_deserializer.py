"""Polled messages become a batch, each by its topic's settings."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.batch import Batch
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import Schema
from stream_nb.config import Cluster, Config
from stream_nb.errors import ConfigError
from stream_nb.formats.deserializer import KEY_SCHEMA, VALUE_SCHEMA, Deserializer, Records, in_order
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer, is_framed
from stream_nb.kafka.protocols import Messages

if TYPE_CHECKING:
    from stream_nb.formats.registry.schema_cache import SchemaCache


def open_registry(config: Cluster, topics: Sequence[str], clock: Clock) -> SchemaCache | None:
    """Its libraries load only if the config has one. Nothing is asked of it yet."""
    if not config.schema_registry:
        return None
    from stream_nb.formats.registry.registry_client import RegistryClient
    from stream_nb.formats.registry.schema_cache import SchemaCache

    return SchemaCache(RegistryClient(config.schema_registry), topics, clock)


class MessageDeserializer:
    def __init__(self, config: Config, schemas: SchemaCache | None) -> None:
        self._has_registry, topics = schemas is not None, config.input_topics
        fields = list(map(config.fields_of, topics))
        alike = all(own == fields[0] for own in fields)
        self._formats = [_format(own, schemas) for own in (fields[:1] if alike else fields)]
        self._needs_timestamps = config.labels or any(own.time is None for own in fields)
        self._is_merged = bool(config.running_features) and len(topics) > 1
        self._numbers = {topic: number for number, topic in enumerate(topics)}
        self._empty = Batch.empty(Schema(fields[0].features))  # for each poll of an idle service

    def may_have_labels(self, messages: Messages) -> list[bool]:
        values = messages.values
        first, *others = (each.may_have_labels(values) for each in self._formats)
        return np.any([first, *others], 0).tolist() if others else first

    def deserialize(self, messages: Messages) -> Batch:
        """Raises `RegistryAway`."""
        if not messages:
            return self._empty

        def place(at: int) -> str:
            return "{}:{}".format(*messages.take([at]).places()[0])

        times = messages.timestamps if self._needs_timestamps else None
        records = Records(messages.values, place, messages.keys, times, messages.numbers)
        if self._has_registry:
            records.value_schemas = messages.header(VALUE_SCHEMA)
            records.key_schemas = messages.header(KEY_SCHEMA)
        if not (self._is_merged or self._formats[1:]):
            return _deserialized(self._formats[0], records)
        topics = list(map(self._numbers.__getitem__, messages.topics))
        records.topics = topics if self._is_merged else None
        if not self._formats[1:]:
            return _deserialized(self._formats[0], records)
        places = {topic: np.flatnonzero(np.equal(topics, topic)) for topic in set(topics)}
        return in_order(
            [(at, _deserialized(self._formats[n], records.take(at))) for n, at in places.items()]
        )


def json_values(
    messages: Messages,
    schemas: SchemaCache | None,
    write_time: Callable[[int], Any],
    tell: Callable[[str], None],
) -> list[bytes | None]:
    """Whole records, whatever their format. None is a tombstone, or one that `tell` hears of."""
    values, headers = messages.values, messages.header(VALUE_SCHEMA)
    if schemas:
        from stream_nb.formats.registry.as_json import as_json

        values, faults = as_json(values, headers, schemas, write_time)
        for detail, count in Counter(fault.detail for fault in faults.values()).most_common(5):
            tell(f"Skipped {count:,} of the records: {detail}")
    elif any(headers) or any(map(is_framed, values)):
        raise ConfigError("the records are framed for Schema Registry: set schema_registry.url")
    return values


def _format(fields: Fields, schemas: SchemaCache | None) -> Deserializer:
    if schemas is None:
        return JsonDeserializer(fields)
    from stream_nb.formats.registry.registry_deserializer import RegistryDeserializer

    return RegistryDeserializer(fields, schemas)


def _deserialized(deserializer: Deserializer, records: Records) -> Batch:
    keys = deserializer.keys(records)
    if keys is records.keys or keys == records.keys:
        return deserializer.deserialize(records)
    return replace(deserializer.deserialize(replace(records, keys=keys)), sent_keys=records.keys)
