"""Avro gives what the same events give in JSON. fastavro writes the records."""

import datetime as dt
import json
import os
from decimal import Decimal
from uuid import UUID

import fastavro
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from stream_nb.columns.fields import Fields
from stream_nb.formats.decoded import Faults
from stream_nb.formats.registry.avro.avro_reader import AvroReader
from stream_nb.formats.registry.avro.avro_types import parse
from tests.support.framed import avro, read, read_json, record
from tests.support.registry import MemoryRegistry

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
MOMENT, MILLISECONDS = dt.datetime(2026, 3, 1, 9, 30, 0, 250_000, dt.UTC), 1_772_357_400_250
NODE = record("Node", next=["null", "Node"])
# A field that is not read decides which library decodes.
BOTH_WAYS = pytest.mark.parametrize(
    "spare", [["null", "int"], ["null", "int", "string"]], ids=["polars", "fastavro"]
)


def framed(schema, rows, registry=None, **more):
    registry = registry or MemoryRegistry()
    prefix = registry.add(schema, **more)
    return registry, [prefix + avro(schema, row) for row in rows]


def logical(kind, meaning, **more):
    return {"type": kind, "logicalType": meaning, **more}


def connect(kind, name, **more):
    return {"type": kind, "connect.name": name, **more}


VARIABLE = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
PLAN = {"type": "enum", "name": "Plan", "symbols": ["FREE", "PLUS"]}
SIXTEEN = {"name": "Sixteen", "size": 16}


@BOTH_WAYS
@pytest.mark.parametrize(
    ("kind", "avro_type", "written", "as_json"),
    [
        ("numeric", "float", 0.5, 0.5),
        ("numeric", "long", -(2**53), -(2**53)),
        ("numeric", "double", float("nan"), None),
        ("numeric", "double", 1e200, 1e200),
        ("numeric", "string", "12.5", 12.5),
        ("numeric", "string", "many", "many"),
        ("numeric", "boolean", True, True),
        ("numeric", logical("bytes", "decimal", precision=64, scale=2), Decimal("-19.99"), -19.99),
        ("numeric", logical("fixed", "decimal", precision=9, scale=1, **SIXTEEN), Decimal(7), 7),
        ("numeric", VARIABLE, {"scale": 3, "value": b"\x30\x39"}, 12.345),
        ("numeric", logical("int", "date"), dt.date(1970, 1, 3), 2 * 86_400_000),
        ("binary", "boolean", False, False),
        ("categorical", PLAN, "PLUS", "PLUS"),
        ("categorical", "bytes", b"\x00\xff", "0x00ff"),
        ("categorical", logical("fixed", "uuid", **SIXTEEN), bytes(16), str(UUID(int=0))),
        ("categorical", {"type": "array", "items": PLAN}, ["PLUS", "FREE"], ["FREE", "PLUS"]),
        ("categorical", record("Inner", a="int"), {"a": 1}, {"a": 1}),
        ("text", "string", "Größe 大きい 🙂", "Größe 大きい 🙂"),
    ],
)
def test_each_type_means_what_it_does_in_json(kind, avro_type, written, as_json, spare):
    schema = record("E", spare=spare, v=["null", avro_type], y="string")
    fields = Fields({"v": kind}, "y")
    found = read(fields, *framed(schema, [{"v": v, "y": "a"} for v in (written, None, written)]))
    assert found == read_json(fields, [{"v": v, "y": "a"} for v in (as_json, None, as_json)])


@BOTH_WAYS
@pytest.mark.parametrize(
    ("avro_type", "written", "expected"),
    [
        (logical("long", "timestamp-millis"), MOMENT, MILLISECONDS),
        (logical("long", "timestamp-micros"), MOMENT, MILLISECONDS),
        (logical("long", "timestamp-nanos"), MILLISECONDS * 10**6 + 999_999, MILLISECONDS),
        (logical("int", "date"), dt.date(1969, 12, 31), -86_400_000),
        (connect("long", "io.debezium.time.MicroTimestamp"), 5_000, 5),
        (connect("int", "io.debezium.time.Date"), 1, 86_400_000),
        ("long", 20, 20_000),
    ],
)
def test_a_typed_time_needs_no_time_format(avro_type, written, expected, spare):
    schema = record("E", spare=spare, at=["null", avro_type], x="int")
    fields = Fields({"x": "numeric"}, None, time="at", time_format="s")
    timed, untimed = read(fields, *framed(schema, [{"at": written, "x": 1}, {"x": 1}]))
    assert (timed["time"], untimed) == (expected, "bad_time")


