"""How a record names its schema, what is asked of the registry, and what keys mean."""

import random
from uuid import UUID

import pytest

from stream_nb.columns.fields import Fields
from stream_nb.formats.deserializer import Records
from stream_nb.formats.registry.registry_deserializer import RegistryDeserializer
from stream_nb.formats.registry.schema_cache import SchemaCache
from tests.support.framed import avro, contents, deserializer, read, record
from tests.support.memory_kafka import MemoryKafka
from tests.support.registry import MemoryRegistry

FIELDS, EVENT = Fields({"x": "numeric"}, None), record("E", x="int")


def numbers(found):
    return [each if isinstance(each, str) else each["numbers"][0] for each in found]


def test_a_header_names_the_schema_before_the_first_bytes_do():
    registry = MemoryRegistry()
    padded = record("E", **dict.fromkeys("abcde", "int"), x="int")
    by_id, guid = registry.add(padded), UUID(int=7)
    registry.schemas[guid] = registry.schemas[1]
    as_json = registry.add({"type": "object"}, "JSON")
    cases = [
        (b"\0\0\0\0\2\4", by_id),
        (b"\0\0\0\0\2\6", b"\1" + guid.bytes),
        (b'{"x": 4}', as_json),
        (as_json + b'{"x": 5}', None),
        (None, by_id),
        (b"\2", b"\1" + bytes(16)),
        (b"\2", b"\1short"),
        (b"\2", b"\7" + bytes(20)),
    ]
    values, headers = zip(*cases, strict=True)
    found = read(FIELDS, registry, values, value_schemas=headers)
    assert numbers(found) == [2, 3, 4, 5, "tombstone", *["unknown_schema"] * 3]


@pytest.mark.parametrize("ids", [range(2, 9_000), range(2**32)], ids=["near", "anywhere"])
def test_a_flood_of_unknown_ids_spares_the_registry_and_the_good_records(ids):
    registry, clock, chance = MemoryRegistry(), MemoryKafka().clock, random.Random(0)
    reading = RegistryDeserializer(FIELDS, SchemaCache(registry, ["events"], clock))
    began = clock.monotonic()
    for batch in range(20):  # each brings one record of a new schema, last
        good = registry.add(EVENT, number=9_000 + batch) + avro(EVENT, {"x": batch})
        values = [b"\0" + chance.choice(ids).to_bytes(4) + b"\2" for _ in range(1_000)]
        found = contents(reading.deserialize(Records([*values, good], int)))
        assert numbers(found) == [*["unknown_schema"] * 1_000, batch]
        clock.sleep(0.03)
    assert registry.requests < 70 + 10 * (clock.monotonic() - began) < 130


def test_a_schema_that_reaches_the_registry_a_moment_late_is_found():
    registry, clock = MemoryRegistry(), MemoryKafka().clock
    clock.sleep = lambda _: registry.add(EVENT)
    reading = RegistryDeserializer(FIELDS, SchemaCache(registry, ["events"], clock))
    assert numbers(contents(reading.deserialize(Records([b"\0\0\0\0\1\6"], int)))) == [3]


@pytest.mark.parametrize(
    ("schema", "key", "expected"),
    [
        ("string", "c-5", b"c-5"),
        (["null", "long"], 5, b"5"),
        (record("Key", number="int"), {"number": 5}, b"5"),
        (record("Key", shop="int", id="string"), {"shop": 1, "id": "c-5"}, b"c-5"),
        (record("Key", shop="int", till="int"), {"shop": 1, "till": 2}, None),
    ],
)
def test_a_framed_key_is_its_id(schema, key, expected):
    registry = MemoryRegistry()
    sent = registry.add(schema) + avro(schema, key)
    others = [None, b"plain", (5).to_bytes(8), sent + b"damaged"]
    reading = deserializer(Fields({}, None, "id"), registry)
    assert reading.keys(Records([], int, [sent, *others])) == [expected or sent, *others]
