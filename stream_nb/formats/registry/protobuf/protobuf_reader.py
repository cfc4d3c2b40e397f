"""Protobuf bodies become messages, and the messages columns or rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import compress
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import Error as JsonError
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from stream_nb.columns import arrow
from stream_nb.columns.arrow import Array
from stream_nb.columns.events import picked
from stream_nb.columns.rows import Ints, Mask
from stream_nb.formats.decoded import Fault, Faults
from stream_nb.formats.registry.protobuf.field_values import WELL_KNOWN, as_row, reader_of
from stream_nb.formats.registry.protobuf.plain_fields import is_plain, read_plain
from stream_nb.formats.registry.readers import NeedsRows, as_array

_DAMAGED = Fault("bad_body", "the record does not fit its Protobuf schema")
_BAD_VALUE = ValueError, OverflowError, JsonError  # such as a 31st of February
_INDEX_BYTES = 16
_ARROW_TYPES = {
    FieldDescriptor.TYPE_DOUBLE: pa.float64(),
    FieldDescriptor.TYPE_FLOAT: pa.float64(),
    FieldDescriptor.TYPE_STRING: pa.string(),
}


class ProtobufSchema:
    """A body begins with the place of its message type in the file."""

    def __init__(self, file: Any) -> None:
        self._types = list(file.message_types_by_name.values())

    def split(
        self, bodies: Sequence[bytes]
    ) -> Iterator[tuple[ProtobufReader | None, Ints, Sequence[bytes]]]:
        found: dict[bytes, Any] = defaultdict(list)
        if np.array(bodies, "S1").view(np.uint8).any() or not all(bodies):
            for at, body in enumerate(bodies):  # each number of a sane file takes one byte
                found[body[: 1 + min(body[0] // 2, _INDEX_BYTES)] if body else b""].append(at)
        else:
            found[b"\0"] = np.arange(len(bodies))
        for start, places in found.items():
            own = bodies if len(places) == len(bodies) else picked(bodies, np.array(places))
            skip = len(start)
            yield self._reader(start), np.array(places), [body[skip:] for body in own]

    def _reader(self, start: bytes) -> ProtobufReader | None:
        if not start or len(start) != 1 + start[0] // 2 or any(b % 2 or b > 127 for b in start):
            return None
        types = self._types
        for index in [byte // 2 for byte in start[1:]] or [0]:
            if index >= len(types):
                return None
            chosen = types[index]
            types = [t for t in chosen.nested_types if not t.GetOptions().map_entry]
        return _reader_for(chosen)


class ProtobufReader:
    def __init__(self, descriptor: Any) -> None:
        self._descriptor, self._class = descriptor, GetMessageClass(descriptor)
        self.names = [field.name for field in descriptor.fields]

    def is_record(self, name: str) -> bool:
        return name in self.names and bool(self._descriptor.fields_by_name[name].message_type)

    def rows(self, bodies: Sequence[bytes], faults: Faults) -> list[Any]:
        rows = []
        for at, message in enumerate(self._messages(bodies, faults)):
            try:
                rows.append({} if at in faults else as_row(message))
            except _BAD_VALUE:
                faults[at] = _DAMAGED
                rows.append({})
        return rows

    def columns(
        self, bodies: Sequence[bytes], paths: Collection[str], faults: Faults
    ) -> dict[str, Array]:
        fields = self._descriptor.fields_by_name
        plain = [fields[path] for path in paths if path in fields and is_plain(fields[path])]
        columns, aligned = read_plain(bodies, plain)
        others = [p for p in paths if p not in columns and p.partition(".")[0] in fields]
        if others or not self._all_parse(list(compress(bodies, aligned.tolist()))):
            messages = self._messages(bodies, faults)
            try:
                columns |= {
                    p: _column(self._descriptor, messages, p.split("."), None) for p in others
                }
            except _BAD_VALUE:
                raise NeedsRows from None
        for at in np.flatnonzero(~aligned).tolist():
            if self._all_parse([bodies[at]]):  # it has a group, as proto2 allows
                raise NeedsRows
            faults.setdefault(at, _DAMAGED)
        if faults:  # an empty message has values too
            whole = np.ones(len(bodies), np.bool_)
            whole[list(faults)] = False
            places = arrow.wrap(np.arange(len(bodies)), whole)
            return {path: column.take(places) for path, column in columns.items()}
        return columns

    def _all_parse(self, bodies: Sequence[bytes]) -> bool:
        """Messages that follow each other are one message, if each ends where a field does."""
        try:
            self._class.FromString(b"".join(bodies))
        except DecodeError:
            return False
        return True

    def _messages(self, bodies: Sequence[bytes], faults: Faults) -> list[Any]:
        messages: list[Any] = []
        parsing = map(self._class.FromString, bodies)
        while len(messages) < len(bodies):
            try:
                messages.extend(parsing)  # keeps what came before a failure, and resumes after it
            except DecodeError:
                faults.setdefault(len(messages), _DAMAGED)
                messages.append(self._class())
        return messages


@cache
def _reader_for(descriptor: Any) -> ProtobufReader:
    return ProtobufReader(descriptor)


def _column(descriptor: Any, messages: list[Any], keys: list[str], present: Mask | None) -> Array:
    """A message that is unset reads as an empty one, so `present` says which are real."""
    field, rest = descriptor.fields_by_name.get(keys[0]), keys[1:]
    if field is None:
        return pa.nulls(len(messages))
    inner = None if field.is_repeated else field.message_type
    if rest and inner and inner.full_name not in WELL_KNOWN:
        has = np.fromiter(map(methodcaller("HasField", field.name), messages), bool, len(messages))
        return _column(inner, list(map(attrgetter(field.name), messages)), rest, has)
    values = list(map(reader_of(field), messages))
    kind = None if field.is_repeated or rest else _ARROW_TYPES.get(field.type)
    array = pa.array(values, kind) if kind else as_array(values, rest)
    if present is None or present.all():
        return array
    return array.take(arrow.wrap(np.arange(len(messages)), present))
