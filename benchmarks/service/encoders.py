"""A workload's events as bytes, framed as confluent-kafka's serializers do, but sooner."""

import json

import msgspec


def encoder(workload):
    if workload.format == "json":
        return msgspec.json.encode
    import fastavro
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

    from tests.support.framed import avro, protobuf_classes, record

    client = SchemaRegistryClient({"url": workload.registry})

    def prefix(text):
        number = client.register_schema(workload.format, Schema(text, workload.format.upper()))
        return b"\0" + number.to_bytes(4)

    types = field_types(workload.settings()["features"])
    if workload.format == "avro":
        schema = record("Event", **types, y=["null", "string"])
        start, parsed = prefix(json.dumps(schema)), fastavro.parse_schema(schema)
        return lambda event: start + avro(parsed, event)
    start, made = prefix(proto(types)) + b"\0", protobuf_classes(proto(types))["Event"]
    return lambda event: start + made(**event).SerializeToString()


def field_types(kinds):
    return {"id": "string"} | {
        n: "double" if k == "numeric" else "string" for n, k in kinds.items()
    }


def proto(types):
    fields = [f"{kind} {name}" for name, kind in types.items()] + ["optional string y"]
    numbered = " ".join(f"{field} = {n};" for n, field in enumerate(fields, 1))
    return f'syntax = "proto3"; message Event {{ {numbered} }}'
