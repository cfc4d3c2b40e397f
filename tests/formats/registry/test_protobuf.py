"""Protobuf gives what the same events give in JSON. Google's library writes the records."""

import base64
import os
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.columns.fields import Fields
from stream_nb.formats.decoded import Faults
from stream_nb.formats.deserializer import Records
from stream_nb.formats.registry.protobuf.protobuf_reader import ProtobufReader
from stream_nb.formats.registry.readers import NeedsRows
from tests.support.framed import contents, deserializer, protobuf_classes, read, read_json
from tests.support.registry import MemoryRegistry

SHARED = 'syntax = "proto3"; package shop; message Address { string city = 1; int32 zone = 2; }'
SCHEMA = """
syntax = "proto3";
import "shared.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
import "google/type/money.proto";
enum Plan { PLAN_UNSPECIFIED = 0; FREE = 1; PLUS = 2; }
message Event {
  uint64 id = 1;
  double fee = 2;
  optional int32 calls = 3;
  Plan plan = 4;
  shop.Address home = 5;
  google.protobuf.Timestamp at = 6;
  google.protobuf.DoubleValue score = 7;
  map<string, double> uses = 8;
  repeated string tags = 9;
  oneof paid { string card = 10; bool cash = 11; }
  google.type.Date joined = 12;
  google.type.Money price = 13;
  google.protobuf.Struct extra = 14;
  string y = 15;
  Event parent = 16;
  message Nested { double fee = 7; }
}
message Other { double fee = 1; }
"""
KINDS = {
    **dict.fromkeys(["fee", "calls", "home.zone", "score", "uses.a", "joined"], "numeric"),
    **dict.fromkeys(["price", "extra.n", "parent.parent.fee"], "numeric"),
    **dict.fromkeys(["plan", "home.city", "tags", "card", "absent"], "categorical"),
    "cash": "binary",
}
FIELDS = Fields(KINDS, "y", "id", "at", time_format="s")


@pytest.fixture(scope="module")
def types():
    return protobuf_classes(SCHEMA, shared=SHARED)


@pytest.fixture(scope="module", params=["text", "descriptor"])
def registered(request, types):
    registry, texts = MemoryRegistry(), [SCHEMA, SHARED]
    if request.param == "descriptor":
        files = [types[name].DESCRIPTOR.file for name in ("Event", "Address")]
        texts = [base64.b64encode(file.serialized_pb).decode() for file in files]
    return registry, registry.add(texts[0], "PROTOBUF", references={"shared.proto": texts[1]})


@pytest.mark.parametrize("odd", [{}, {"n": "7"}], ids=["columns", "rows"])
def test_each_type_means_what_it_does_in_json(types, registered, odd):
    registry, prefix = registered
    full = {"id": 2**64 - 1, "fee": 1.5, "calls": 0, "plan": "PLUS", "y": "yes", "card": "visa"}
    full |= {"home": {"city": "Oslo", "zone": 0}, "uses": {"a": 2.0}, "tags": ["tv", "fibre"]}
    full |= {"extra": {"n": 3}, "parent": {"parent": {"fee": 4.0}}}
    typed = {
        "at": {"seconds": 60, "nanos": 250_999_999},
        "score": {"value": 0.0},
        "joined": {"year": 1970, "month": 1, "day": 2},
        "price": {"units": -19, "nanos": -990_000_000},
    }
    plain = {"at": 60.25, "score": 0, "joined": 86_400_000, "price": -19.99}
    messages = [
        types["Event"](**full, **typed),
        types["Event"](at={}, cash=False, extra=odd),
        types["Event"](fee=1),
    ]
    rows = [full | plain, {"id": 0, "fee": 0, "at": 0, "cash": False, "extra": odd, "tags": []}]
    values = [prefix + b"\0" + message.SerializeToString() for message in messages]
    found = read(FIELDS, registry, values)
    assert found == [*read_json(FIELDS, rows), "bad_time"]


def test_the_first_bytes_choose_the_message_type(types, registered):
    registry, prefix = registered
    bodies = {
        b"\0": types["Event"](fee=1),
        b"\2\0": types["Event"](fee=2),
        b"\2\2": types["Other"](fee=3),
        b"\4\0\0": types["Event"].Nested(fee=4),
        b"\2\4": types["Other"](fee=5),
        b"\1": types["Other"](),
        b"": types["Other"](),
    }
    values = [prefix + index + message.SerializeToString() for index, message in bodies.items()]
    found = read(Fields({"fee": "numeric"}, None), registry, values)
    assert [event["numbers"] for event in found[:4]] == [[1], [2], [3], [4]]
    assert found[4:] == ["bad_body"] * 3


