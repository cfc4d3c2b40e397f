"""The first reading of a file, which gives its sample."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from stream_nb.errors import ConfigError
from stream_nb.formats.files import reader
from stream_nb.formats.files.reader import FileRows
from stream_nb.formats.files.rejects import Rejects
from stream_nb.formats.files.source import read_blocks
from stream_nb.formats.files.table import SEPARATORS, Table, listed
from stream_nb.formats.inference.kinds import BAD_NAME, is_field_name
from stream_nb.formats.inference.roles import is_header_name
from stream_nb.formats.inference.sample import Sample, Sampler


@dataclass(frozen=True, slots=True)
class Request:
    """The options of `init`. Files are read through `watch`, and `tell` hears of bad rows."""

    files: tuple[Path, ...]
    labels: Path | None
    label: str | None
    id: str | None
    time: str | None
    type: str | None
    churn: tuple[str, ...]
    columns: str | None
    watch: Callable[[Iterator[FileRows]], Iterator[FileRows]]
    tell: Callable[[str], None]


def read_sample(request: Request, path: Path, label: str | None, columns: str | None) -> Sample:
    """Read the whole file. With a `label`, which a table must have, count its classes."""
    named = list(filter(None, [label, request.id, request.time]))
    source = reader.open_file(path, named if label else named + _likely_names(path), columns)
    if not isinstance(source, Table):
        return _sample(request, path, source, label)
    places, unusable = _usable_columns(source)
    label = label and _spelled_as_in(source, places, label)
    sample = _sample(request, path, reader.read_table(source, places, ()), label)
    sample.columns = {name: sample.columns.get(name, {}) for name in places}
    sample.table, sample.unusable = source, unusable
    return sample


def spelled_as_in(sample: Sample, name: str | None) -> str | None:
    """A table's columns match loosely, and a config names them as the table does."""
    return _spelled_as_in(sample.table, sample.columns, name) if name and sample.table else name


def check_numbers(sample: Sample, names: list[str]) -> None:
    """Refuse the numbers that `replay` would."""
    if sample.table:
        reader.number_styles(sample.table, sample.table.place(names))


def _likely_names(path: Path) -> list[str]:
    """What to find a header by: names of ids and times near the top, or else the first line."""
    top = next((block.data for block in read_blocks(path) if not block.data.isspace()), b"")
    lines = top.decode(errors="replace").strip().split("\n", 100)[:100]
    rows = [[cell.strip(' "') for cell in re.split(f"[{SEPARATORS}]", line)] for line in lines]
    names = [cell for row in rows for cell in row if is_header_name(cell)]
    return list(dict.fromkeys(names or filter(None, rows[0])))


def _usable_columns(table: Table) -> tuple[dict[str, int], dict[str, str]]:
    places, unusable = {}, {}
    names = Counter(table.names)
    for column, name in enumerate(table.names[: table.width]):
        if names[name] == 1 and name:
            places[name] = column
        elif name or any(row[column] for row in table.head.values()):
            why = f"another column is also named {name}" if name else "has no name"
            unusable[f"column {column + 1}"] = why
    return places, unusable


def _spelled_as_in(table: Table, usable: Collection[str], name: str) -> str:
    column = table.place([name]).get(name)
    if column is None or table.names[column] not in usable:
        raise ConfigError(f"{table.path} has no column {name}.\nIts columns are {listed(usable)}")
    return table.names[column]


def _sample(request: Request, path: Path, chunks: Iterator[FileRows], label: str | None) -> Sample:
    if label and not is_field_name(label):
        raise ConfigError(f"{label} cannot be the label: {BAD_NAME}")
    sampler, rejects = Sampler(path, label), Rejects([path], request.tell)
    for batch in reader.in_file_order(request.watch(chunks)):
        rejects.count(batch)
        rejects.add(batch, sampler.add(batch))
    rejects.finish()
    return sampler.sample()
