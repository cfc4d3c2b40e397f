"""Records from confluent-kafka's serializers, through a real registry and a real broker."""

import base64
import json
from contextlib import closing
from uuid import UUID, uuid4

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from stream_nb.config.schema_registry_config import SchemaRegistryConfig
from stream_nb.errors import ConfigError, RegistryAway
from stream_nb.formats.registry.registry_client import RegistryClient
from tests.support.certificates import certify
from tests.support.cluster import until
from tests.support.events import assert_same_predictions, events
from tests.support.framed import protobuf_classes, record
from tests.support.registry import Gateway

PLAN = {"type": "enum", "name": "Plan", "symbols": ["a", "b", "c"]}
EVENT = record(
    "Event", id="string", x="double", plan=PLAN, app="boolean", note="string", y=["null", "string"]
)
JSON_SCHEMA = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Event"}
PROTO = """syntax = "proto3";
message Unused {}
message Event { string id = 1; double x = 2; string plan = 3; bool app = 4; string note = 5;
  optional string y = 6; }"""


def serializers(url, topic):
    """For each format, from an event to a record's value."""
    client, made = SchemaRegistryClient({"url": url}), protobuf_classes(PROTO)["Event"]
    later = EVENT | {"fields": [{"name": "n", "type": "int", "default": 0}, *EVENT["fields"]]}
    protobuf = ProtobufSerializer(made, client)
    each = {
        "avro": AvroSerializer(client, json.dumps(EVENT)),
        "later-avro": AvroSerializer(client, json.dumps(later)),
        "protobuf": lambda row, context: protobuf(made(**row), context),
        "json-schema": JSONSerializer(json.dumps(JSON_SCHEMA), client),
        "json": lambda row, _: json.dumps(row).encode(),
    }
    return {
        name: lambda row, name=name: each[name](row, SerializationContext(topic + name, "value"))
        for name in each
    }


def test_every_format_gives_the_predictions_of_json(deploy, registry, client):
    deployment = deploy(client, schema_registry={"url": registry}, output={"reasons": 2})
    writers = list(serializers(registry, deployment.inputs[0]).values())
    key = AvroSerializer(SchemaRegistryClient({"url": registry}), '"string"')
    context, rows = SerializationContext(deployment.inputs[0], "key"), events(0, 3_000)
    # First each format for a long run, and then all of them mixed.
    values = [writers[n // 400 if n < 2_000 else n % 5](row) for n, row in enumerate(rows)]
    unknown, damaged = b"\0\0\1\0\0\2a", values[0][:-3]
    sent = [(key(row["id"], context), value) for row, value in zip(rows, values, strict=True)]
    deployment.send([*sent[:100], (b"u", unknown), (b"d", damaged), *sent[100:]])
    service = deployment.start().serving()
    service.reaches("records_total", 3_002)
    assert_same_predictions(deployment.predictions(), deployment.replayed(rows))
    assert [m.key() for m in deployment.records("predictions")] == [r["id"].encode() for r in rows]
    rejected = [(m.value(), dict(m.headers())["reason"]) for m in deployment.records("rejected")]
    assert rejected == [(unknown, b"unknown_schema"), (damaged, b"bad_body")]


def test_work_waits_for_the_registry_and_predictions_are_in_avro(deploy, registry, client):
    with Gateway(registry) as gateway:
        output = {"format": "avro", "reasons": 2, "include": ["plan", "x"]}
        deployment = deploy(client, schema_registry={"url": gateway.url}, output=output)
        writers, rows = serializers(registry, deployment.inputs[0]), events(0, 300)
        gateway.failure = 503
        service = deployment.start()
        service.reaches("registry_away", 1)
        gateway.failure = None
        deployment.send((None, writers["avro"](row)) for row in rows[:100])
        service.serving().reaches("records_total", 100)

        gateway.failure = 404  # as from a proxy, which says nothing of schemas
        for row in rows[100:]:  # with a GUID in a header
            value = writers["later-avro"](row)
            guid = b"\1" + UUID(int=int.from_bytes(value[1:5])).bytes
            deployment.send([(None, value[5:])], headers={"__value_schema_id": guid})
        until(lambda: service.get("/readyz") is None)
        assert service.get("/healthz") and service.metric("records_total") == 100
        gateway.failure = None
        service.serving().reaches("records_total", 300)
        tailed = deployment.command("tail", "--exit").stdout
    assert not list(deployment.records("rejected"))
    read = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    context = SerializationContext(f"{deployment.name}-predictions", "value")
    served = [read(message.value(), context) for message in deployment.records("predictions")]
    expected = deployment.replayed(rows)
    for found in (served, list(map(json.loads, tailed.splitlines()))):
        assert_same_predictions(found, expected)
        assert [p["fields"] for p in found] == [p["fields"] for p in expected]
        assert [r["feature"] for r in found[-1]["reasons"]] == [
            r["feature"] for r in expected[-1]["reasons"]
        ]


def connected(url, **properties):
    properties = {key.replace("_", "."): str(value) for key, value in properties.items()}
    return closing(RegistryClient(SchemaRegistryConfig(url=url, properties=properties)))


def test_references_are_fetched_with_those_that_they_use(registry):
    client, name = SchemaRegistryClient({"url": registry}), f"n{uuid4().hex}"
    texts = [json.dumps(record(name + "a", x="int"))]
    texts += [json.dumps(record(name + own, x=name + used)) for own, used in ("ba", "cb")]
    for n, text in enumerate(texts):
        used = [SchemaReference(name + "abc"[n - 1], name + "abc"[n - 1], 1)] if n else []
        number = client.register_schema(name + "abc"[n], Schema(text, "AVRO", used))
    with connected(registry) as ours:
        found = ours.schema(number)
        assert list(found.references) == [name + "a", name + "b"]
        assert number in ours.ids_under((name,))
        assert ours.schema(2**30) is None
        assert ours.schema(UUID(int=1)) is None  # this registry has no GUIDs


@pytest.mark.parametrize(
    ("header", "login"),
    [
        ("Basic " + base64.b64encode(b"me:s3cret").decode(), {"basic_auth_user_info": "me:s3cret"}),
        ("Bearer s3cret", {"bearer_auth_token": "s3cret"}),
    ],
    ids=["basic", "bearer"],
)
def test_a_login_and_tls(registry, tmp_path, header, login):
    certify(tmp_path, "ca"), certify(tmp_path, "server", "ca")
    trust = {"ssl_ca_location": tmp_path / "ca.crt", "timeout": 60}
    wrong = {key: value + "x" for key, value in login.items()}
    with Gateway(registry, header, (tmp_path / "server.crt", tmp_path / "server.key")) as gateway:
        with connected(gateway.url, **trust, **login) as ours:
            assert ours.schema(ours.register(uuid4().hex, '"long"')).kind == "AVRO"
        for properties, cause in ((trust | wrong, "401"), (login, "CERTIFICATE_VERIFY_FAILED")):
            with (
                connected(gateway.url, **properties) as ours,
                pytest.raises(RegistryAway, match=cause) as failure,
            ):
                ours.schema(1)
            assert "s3cret" not in str(failure.value)


def test_a_wrong_url_is_no_unknown_schema_and_a_wrong_property_is_named(registry):
    with connected(registry + "/x") as ours, pytest.raises(RegistryAway, match=r"registry\.url"):
        ours.schema(1)
    with pytest.raises(ConfigError, match=r"properties.*basic\.auth\.user$"):
        connected(registry, basic_auth_user="me")
