"""The frame around everything that is stored: what it is, its version, length and checksum."""

import struct
import zlib
from dataclasses import dataclass

from stream_nb.errors import FormatError

_HEADER = struct.Struct("<4sHQ")  # magic, version, length of the body
_CHECKSUM = struct.Struct("<I")  # CRC-32 of the header and the body


@dataclass(frozen=True)
class Frame:
    noun: str  # what messages call it
    magic: bytes
    version: int

    def seal(self, body: bytes) -> bytes:
        header = _HEADER.pack(self.magic, self.version, len(body))
        return b"".join((header, body, _CHECKSUM.pack(zlib.crc32(body, zlib.crc32(header)))))

    def open(self, data: bytes) -> memoryview:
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
