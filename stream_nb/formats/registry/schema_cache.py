"""The schemas that records have named. A flood of unknown ids does not reach the registry.

Only so many ids a second may turn out unknown. Past that, an id is looked up only if the input
topics' subjects list it.
"""

import json
import logging
import math
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Literal

from stream_nb.clock import Clock
from stream_nb.errors import StreamNBError
from stream_nb.formats.decoded import Fault
from stream_nb.formats.registry.readers import RecordTypes
from stream_nb.formats.registry.registry_client import Registered, RegistryClient, SchemaId

log = logging.getLogger(__name__)

Found = RecordTypes | Literal["JSON"] | Fault

_MISSES_AT_ONCE, _MISSES_A_SECOND = 20, 5
_UNKNOWN_SECONDS = 5.0  # for which a miss, or a list of ids, is believed
_LISTING_SECONDS = 0.2  # between lists, while ids come that may be new
_SPREAD_SECONDS = 0.2  # for a new schema to reach all of a registry's nodes
_NEW_IDS = 10_000  # a registry counts up, so only those so far above the known ones may be new
_MAX_ID = 2**31 - 1


class SchemaCache:
    def __init__(self, client: RegistryClient, topics: Sequence[str], clock: Clock) -> None:
        self.client, self._clock = client, clock
        self._prefixes = tuple(f"{topic}-" for topic in topics)
        self._known: dict[SchemaId, Found] = {}
        self._missed: dict[SchemaId, float] = {}  # and when
        self._misses_left, self._counted = float(_MISSES_AT_ONCE), clock.monotonic()
        self._listed: set[SchemaId] = set()
        self._listed_at, self._highest = -math.inf, 0

    def find(self, ids: Sequence[SchemaId]) -> dict[SchemaId, Found]:
        """Give the commonest first. Raises `RegistryAway`."""
        if new := [each for each in ids if each not in self._known]:
            self._look_up(new)
        return {
            each: self._known.get(each)
            or Fault("unknown_schema", f"Schema Registry has no schema {each}")
            for each in ids
        }

    def _look_up(self, ids: list[SchemaId]) -> None:
        now = self._clock.monotonic()
        earned, self._counted = (now - self._counted) * _MISSES_A_SECOND, now
        self._misses_left = min(self._misses_left + earned, _MISSES_AT_ONCE)
        self._missed = {key: at for key, at in self._missed.items() if at > now - _UNKNOWN_SECONDS}
        unasked, missed = [], []
        for each in ids:
            if each in self._missed or (isinstance(each, int) and not 0 < each <= _MAX_ID):
                continue
            if self._misses_left < 1:
                unasked.append(each)
            elif not self._fetch(each):
                self._misses_left -= 1
                missed.append(each)
        if unasked:
            self._list(urgent=any(map(self._may_be_new, unasked)))
            for each in self._listed.intersection(unasked + missed):
                self._fetch(each)
        elif again := list(filter(self._may_be_new, missed)):
            self._clock.sleep(_SPREAD_SECONDS)
            for each in again:
                self._fetch(each)

    def _may_be_new(self, schema_id: SchemaId) -> bool:
        return isinstance(schema_id, int) and 0 < schema_id - self._highest <= _NEW_IDS

    def _list(self, urgent: bool) -> None:
        """A list made after a record was polled has that record's schema."""
        age = self._clock.monotonic() - self._listed_at
        if urgent or age > _UNKNOWN_SECONDS:
            self._clock.sleep(max(0, _LISTING_SECONDS - age))
            self._listed = self.client.ids_under(self._prefixes)
            self._listed_at = self._clock.monotonic()
            self._note(*self._listed)

    def _note(self, *ids: SchemaId) -> None:
        self._highest = max([self._highest, *(each for each in ids if isinstance(each, int))])

    def _fetch(self, schema_id: SchemaId) -> bool:
        registered = self.client.schema(schema_id)
        if registered is None:
            self._missed[schema_id] = self._clock.monotonic()
            return False
        try:
            self._known[schema_id] = _prepared(registered)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            log.warning("The schema %s cannot be read: %r", schema_id, error)
            detail = f"the schema {schema_id} cannot be read"
            self._known[schema_id] = Fault("unknown_schema", detail)
        self._note(schema_id)
        return True


def warm_up() -> None:
    from stream_nb.formats.registry.avro import avro_reader

    avro_reader.warm_up()
    if _has_protobuf():
        from stream_nb.formats.registry.protobuf import plain_fields

        plain_fields.warm_up()


def _has_protobuf() -> bool:
    return bool(find_spec("grpc_tools") and find_spec("google.type"))


def _prepared(schema: Registered) -> Found:
    if schema.kind == "JSON":
        return "JSON"
    if schema.kind == "AVRO":
        from stream_nb.formats.registry.avro.avro_reader import AvroSchema
        from stream_nb.formats.registry.avro.avro_types import parse

        references = map(json.loads, schema.references.values())
        return AvroSchema(parse(json.loads(schema.text), references))
    if schema.kind != "PROTOBUF":
        raise ValueError(f"its type is {schema.kind}")
    if not _has_protobuf():
        raise StreamNBError("a record is in Protobuf, which needs: pip install '.[protobuf]'")
    from stream_nb.formats.registry.protobuf.descriptors import file_descriptor
    from stream_nb.formats.registry.protobuf.protobuf_reader import ProtobufSchema

    return ProtobufSchema(file_descriptor(schema.text, schema.references.items()))
