"""What the model log holds, and how an entry is cut into records and put together again."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from stream_nb.columns.framing import Buffer, Frame, msgpack_parts
from stream_nb.columns.rows import Kind
from stream_nb.errors import FormatError
from stream_nb.labels.watermark.reports import Reports
from stream_nb.model.settings import Mode
from stream_nb.service.model_log.positions import Progress, Target

PIECE_BYTES = 512 * 1024
_FRAME = Frame("model log record", b"SNBL", 1)


class LearnedEntry(msgspec.Struct, tag="learned"):
    """The examples of one transaction."""

    mode: Mode
    features: dict[str, Kind]
    examples: bytes


class ReportsEntry(msgspec.Struct, tag="noted"):
    """Facts other than examples. Replicas of 0.1.0 read the same entry, and ignore `progress`."""

    reports: Reports = msgspec.field(name="notes")
    progress: Progress = msgspec.field(default_factory=Progress)


class SnapshotEntry(msgspec.Struct, tag="snapshot"):
    """Covers all entries before `offset`, and all that its own writer has logged so far."""

    epoch: int  # the offset at which the import that it descends from took effect, else 0
    offset: int
    reports: Reports = msgspec.field(name="notes")
    model: memoryview
    progress: Progress = msgspec.field(default_factory=Progress)
    versions: list[tuple[float, int]] = []  # the model's, about once a day, with the time


class ImportEntry(msgspec.Struct, tag="imported"):
    """Replaces the model, and opens an epoch. Input positions outlast it."""

    model: memoryview  # none: an empty model
    target: Target | None = None


Entry = LearnedEntry | ReportsEntry | SnapshotEntry | ImportEntry


class _Piece(msgspec.Struct):
    writer: str
    sequence: int  # of the entry, among its writer's
    index: int
    count: int
    data: memoryview


class ReadEntry(NamedTuple):
    entry: Entry
    writer: str
    sequence: int
    end: int  # the offset after its last record
    size: int


def to_records(entry: Entry, writer: str, sequence: int) -> Iterator[bytes]:
    """One at a time, and with no copy of the whole entry."""
    parts = list(msgpack_parts(entry))
    count = -(-sum(map(len, parts)) // PIECE_BYTES)
    for index, data in enumerate(_cut(parts)):
        piece = _Piece(writer, sequence, index, count, memoryview(data))
        yield _FRAME.seal(msgspec.msgpack.encode(piece))


def _cut(parts: Iterable[Buffer]) -> Iterator[bytearray]:
    piece = bytearray()
    for part in (memoryview(each) for each in parts):
        while len(part) > (room := PIECE_BYTES - len(piece)):
            yield piece + part[:room]
            piece, part = bytearray(), part[room:]
        piece += part
    yield piece


class Assembler:
    """Different writers' pieces may be interleaved."""

    def __init__(self) -> None:
        self.unfinished: dict[str, tuple[int, bytearray]] = {}  # pieces so far, and their bytes

    def add(self, record: bytes, offset: int) -> ReadEntry | None:
        try:
            piece = msgspec.msgpack.decode(_FRAME.open(record), type=_Piece)
            pieces, data = self.unfinished.pop(piece.writer, (0, bytearray()))
            if piece.index != pieces:
                return None  # its start lies before the point from which we read
            data += piece.data
            if pieces + 1 < piece.count:
                self.unfinished[piece.writer] = pieces + 1, data
                return None
            entry: Entry = msgspec.msgpack.decode(data, type=Entry)
        except (msgspec.DecodeError, FormatError) as error:
            raise FormatError(f"cannot read the model log at offset {offset}: {error}") from None
        return ReadEntry(entry, piece.writer, piece.sequence, offset + 1, len(data))
