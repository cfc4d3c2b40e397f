"""The frame around everything that is stored: what it is, its version, length and checksum."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from stream_nb.errors import FormatError

Buffer = bytes | bytearray | memoryview

_HEADER = struct.Struct("<4sHQ")  # magic, version, length of the body
_CHECKSUM = struct.Struct("<I")  # CRC-32 of the header and the body
_MAP, _BINARY = b"\xdf", b"\xc6"  # MessagePack's headers, before a 32-bit length


@dataclass(frozen=True)
class Frame:
    noun: str  # what messages call it
    magic: bytes
    version: int

    def seal(self, *body: Buffer) -> bytes:
        """The body may come in parts."""
        header = _HEADER.pack(self.magic, self.version, sum(map(len, body)))
        checksum = zlib.crc32(header)
        for part in body:
            checksum = zlib.crc32(part, checksum)
        return b"".join((header, *body, _CHECKSUM.pack(checksum)))

    def open(self, data: Buffer) -> memoryview:
        """Return the body, or raise a FormatError that says what is wrong."""
        if not self.magic.startswith(data[: len(self.magic)]):
            raise FormatError(f"this is not a stream-nb {self.noun}")
        if len(data) < _HEADER.size:
            raise FormatError(f"the {self.noun} is cut short: it has only {len(data)} bytes")
        _, version, length = _HEADER.unpack_from(data)
        if version > self.version:
            raise FormatError(
                f"the {self.noun} has the newer format {version}, and this release reads up to "
                f"format {self.version}; upgrade stream-nb"
            )
        end = _HEADER.size + length
        if len(data) < end + _CHECKSUM.size:
            raise FormatError(
                f"the {self.noun} is cut short: it has {len(data)} of {end + _CHECKSUM.size} bytes"
            )
        view = memoryview(data)
        if data[end:] != _CHECKSUM.pack(zlib.crc32(view[:end])):
            raise FormatError(f"the {self.noun} was altered: its checksum does not match")
        return view[_HEADER.size : end]


def msgpack_parts(message: Any) -> Iterator[Buffer]:
    """MessagePack in parts, among which are the message's own buffers, so that none is copied."""
    return _parts(msgspec.to_builtins(message, builtin_types=(bytes, bytearray, memoryview)))


def _parts(value: Any) -> Iterator[Buffer]:
    if isinstance(value, dict):
        yield _MAP + len(value).to_bytes(4)
        for key, item in value.items():
            yield msgspec.msgpack.encode(key)
            yield from _parts(item)
    elif isinstance(value, Buffer):
        yield _BINARY + len(value).to_bytes(4)
        yield value
    else:
        yield msgspec.msgpack.encode(value)
