"""Each record is decoded into a struct, and the structs into columns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from stream_nb.columns.batch import COMPLETE_UNTIL
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import Schema
from stream_nb.formats.connect_types import DELETE, OPERATION
from stream_nb.formats.decoded import Decoded, Fault, Faults
from stream_nb.formats.objects.event_struct import EventStruct
from stream_nb.formats.objects.lenient import LenientReader, parse
from stream_nb.formats.objects.unpack import Unpacker

_STATEMENT = COMPLETE_UNTIL.encode()
_AT_ONCE = 250  # structs; so few stay in the processor's cache, which saves a quarter of the time


class ObjectDecoder:
    def __init__(self, fields: Fields, packed: bool) -> None:
        """`packed` objects are in MessagePack, which other formats are turned into."""
        self._layout = EventStruct(fields)
        codec = msgspec.msgpack if packed else msgspec.json
        self._strict = codec.Decoder(self._layout.struct, strict=False).decode
        self._parse: Callable[[bytes], Any] = msgspec.msgpack.decode if packed else parse
        self._unreadable = (
            Fault("bad_body", "the record is damaged")
            if packed
            else Fault("invalid_json", "the event is not JSON")
        )
        self._lenient = LenientReader(fields, self._layout.flat)
        self._unpacker = Unpacker(self._layout.leaves)
        self._has_deletes = fields.envelope == "debezium"
        paths = fields.id, fields.time, *Schema(fields.kinds).text, *fields.copied
        self._as_objects = {*filter(None, paths), *[OPERATION] * self._has_deletes}

    def decode(self, values: Sequence[bytes], faults: Faults) -> Decoded:
        columns: dict[str, list[Any]] = {path: [] for path in self._as_objects}

        def parts() -> Iterator[list[Any]]:
            for start in range(0, len(values), _AT_ONCE):
                structs = self._structs(values[start : start + _AT_ONCE], start, faults)
                for path, column in columns.items():
                    column += self._layout.column(structs, path)
                yield structs

        decoded = Decoded(
            *self._unpacker.unpack(parts()),
            columns.__getitem__,
            faults,
            statements=partial(self._statements, values),
        )
        if self._has_deletes and DELETE in (operations := decoded.column(OPERATION)):
            decoded.tombstones = [at for at, op in enumerate(operations) if op == DELETE]
        return decoded

    def _structs(self, values: Sequence[bytes], start: int, faults: Faults) -> list[Any]:
        structs: list[Any] = []
        decoding: Iterator[Any] = map(self._strict, values)
        while len(structs) < len(values):
            try:
                structs.extend(decoding)  # keeps what came before a failure, and resumes after it
            except msgspec.DecodeError, UnicodeDecodeError:
                read, fault = self._coerce(values[len(structs)])
                if fault:
                    faults[start + len(structs)] = fault
                structs.append(self._layout.struct(**read))
        return structs

    def _coerce(self, value: bytes) -> tuple[dict[str, Any], Fault | None]:
        try:
            return self._lenient.read(self._parse(value))
        except UnicodeDecodeError:  # its message would quote the record
            reason, detail = self._unreadable
            return {}, Fault(reason, f"{detail}: a text is not UTF-8")
        except ValueError as error:
            reason, detail = self._unreadable
            return {}, Fault(reason, f"{detail}: {error}")

    def _statements(self, values: Sequence[bytes], places: list[int]) -> dict[int, Any]:
        found = {}
        if _STATEMENT in b"".join(map(values.__getitem__, places)):
            for at in places:
                with suppress(KeyError, ValueError):
                    found[at] = self._parse(values[at])[COMPLETE_UNTIL]
        return found
