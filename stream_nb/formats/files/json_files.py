"""The events of JSON Lines and of JSON arrays, each left as it was written."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.source import NOT_UTF8, TOO_LONG, FileError, TextChunk, whole_lines

MAX_ITEM_BYTES = 16 * MAX_EVENT_BYTES  # up to here, an array is read on after an oversized item

_GAP = re.compile(r"[ \t\r\n,]*")
_INDENT = re.compile(rb"[\r\n]\s*")  # no JSON string holds a line break
_DECODER = json.JSONDecoder(parse_float=len, parse_int=len)  # only an item's end is wanted


def json_lines(chunks: Iterable[TextChunk]) -> Iterator[FileRows]:
    for block in whole_lines(chunks):
        values = block.data.split(b"\n")[:-1]
        rows = _checked(values, block.line, block.data.isascii(), block.progress, "line")
        if not all(filled := list(map(bytes.strip, values))):
            kept = np.fromiter(map(bool, filled), np.bool_, len(filled))
            kept[list(rows.faults)] = True
            rows = rows.take(np.flatnonzero(kept))
        if len(rows):
            yield rows


def json_items(path: Path, chunks: Iterable[TextChunk]) -> Iterator[FileRows]:
    """The items of an array, or objects that follow each other as `jq` prints them."""
    decode = codecs.getincrementaldecoder("utf-8")().decode
    text, count, in_array = "", 0, False
    for chunk in chain(chunks, [None]):
        try:
            text += decode(chunk.data) if chunk else decode(b"", final=True)
        except UnicodeDecodeError:
            raise FileError(path, NOT_UTF8) from None
        values, at, problem = [], 0, ""
        while (at := _GAP.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            if text[at] == "[]"[in_array]:
                at, in_array = at + 1, not in_array
                continue
            try:
                end = _DECODER.raw_decode(text, at)[1]
            except (json.JSONDecodeError, RecursionError) as error:  # the rest may be yet to come
                problem = getattr(error, "msg", "it nests too deeply").removesuffix(" at")
                break
            if end == len(text) and chunk:  # so may more digits
                break
            values.append(_INDENT.sub(b"", text[at:end].encode()))
            at = end
        text = text[at:]
        if values:
            yield _checked(values, count + 1, True, chunk.progress if chunk else 1, "item")
            count += len(values)
        if len(text) > MAX_ITEM_BYTES or (not chunk and (text or in_array)):
            size = f", or this item is over {MAX_ITEM_BYTES:,} bytes" if chunk else ""
            detail = problem or "the array does not end"
            raise FileError(path, f"the JSON is damaged{size}: {detail}", count + 1, "item")


def _checked(
    values: list[bytes], first: int, is_utf8: bool, progress: float | None, unit: str
) -> FileRows:
    faults = {}
    if not is_utf8:
        for at, value in enumerate(values):
            try:
                value.decode()
            except UnicodeDecodeError:
                faults[at] = NOT_UTF8
    if max(map(len, values)) > MAX_EVENT_BYTES:
        faults |= {at: TOO_LONG for at, value in enumerate(values) if len(value) > MAX_EVENT_BYTES}
    for at in faults:
        values[at] = b""
    return FileRows(values, np.arange(first, first + len(values)), faults, progress, unit)
