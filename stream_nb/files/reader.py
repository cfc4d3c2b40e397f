"""The one file reader: each row of a file becomes the JSON event that Kafka would carry."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np

from stream_nb.config import Config
from stream_nb.errors import ConfigError
from stream_nb.events.limits import MAX_EVENT_BYTES
from stream_nb.files import spelling
from stream_nb.files.cells import Cells
from stream_nb.files.jsonify import BLANK, OVERSIZED, Jsonifier, Style
from stream_nb.files.source import STDIN, TOO_LONG, Block, FileError, locate, read_blocks
from stream_nb.files.table import Table, listed

_FOREIGN = {
    rb"PK\x03\x04": "a zip archive or a workbook",
    rb"\xd0\xcf\x11\xe0": "a workbook",
    rb"PAR1\x15": "Parquet",
    rb"\s*\[\s*[{\]]": "a JSON array",
    rb"\s*{ *\n": "JSON that spreads an object over several lines",
}


@dataclass(slots=True)
class Chunk:
    """Rows in file order. Blank ones are left out."""

    values: list[bytes]  # one JSON object a row; b"" for a row in `faults`
    lines: Sequence[int]  # where each row starts
    faults: dict[int, str]  # why a row could not be read, by its line
    progress: float | None  # the share of the file read so far


def read_events(
    path: Path, config: Config, columns: str | None = None, need_label: bool = False
) -> Iterator[Chunk]:
    """Read `path`, or JSON Lines on standard input for `-`. JSON Lines pass through untouched.

    A table may lack the label, unless `need_label`, or hold labels and no features at all.
    """
    events = config.events
    wanted = dict.fromkeys(filter(None, [*config.features, events.id, events.time, events.label]))
    source = open_file(path, wanted, columns)
    if not isinstance(source, Table):
        yield from source
        return
    places = source.place(wanted)
    _require_columns(source, config, places, need_label)
    if events.time:
        _refuse_false_epochs(source, events.time, places[events.time])
    numbers = {name for name, kind in config.features.items() if kind in ("numeric", "binary")}
    yield from read_table(source, places, numbers)


def read_labels(path: Path, config: Config) -> Iterator[Chunk]:
    """Of a table, read only the id, the time and the label."""
    return read_events(path, config.model_copy(update={"features": {}}), need_label=True)


def open_file(path: Path, wanted: Collection[str], columns: str | None) -> Table | Iterator[Chunk]:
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
) -> Iterator[Chunk]:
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
            yield Chunk(values, lines, faults, cells.progress)


def _json_lines(block: Block) -> Chunk:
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
    return Chunk(values, lines, faults, block.progress)


def _count_fault(count: int, width: int) -> str:
    if count == OVERSIZED:
        return TOO_LONG
    hint = "; a cell that holds the separator needs quotes" if count > width else ""
    return f"the row has {count} cell{'s' * int(count != 1)}, not {width}{hint}"


def _require_columns(
    table: Table, config: Config, places: Collection[str], need_label: bool
) -> None:
    events = config.events
    needed = list(filter(None, [events.id, events.time]))
    features = [name for name in config.features if name not in needed]
    labels_only = events.label in places and not any(name in places for name in features)
    if not (labels_only and config.labels):
        needed += features
    if need_label:
        needed.append(events.label)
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
