"""Records that are framed for Schema Registry: Avro, Protobuf and JSON Schema."""
