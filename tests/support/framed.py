"""Records in Avro and Protobuf, as those libraries write them, and what we read of them."""

import json
import subprocess
import sys
import tempfile
from functools import cache
from io import BytesIO
from pathlib import Path

import fastavro
import numpy as np
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from stream_nb.columns.rows import MISSING
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.formats.registry.registry_deserializer import RegistryDeserializer
from stream_nb.formats.registry.schema_cache import SchemaCache
from tests.support.memory_kafka import MemoryKafka


def record(name, **fields):
    listed = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def avro(schema, value):
    fastavro.schemaless_writer(out := BytesIO(), schema, value)
    return out.getvalue()


@cache
def protobuf_classes(text, **imported):
    """The message classes of a .proto text, by name. `imported` are other files, by their stems."""
    import google.type.date_pb2 as installed

    with tempfile.TemporaryDirectory() as folder:
        for stem, content in {"main": text, **imported}.items():
            Path(folder, f"{stem}.proto").write_text(content)
        options = ["-I.", f"-I{Path(installed.__file__).parents[2]}", "--include_imports"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *options, "-oset", "main.proto"]
        subprocess.run(command, cwd=folder, check=True)
        files = FileDescriptorSet.FromString(Path(folder, "set").read_bytes()).file
    classes = message_factory.GetMessages(files, descriptor_pool.DescriptorPool())
    return {name.rpartition(".")[2]: made for name, made in classes.items()}


def deserializer(fields, registry):
    return RegistryDeserializer(fields, SchemaCache(registry, ["events"], MemoryKafka().clock))


def read(fields, registry, values, **more):
    return contents(deserializer(fields, registry).deserialize(Records(values, int, **more)))


def read_json(fields, rows):
    values = [json.dumps(row).encode() for row in rows]
    return contents(JsonDeserializer(fields).deserialize(Records(values, int)))


def contents(batch):
    """For each record, its event as plain values, or else what became of it."""
    found = dict.fromkeys(batch.tombstones, "tombstone") | batch.statements
    found |= {rejection.position: rejection.reason for rejection in batch.rejections}
    events, examples = batch.events, batch.events.examples
    for n, at in enumerate(events.positions.tolist()):
        rows = examples.rows
        found[at] = {
            "id": events.ids[n],
            "time": int(events.times[n]),
            "label": None if examples.labels[n] == MISSING else examples.names[examples.labels[n]],
            "numbers": [None if np.isnan(x) else x for x in rows.numbers[n].tolist()],
            "categories": [None if c == MISSING else rows.values[c] for c in rows.codes[n]],
            "texts": rows.texts[n].tolist(),
        }
    return [found[at] for at in range(len(batch))]