@BOTH_WAYS
def test_paths_lead_into_records_and_maps(spare):
    address = record("Address", city="string", zone=["int", "null"])
    tags = {"type": "map", "values": ["null", "double"]}
    schema = record("E", spare=spare, home=["null", address], work="Address", tags=tags)
    rows = [
        {"home": None, "work": {"city": "A", "zone": 3}, "tags": {}},
        {"home": {"city": "B", "zone": 1}, "work": {"city": "C"}, "tags": {"b": 2.0, "a": 1.0}},
    ]
    kinds = dict.fromkeys(["home.city", "work.city", "home.street", "absent"], "categorical")
    fields = Fields(kinds | dict.fromkeys(["home.zone", "work.zone", "tags.a"], "numeric"), None)
    assert read(fields, *framed(schema, rows)) == read_json(fields, rows)


def test_versions_record_types_and_plain_json_keep_their_order():
    registry = MemoryRegistry()
    login, payment = record("Login", id="long", app="string"), record("Pay", id="long", x="double")
    rows = [{"id": n, "app": f"a{n}"} if n % 2 else {"id": n, "x": n / 2} for n in range(16)]
    union = [login, payment]
    own = [framed(union[n % 2 == 0], [row], registry)[1][0] for n, row in enumerate(rows)]
    in_union = framed(union, rows, registry)[1]
    nested = framed(record("E", of=union), [{"of": row} for row in rows], registry)[1]
    fields = Fields({"x": "numeric", "app": "categorical"}, None, "id")
    values = [(own, in_union)[n % 3 == 0][n] for n in range(16)]
    expected = read_json(fields, rows)
    found = read(fields, registry, [None, *values, b'{"id": 15, "app": "a15"}', b""])
    assert found == ["tombstone", *expected, expected[-1], "invalid_json"]
    inside = Fields({"of.x": "numeric", "of.app": "categorical"}, None, "of.id")
    assert read(inside, registry, nested) == expected


def test_references_are_resolved_by_their_namespaces():
    money = record("Money", cents="long") | {"namespace": "shop"}
    order = record("shop.Order", total="Money")
    schema = record("E", order="shop.Order")
    named = {}
    parsed = [fastavro.parse_schema(each, named) for each in (money, order, schema)][-1]
    registry = MemoryRegistry()
    references = {"money": str(money).replace("'", '"'), "order": str(order).replace("'", '"')}
    value = registry.add(schema, references=references) + avro(
        parsed, {"order": {"total": {"cents": 5}}}
    )
    [found] = read(Fields({"order.total.cents": "numeric"}, None), registry, [value])
    assert found["numbers"] == [5]


@BOTH_WAYS
def test_a_change_event_gives_its_row_and_a_delete_is_a_tombstone(spare):
    row = record("Row", id="int", fee="double")
    schema = record(
        "Envelope",
        before=["null", row],
        after=["null", "Row"],
        source=record("Source", ts_ms="long", spare=spare),
        op="string",
    )
    old, new = {"id": 1, "fee": 1.0}, {"id": 1, "fee": 2.0}
    changes = [
        {"before": old, "after": new, "op": "u", "source": {"ts_ms": 77}},
        {"before": new, "op": "d", "source": {"ts_ms": 78}},
    ]
    fields = Fields({"fee": "numeric"}, None, "id", "__source_ts_ms", envelope="debezium")
    update, delete = read(fields, *framed(schema, changes))
    assert (update["id"], update["numbers"], update["time"], delete) == (1, [2], 77, "tombstone")


def test_a_statement_may_be_in_avro():
    schema = record("Done", labels_complete_until=logical("long", "timestamp-millis"))
    values = framed(schema, [{"labels_complete_until": MOMENT}])
    assert read(Fields({"x": "numeric"}, "y"), *values) == [MILLISECONDS]


@BOTH_WAYS
def test_lists_may_come_in_blocks_with_their_sizes(spare):
    schema = record("E", spare=spare, v={"type": "array", "items": "int"}, x="int")
    body = bytes([0, 3, 4, 2, 4, 2, 6, 0, 14])  # null; -2 items in 2 bytes; 1 more; the end; 7
    registry, fields = MemoryRegistry(), Fields({"v": "categorical", "x": "numeric"}, None)
    values = [registry.add(schema) + body] * 2
    assert read(fields, registry, values) == read_json(fields, [{"v": [1, 2, 3], "x": 7}] * 2)
    only_x = read(Fields({"x": "numeric"}, None), registry, values)
    assert [event["numbers"] for event in only_x] == [[7], [7]]