def test_confluents_decimal_needs_no_reference():
    registry = MemoryRegistry()
    text = """syntax = "proto3";
    import "confluent/meta.proto"; import "confluent/type/decimal.proto";
    message E { confluent.type.Decimal fee = 1 [(confluent.field_meta) = {doc: "net"}]; }"""
    body = bytes([0x0A, 6, 0x0A, 2, 0x30, 0x39, 0x18, 2])  # 12345, with a scale of 2
    value = registry.add(text, "PROTOBUF") + b"\0" + body
    assert read(Fields({"fee": "numeric"}, None), registry, [value])[0]["numbers"] == [123.45]


def test_proto2_text_must_be_utf8_and_a_wrong_schema_rejects_its_records():
    registry = MemoryRegistry()
    good = registry.add('syntax = "proto2"; message E { optional string a = 1; }', "PROTOBUF")
    wrong = registry.add("message {", "PROTOBUF")
    values = [good + b"\0\x0a\x01a", good + b"\0\x0a\x01\xff", wrong + b"\0"]
    found = read(Fields({"a": "categorical"}, None), registry, values)
    assert [found[0]["categories"], *found[1:]] == [["a"], "bad_body", "unknown_schema"]


def test_damage_costs_that_record_alone(types, registered):
    registry, prefix = registered
    typed = {"at": {"seconds": 60}, "joined": {"year": 2020, "month": 2, "day": 28}}
    message = types["Event"](id=1, fee=2, plan="FREE", extra={"n": 1}, tags=["a"], **typed)
    body, reading = b"\0" + message.SerializeToString(), deserializer(FIELDS, registry)
    [expected] = contents(reading.deserialize(Records([prefix + body], int)))

    @settings(max_examples=int(os.environ.get("FUZZ_ROUNDS", 150)))
    @given(st.integers(0, len(body)), st.binary(max_size=3), st.integers(0, 3))
    def check(at, noise, lost):
        values = [prefix + each for each in (body, body[:at] + noise + body[at + lost :], body)]
        assert contents(reading.deserialize(Records(values, int)))[::2] == [expected] * 2

    check()


PLAIN = ["double", "float", "int64", "uint64", "int32", "uint32", "bool", "string"]


@pytest.mark.parametrize("presence", ["", "optional"])
def test_plain_fields_are_what_googles_library_reads_from_any_bytes(presence):
    fields = " ".join(f"{presence} {kind} f{n} = {n + 1};" for n, kind in enumerate(PLAIN))
    made = protobuf_classes(f'syntax = "proto3"; message E {{ {fields} E unread = 9; }}')["E"]
    reader, names = ProtobufReader(made.DESCRIPTOR), [f"f{n}" for n in range(len(PLAIN))]
    numbers = [st.integers(-(2**63), 2**63 - 1), st.integers(0, 2**64 - 1)]
    numbers += [st.integers(-(2**31), 2**31 - 1), st.integers(0, 2**32 - 1)]
    values = st.floats(), st.floats(width=32), *numbers, st.booleans(), st.text(max_size=4)
    rows = st.fixed_dictionaries({}, optional=dict(zip(names, values, strict=True)))
    whole = rows.map(lambda row: made(**row).SerializeToString())
    noise = st.lists(st.sampled_from(b"\0\1\2\x18\x28\x38\x42\x4a\x53\x54\x80\xff"), max_size=12)
    body = st.lists(whole | whole | noise.map(bytes), max_size=3).map(b"".join)

    @settings(max_examples=int(os.environ.get("FUZZ_ROUNDS", 150)))
    @given(st.lists(body, min_size=1, max_size=5))
    def check(bodies):
        expected = reader.rows(bodies, damaged := Faults())
        with suppress(NeedsRows):
            columns = reader.columns(bodies, names, faults := Faults())
            assert faults == damaged
            for name in names:
                assert repr(columns[name].to_pylist()) == repr([row.get(name) for row in expected])

    check()
