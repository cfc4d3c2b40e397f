"""A registered Protobuf schema, with all that it imports, becomes a file descriptor."""

import base64
import binascii
import subprocess
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

# What a registry lets a schema import without a reference.
_BUILT_IN = {
    "google.protobuf": "any api descriptor duration empty field_mask source_context struct "
    "timestamp type wrappers",
    "google.type": "calendar_period color date datetime dayofweek decimal expr fraction interval "
    "latlng money month phone_number postal_address quaternion timeofday",
    "confluent_kafka.schema_registry.confluent": "meta type.decimal type.variant",
}


def file_descriptor(schema: str, references: Iterable[tuple[str, str]]) -> Any:
    """`references` are file names with their schemas, each after those that it imports."""
    files: dict[str, Any] = {}
    for package, modules in _BUILT_IN.items():
        for module in modules.split():
            _add_built_in(import_module(f"{package}.{module}_pb2").DESCRIPTOR, files)
    for name, text in [*references, ("", schema)]:
        if name not in files:
            files[name] = _compiled(text, files.values())
            files[name].name = name or "registered schema"
    pool = descriptor_pool.DescriptorPool()
    return [pool.AddSerializedFile(file.SerializeToString()) for file in files.values()][-1]


def _add_built_in(descriptor: Any, files: dict[str, Any]) -> None:
    for dependency in descriptor.dependencies:
        _add_built_in(dependency, files)
    files.setdefault(descriptor.name, FileDescriptorProto.FromString(descriptor.serialized_pb))


def _compiled(text: str, known: Iterable[Any]) -> Any:
    """A registry gives either a serialized descriptor in base64, or the .proto text."""
    try:
        return FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
    except DecodeError:
        raise ValueError("it is no Protobuf schema") from None
    except binascii.Error, ValueError:
        pass
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "registered.proto").write_text(text, "utf-8")
        (folder / "known").write_bytes(FileDescriptorSet(file=known).SerializeToString())
        options = ["-I.", "--descriptor_set_in=known", "--descriptor_set_out=made"]
        done = subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *options, "registered.proto"],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            if "registered.proto" not in done.stderr:
                raise OSError(f"protoc did not run: {done.stderr[-300:]}")
            raise ValueError(done.stderr[done.stderr.index("registered.proto") :].splitlines()[0])
        return FileDescriptorSet.FromString((folder / "made").read_bytes()).file[0]