@pytest.mark.parametrize(
    ("schema", "body", "reason"),
    [
        ({"type": "array", "items": "null"}, avro("long", 2**62) + b"\0", "bad_body"),
        ({"type": "array", "items": "int"}, avro("long", -(2**63)) + b"\0\0", "bad_body"),
        ("string", avro("long", 2**62), "bad_body"),
        ("string", b"\x04\xc3\x28", "bad_body"),
        ("int", avro("long", 2**31), "bad_body"),
        ("long", b"\xff" * 10 + b"\x01", "bad_body"),
        ("boolean", b"\x02", "bad_body"),
        (PLAN, b"\x04", "bad_body"),
        (["null", "int"], b"\x04", "bad_body"),
        ("int", b"\x02\x02", "bad_body"),
        (NODE, b"\x02" * 100 + b"\0", "too_deep"),
        (record("Loop", again="Loop"), b"", "too_deep"),
        (logical("bytes", "decimal", precision=9), avro("bytes", b"1" * 9_000), "bad_body"),
        ("string", avro("string", "x" * 600_000), "too_large"),
        ("NoSuchType", b"", "unknown_schema"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_that_would_harm_is_refused(schema, body, reason):
    registry = MemoryRegistry()
    value = registry.add(record("E", v=schema)) + body
    assert read(Fields({"v": "categorical"}, None), registry, [value]) == [reason]


@st.composite
def typed(draw, depth=0, in_union=False):
    """A schema, and a strategy for its values."""
    leaves = {
        "boolean": st.booleans(),
        "int": st.integers(-(2**31), 2**31 - 1),
        "long": st.integers(-(2**63), 2**63 - 1),
        "double": st.floats(allow_nan=False),
        "string": st.text(max_size=5),
    }
    nested = ["record", "array", "map", *([] if in_union else ["optional", "optional", "union"])]
    kind = "record" if not depth else draw(st.sampled_from([*leaves, *(nested * (depth < 3))]))
    if kind in leaves:
        return kind, leaves[kind]
    if kind == "record":
        fields = {key: draw(typed(depth + 1)) for key in "abc"[: draw(st.integers(1, 3))]}
        name = f"R{draw(st.uuids()).hex}"
        schema = record(name, **{key: field[0] for key, field in fields.items()})
        return schema, st.fixed_dictionaries({key: field[1] for key, field in fields.items()})
    if kind == "union":
        return ["string", "null", "long"], leaves["string"] | st.none() | leaves["long"]
    schema, values = draw(typed(depth + 1, kind == "optional"))
    if kind == "optional":
        return draw(st.permutations(["null", schema])), st.none() | values
    if kind == "array":
        return {"type": kind, "items": schema}, st.lists(values, max_size=3)
    return {"type": kind, "values": schema}, st.dictionaries(st.sampled_from("ab"), values)


@settings(max_examples=ROUNDS)
@given(typed(), st.data())
def test_any_schema_gives_the_events_of_its_json(made, data):
    schema, values = made
    rows = data.draw(st.lists(values, min_size=1, max_size=4))
    paths = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(".".join)
    fields = Fields({data.draw(paths): data.draw(st.sampled_from(["numeric", "categorical"]))}, "z")
    assume("Infinity" not in json.dumps(rows))  # which JSON does not have
    rows = [row | {"z": "yes"} for row in rows]
    schema = schema | {"fields": [*schema["fields"], {"name": "z", "type": "string"}]}
    assert read(fields, *framed(schema, rows)) == read_json(fields, rows)


@settings(max_examples=ROUNDS)
@given(typed(), st.data())
def test_damage_costs_that_record_alone(made, data):
    schema, values = made
    rows = data.draw(st.lists(values, min_size=3, max_size=3))
    first, body, last = (avro(schema, row) for row in rows)
    at = data.draw(st.integers(0, len(body)))
    body = body[:at] + data.draw(st.binary(max_size=3)) + body[at + data.draw(st.integers(0, 3)) :]
    reader, faults = AvroReader(parse(schema)), Faults()
    assert reader.rows([first, body, last], faults)[::2] == rows[::2]
    assert faults.keys() <= {1}
    registry, fields = MemoryRegistry(), Fields(dict.fromkeys("abc", "categorical"), None, "a")
    prefix = registry.add(schema)
    found = read(fields, registry, [prefix + each for each in (first, body, last)])
    assert found[::2] == read(fields, registry, [prefix + first, prefix + last])
    assert (found[1] == "bad_body") == bool(faults)
