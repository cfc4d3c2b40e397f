"""A file or standard input, gzipped or not, as blocks of whole lines."""

import codecs
import gzip
import os
import select
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple, cast

from stream_nb.errors import StreamNBError
from stream_nb.formats.deserializer import MAX_EVENT_BYTES

STDIN = Path("-")
BLOCK_BYTES = 512 * 1024
TOO_LONG = f"the row is over {MAX_EVENT_BYTES:,} bytes"
NOT_UTF8 = "this is not UTF-8 text; name its encoding, as in --encoding cp1252 or --encoding utf-16"


class FileError(StreamNBError):
    """A file cannot be read as it is."""

    def __init__(
        self, path: Path, problem: str, line: int | None = None, unit: str = "line"
    ) -> None:
        super().__init__(f"{locate(path, line, unit)}: {problem}")


class ReadOptions(NamedTuple):
    """What the user said about a file, and who hears of the rows that are skipped."""

    columns: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    tell: Callable[[str], None] = lambda _: None


class TextChunk(NamedTuple):
    data: bytes  # cut anywhere
    progress: float | None  # the share of the file read so far


class Block(NamedTuple):
    data: bytes  # whole lines, each ending in \n whatever the file used
    line: int  # the number of the first
    progress: float | None


def locate(path: Path, line: int | None = None, unit: str = "line") -> str:
    name = "standard input" if path == STDIN else str(path)
    return name if line is None else f"{name}, {unit} {line}"


def read_chunks(path: Path, encoding: str | None = None) -> Iterator[TextChunk]:
    """Text in the `encoding` is given in UTF-8. Without one, the bytes are given as they are."""
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as opened:
        file = cast(BufferedReader, opened)
        size = os.fstat(file.fileno()).st_size if path != STDIN and path.is_file() else 0
        read: Callable[[], bytes] = partial(file.read, BLOCK_BYTES)
        if path == STDIN:
            read = partial(_read_available, file)
        elif file.peek(2).startswith(b"\x1f\x8b"):
            read = partial(gzip.GzipFile(fileobj=file).read, BLOCK_BYTES)
        pieces: Iterator[bytes] = iter(read, b"")
        if encoding:
            pieces = map(str.encode, codecs.iterdecode(pieces, encoding))
        try:
            for number, piece in enumerate(pieces):
                data = piece if number else piece.removeprefix(codecs.BOM_UTF8)
                yield TextChunk(data, min(file.tell() / size, 1) if size else None)
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise FileError(path, "the gzip data is damaged or cut short") from None
        except UnicodeError:
            raise FileError(path, f"this is not {encoding} text, as --encoding says") from None


def whole_lines(chunks: Iterable[TextChunk]) -> Iterator[Block]:
    """A line past the size limit is not held: filler that is also past it takes its place."""
    rest, line, progress = b"", 1, None
    for more, progress in chunks:
        data = rest + more
        cut = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1  # a last \r may be half a \r\n
        rest = data[cut:]
        if len(rest) > MAX_EVENT_BYTES + 1:
            rest = b"x" * (MAX_EVENT_BYTES + 1) + rest[-1:]
        if cut:
            yield (block := Block(_with_newlines(data[:cut]), line, progress))
            line += block.data.count(b"\n")
    if rest:
        yield Block(_with_newlines(rest + b"\n"), line, progress)


def _read_available(file: BufferedReader) -> bytes:
    """Wait for the first bytes only, so that lines which trickle in are not held back."""
    data = more = file.read1(BLOCK_BYTES)
    with suppress(OSError):  # not every standard input can be polled
        while more and len(data) < BLOCK_BYTES and select.select([file], [], [], 0.002)[0]:
            more = file.read1(BLOCK_BYTES)
            data += more
            if len(more) < select.PIPE_BUF:
                break
    return data


def _with_newlines(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
