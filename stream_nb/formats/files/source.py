"""A file or standard input, gzipped or not, as blocks of whole lines."""

import codecs
import gzip
import os
import select
import sys
import zlib
from collections.abc import Callable, Iterator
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


class FileError(StreamNBError):
    """A file cannot be read as it is."""

    def __init__(self, path: Path, problem: str, line: int | None = None) -> None:
        super().__init__(f"{locate(path, line)}: {problem}")


class Block(NamedTuple):
    data: bytes  # whole lines, each ending in \n whatever the file used
    line: int  # the number of the first
    progress: float | None  # the share of the file read so far


def locate(path: Path, line: int | None = None) -> str:
    name = "standard input" if path == STDIN else str(path)
    return name if line is None else f"{name}, line {line}"


def read_blocks(path: Path) -> Iterator[Block]:
    """A line past the size limit is not held: filler that is also past it takes its place."""
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as opened:
        file = cast(BufferedReader, opened)
        size = os.fstat(file.fileno()).st_size if path != STDIN and path.is_file() else 0
        read: Callable[[], bytes] = partial(file.read, BLOCK_BYTES)
        if path == STDIN:
            read = partial(_read_available, file)
        elif file.peek(2).startswith(b"\x1f\x8b"):
            read = partial(gzip.GzipFile(fileobj=file).read, BLOCK_BYTES)
        line = 1
        try:
            for data in _whole_lines(read):
                if line == 1:
                    data = data.removeprefix(codecs.BOM_UTF8)
                yield Block(data, line, min(file.tell() / size, 1) if size else None)
                line += data.count(b"\n")
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise FileError(path, "the gzip data is damaged or cut short") from None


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


def _whole_lines(read: Callable[[], bytes]) -> Iterator[bytes]:
    rest = b""
    while more := read():
        data = rest + more
        cut = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1  # a last \r may be half a \r\n
        rest = data[cut:]
        if len(rest) > MAX_EVENT_BYTES + 1:
            rest = b"x" * (MAX_EVENT_BYTES + 1) + rest[-1:]
        if cut:
            yield _with_newlines(data[:cut])
    if rest:
        yield _with_newlines(rest + b"\n")


def _with_newlines(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
