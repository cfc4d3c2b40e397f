"""The one way to read a file: its format is told by its first bytes, and its rows come in batches.

JSON stays as it is. Tables come as Arrow columns, and load pyarrow only when one is opened.
"""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from stream_nb.columns.fields import Fields
from stream_nb.errors import ConfigError
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.header import Wanted
from stream_nb.formats.files.json_files import json_items, json_lines
from stream_nb.formats.files.source import (
    NOT_UTF8,
    STDIN,
    FileError,
    ReadOptions,
    locate,
    read_chunks,
    whole_lines,
)
from stream_nb.formats.files.table import Table, listed

_PARQUET, _WORKBOOK = rb"PAR[1E][\x15\x19]", rb"PK\x03\x04|\xd0\xcf\x11\xe0"
_JSON_LINES = rb'\s*({\s*["}]|"{ ?\\")'  # the second is encoded twice, and will be told so
_JSON_ITEMS = rb'\s*(\[\s*({|\]\s*\Z|\[|"{)|{ *[\r\n])'
_SAVE = "save it as CSV, Parquet or JSON Lines"
_REFUSALS = {
    _PARQUET: "this is Parquet, which must be a file as it is: not gzipped, and not a pipe",
    _WORKBOOK: "this is a workbook or a zip archive, which cannot be gzipped or a pipe",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "this is compressed; unpack it, or use gzip",
    rb"\x1f\x8b": "this is gzip data; unpack it first",
    rb"ARROW1\0": f"this is an Arrow or Feather file; {_SAVE}",
    rb"Obj\x01": f"this is an Avro file; {_SAVE}",
    rb"SQLite format 3\0": f"this is an SQLite database; {_SAVE}",
    rb"(?i)(\s|%.*+)*+@relation\s": (
        "this is ARFF; keep only the rows after @data, and name their columns with --columns"
    ),
    rb"\xff\xfe|\xfe\xff|[\s\S]?\0": NOT_UTF8,
}


def read_events(
    path: Path,
    fields: Fields,
    options: ReadOptions,
    need_label: bool = False,
    late_labels: bool = False,
    seen: set[str] | None = None,
) -> Iterator[FileRows]:
    """Read `path`, or JSON on standard input for `-`. Of a table, only `fields` are read.

    A table may lack the label, unless `need_label`. With `late_labels` it may lack all features.
    With `seen` it is one of several, which needs only the id and time; its fields are added there.
    """
    named = [*fields.kinds, *fields.copied, fields.id, fields.time, fields.label]
    wanted = dict.fromkeys(filter(None, named))
    source = open_file(path, Wanted(wanted), options)
    places = source.place(wanted) if isinstance(source, Table) else dict.fromkeys(wanted, 0)
    if seen is not None:
        seen.update(places)
    if not isinstance(source, Table):
        yield from source
        return
    needed = (
        fields if seen is None or not places else Fields({}, fields.label, fields.id, fields.time)
    )
    _require_columns(source, needed, places, need_label, late_labels)
    numbers = {name for name, kind in fields.kinds.items() if kind in ("numeric", "binary")}
    yield from source.read(places, numbers)


def read_labels(path: Path, fields: Fields, options: ReadOptions) -> Iterator[FileRows]:
    """Of a table, read only the id, the time and the label."""
    keys = Fields({}, fields.label, fields.id, fields.time)
    return read_events(path, keys, options, need_label=True)


def open_file(path: Path, wanted: Wanted, options: ReadOptions) -> Table | Iterator[FileRows]:
    """A table, or else the events of a JSON file."""
    magic = b""
    if path != STDIN and path.is_file():
        with path.open("rb") as file:
            magic = file.read(8)
    if re.match(_WORKBOOK, magic):
        from stream_nb.formats.files.workbook import WorkbookTable

        return WorkbookTable(path, wanted, options)
    if re.match(_PARQUET, magic):
        from stream_nb.formats.files.parquet import ParquetTable

        _refuse_columns(path, options, "Parquet")
        return ParquetTable(path)
    return _open_text(path, wanted, options)


def _open_text(path: Path, wanted: Wanted, options: ReadOptions) -> Table | Iterator[FileRows]:
    chunks, start = read_chunks(path, options.encoding), b""
    for first in chunks:
        start = start[-(1 << 20) :] + first.data
        if start.strip() not in (b"", b"[", b"{"):
            break
    if not start.strip():
        raise FileError(path, "the file is empty")
    for form, problem in _REFUSALS.items():
        if re.match(form, start):
            raise FileError(path, problem)
    chunks = chain([first._replace(data=start)], chunks)
    if re.match(_JSON_ITEMS, start):
        _refuse_columns(path, options, "JSON")
        return json_items(path, chunks)
    if path == STDIN or {".jsonl", ".ndjson"} & {*path.suffixes} or re.match(_JSON_LINES, start):
        _refuse_columns(path, options, "JSON Lines")
        return json_lines(chunks)
    from stream_nb.formats.files.delimited import CsvTable

    return CsvTable(path, whole_lines(chunks), wanted, options)


def _refuse_columns(path: Path, options: ReadOptions, kind: str) -> None:
    if options.columns is not None:
        raise ConfigError(f"--columns is for CSV, TSV and workbooks, but {locate(path)} is {kind}")


def _require_columns(
    table: Table, fields: Fields, places: Collection[str], need_label: bool, late_labels: bool
) -> None:
    needed = list(filter(None, [fields.id, fields.time]))
    features = [name for name in (*fields.kinds, *fields.copied) if name not in needed]
    labels_only = fields.label in places and not any(name in places for name in features)
    if not (labels_only and late_labels):
        needed += features
    if need_label and fields.label:
        needed.append(fields.label)
    if absent := [name for name in needed if name not in places]:
        raise ConfigError(
            f"{table.path} has no column {listed(absent)}, which the config names.\n"
            f"Its columns are {listed(table.names, 100)}"
        )
