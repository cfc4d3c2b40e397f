"""The one file reader: each row of a file becomes the JSON event that Kafka would carry."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np

from stream_nb.columns.fields import Fields
from stream_nb.errors import ConfigError
from stream_nb.formats.deserializer import MAX_EVENT_BYTES, Records
from stream_nb.formats.files import spelling
from stream_nb.formats.files.cells import Cells
from stream_nb.formats.files.jsonify import BLANK, OVERSIZED, Jsonifier, Style
from stream_nb.formats.files.source import STDIN, TOO_LONG, Block, FileError, locate, read_blocks
from stream_nb.formats.files.table import Table, listed

_FOREIGN = {
    rb"PK\x03\x04": "a zip archive or a workbook",
    rb"\xd0\xcf\x11\xe0": "a workbook",
    rb"PAR1\x15": "Parquet",
    rb"\s*\[\s*[{\]]": "a JSON array",
    rb"\s*{ *\n": "JSON that spreads an object over several lines",
}


@dataclass(slots=True)
class FileRows:
    """Rows, each with its origin. Blank ones are left out."""

    values: Sequence[bytes]  # one JSON object a row; b"" for a row with a fault
    lines: Sequence[int]  # where each row starts
    faults: Sequence[str | None]  # why a row could not be read
    progress: float | None  # the share of the file read so far
    files: Sequence[int] = ()  # an index into the files given
    rows: Sequence[int] = ()  # counted from 1 in each file

    def records(self) -> Records:
        return Records(
            self.values, self.rows.__getitem__, topics=self.files if any(self.files) else None
        )


def in_file_order(batches: Iterable[FileRows], file: int = 0) -> Iterator[FileRows]:
    """Number the rows."""
    first = 1
    for batch in batches:
        batch.files, batch.rows = (
            [file] * len(batch.values),
            range(first, first + len(batch.values)),
        )
        first += len(batch.values)
        yield batch


def read_events(
    path: Path,
    fields: Fields,
    columns: str | None = None,
    need_label: bool = False,
    late_labels: bool = False,
    seen: set[str] | None = None,
) -> Iterator[FileRows]:
    """Read `path`, or JSON Lines on standard input for `-`. JSON Lines pass through untouched.

    A table may lack the label, unless `need_label`. With `late_labels` it may lack all features.
    With `seen` it is one of several, which needs only the id and time; its fields are added there.
    """
    named = [*fields.kinds, *fields.copied, fields.id, fields.time, fields.label]
    wanted = dict.fromkeys(filter(None, named))
    source = open_file(path, wanted, columns)
    places = source.place(wanted) if isinstance(source, Table) else dict.fromkeys(wanted, 0)
    if seen is not None:
        seen.update(places)
    if not isinstance(source, Table):
        yield from source
        return
    needed = fields if seen is None else Fields({}, fields.label, fields.id, fields.time)
    _require_columns(source, needed, places, need_label, late_labels)
    if fields.time:
        _refuse_false_epochs(source, fields.time, places[fields.time])
    numbers = {name for name, kind in fields.kinds.items() if kind in ("numeric", "binary")}
    yield from read_table(source, places, numbers)


def read_labels(path: Path, fields: Fields) -> Iterator[FileRows]:
    """Of a table, read only the id, the time and the label."""
    return read_events(path, Fields({}, fields.label, fields.id, fields.time), need_label=True)


def open_file(
    path: Path, wanted: Collection[str], columns: str | None
) -> Table | Iterator[FileRows]:
    """A table whose header has some `wanted` name, or else the chunks of a JSON Lines file."""
    blocks = read_blocks(path)
    first = next((block for block in blocks if not block.data.isspace()), None)
    if first is None:
        raise FileError(path, "the file is empty")
    for start, kind in _FOREIGN.items():
        if re.match(start, first.data):
            raise FileError(path, f"this is {kind}; save it as CSV or as JSON Lines")
    blocks = chain([first], blocks)
    named_so = {".jsonl", ".ndjson"}.intersection(path.suffixes)
    if not (path == STDIN or named_so or re.match(rb'\s*{\s*["}]', first.data)):
        return Table(path, blocks, wanted, columns)
    if columns is not None:
        raise ConfigError(f"--columns is for CSV and TSV, but {locate(path)} is JSON Lines")
    return filter(lambda chunk: chunk.values, map(_json_lines, blocks))


def read_table(
    table: Table, places: Mapping[str, int], numbers: Collection[str]
) -> Iterator[FileRows]:
    """Give each column in `places` its name there. Those named in `numbers` hold numbers."""
    styles = number_styles(table, {name: places[name] for name in places if name in numbers})
    fields = {column: (name, styles.get(column, Style.TEXT)) for name, column in places.items()}
    jsonifier = Jsonifier(table.width, fields)
    header = jsonifier.convert(Cells.of(table.names))[0][0] if table.has_header else b""
    for cells in table.cells():
        values, counts = jsonifier.convert(cells)
        lines, faults = cells.lines, cells.faults
        if header in values or (counts != table.width).any():
            keep = [value != header for value in values]  # as in files joined end to end
            for at in np.flatnonzero(counts != table.width).tolist():
                values[at] = b""
                if counts[at] != BLANK:
                    faults[lines[at]] = _count_fault(counts[at], table.width)
                keep[at] = lines[at] in faults
            values, lines = list(compress(values, keep)), list(compress(lines, keep))
        if values:
            yield FileRows(values, lines, list(map(faults.get, lines)), cells.progress)


def _json_lines(block: Block) -> FileRows:
    values = block.data.split(b"\n")[:-1]
    lines: Sequence[int] = range(block.line, block.line + len(values))
    faults = {}
    if max(map(len, values)) > MAX_EVENT_BYTES:
        faults = {
            n: TOO_LONG for n, v in zip(lines, values, strict=True) if len(v) > MAX_EVENT_BYTES
        }
    if not all(keep := list(map(bytes.strip, values))):
        values, lines = list(compress(values, keep)), list(compress(lines, keep))
    if faults:
        values = [b"" if n in faults else v for n, v in zip(lines, values, strict=True)]
    return FileRows(values, lines, list(map(faults.get, lines)), block.progress)


def _count_fault(count: int, width: int) -> str:
    if count == OVERSIZED:
        return TOO_LONG
    hint = "; a cell that holds the separator needs quotes" if count > width else ""
    return f"the row has {count} cell{'s' * int(count != 1)}, not {width}{hint}"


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


def number_styles(table: Table, places: Mapping[str, int]) -> dict[int, Style]:
    """The style of each column of numbers. One that can be read in two ways is refused."""
    rows = table.head.values()
    styles = spelling.number_styles({c: [row[c] for row in rows] for c in places.values()})
    for name, column in places.items():
        for line, row in table.head.items() if styles[column] == Style.PLAIN else ():
            if spelling.is_ambiguous(cell := row[column], table.separator):
                problem = (
                    f"{name} is {cell}, which may be {cell[:-4]}{cell[-3:]} or a fraction; "
                    "save the column without thousands marks, or with other than three decimals"
                )
                raise FileError(table.path, problem, line)
    return styles


def _refuse_false_epochs(table: Table, name: str, column: int) -> None:
    cells = {line: row[column] for line, row in table.head.items() if row[column]}
    if meaning := spelling.false_epoch(list(cells.values())):
        line, cell = next(iter(cells.items()))
        problem = f"{name} is {cell}, which looks like {meaning}, not an epoch time"
        raise FileError(table.path, f"{problem}; write it as in 2027-01-31T09:30:00Z", line)
