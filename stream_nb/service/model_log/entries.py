"""What the model log holds, and how an entry is cut into records and put together again."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from stream_nb.columns.framing import Frame
from stream_nb.columns.rows import Kind
from stream_nb.errors import FormatError
from stream_nb.labels.watermark.reports import Reports
from stream_nb.model.settings import Mode
from stream_nb.service.model_log.progress import Progress, Target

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
    model: bytes
    progress: Progress = msgspec.field(default_factory=Progress)
    versions: list[tuple[float, int]] = []  # the model's, about once a day, with the time


class ImportEntry(msgspec.Struct, tag="imported"):
    """Replaces the model, and opens an epoch. Input positions outlast it."""

    model: bytes  # none: an empty model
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
    data = memoryview(msgspec.msgpack.encode(entry))
    starts = range(0, len(data), PIECE_BYTES)
    for index, start in enumerate(starts):
        piece = _Piece(writer, sequence, index, len(starts), data[start : start + PIECE_BYTES])
        yield _FRAME.seal(msgspec.msgpack.encode(piece))


class Assembler:
    """Different writers' pieces may be interleaved."""

    def __init__(self) -> None:
        self.unfinished: dict[str, list[memoryview]] = {}

    def add(self, record: bytes, offset: int) -> ReadEntry | None:
        try:
            piece = msgspec.msgpack.decode(_FRAME.open(record), type=_Piece)
            pieces = self.unfinished.pop(piece.writer, [])
            if piece.index != len(pieces):
                return None  # its start lies before the point from which we read
            pieces.append(piece.data)
            if len(pieces) < piece.count:
                self.unfinished[piece.writer] = pieces
                return None
            data = b"".join(pieces)
            entry: Entry = msgspec.msgpack.decode(data, type=Entry)
        except (msgspec.DecodeError, FormatError) as error:
            raise FormatError(f"cannot read the model log at offset {offset}: {error}") from None
        return ReadEntry(entry, piece.writer, piece.sequence, offset + 1, len(data))
