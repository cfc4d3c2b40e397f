"""Opening a compressed record batch, with a limit that kafka-python's own functions lack."""

import gzip
import io
from collections.abc import Buffer, Iterator
from compression import zstd
from functools import partial

import cramjam
import lz4.frame  # type: ignore[import-untyped]

MAX_BYTES = 100_000_000  # as librdkafka allows for zstd

_GZIP, _SNAPPY, _LZ4, _ZSTD = 1, 2, 3, 4
_STEP_BYTES = 1 << 20
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\x00", 16


def decompress(codec: int, body: Buffer) -> Buffer:
    """Damage raises whatever the codec's library does."""
    if not codec:
        return body
    data, opened = bytes(body), io.BytesIO()
    for piece in _snappy_blocks(data) if codec == _SNAPPY else _pieces(codec, data):
        _check(opened.tell() + len(piece))
        opened.write(piece)
    return opened.getvalue()


def _check(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it opens to more than {MAX_BYTES // 1_000_000} MB")


def _pieces(codec: int, data: bytes) -> Iterator[bytes]:
    readers = {_GZIP: gzip.open, _LZ4: lz4.frame.open, _ZSTD: zstd.open}
    if codec not in readers:
        raise ValueError("its compression is unknown")
    with readers[codec](io.BytesIO(data)) as reader:
        yield from iter(partial(reader.read, _STEP_BYTES), b"")


def _snappy_blocks(data: bytes) -> Iterator[bytes]:
    """librdkafka writes one block. Java writes a header, and then each block after its length."""
    if not data.startswith(_XERIAL_MAGIC):
        yield _snappy_block(data)
        return
    source = io.BytesIO(data[_XERIAL_HEADER_BYTES:])
    while length := source.read(4):
        yield _snappy_block(source.read(int.from_bytes(length)))


def _snappy_block(block: bytes) -> bytes:
    _check(cramjam.snappy.decompress_raw_len(block))
    return bytes(cramjam.snappy.decompress_raw(block))
