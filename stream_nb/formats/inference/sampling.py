"""The first reading of a file, which gives its sample."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from stream_nb.errors import ConfigError
from stream_nb.formats.connect_types import CHANGED_AT, OPERATION
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.header import Wanted
from stream_nb.formats.files.reader import open_file
from stream_nb.formats.files.rejects import Rejects
from stream_nb.formats.files.source import FileError, ReadOptions
from stream_nb.formats.files.table import Table, listed
from stream_nb.formats.inference.kinds import BAD_NAME, is_field_name
from stream_nb.formats.inference.roles import find_time, is_header_name
from stream_nb.formats.inference.sample import Sample, Sampler
from stream_nb.formats.json_events.envelopes import envelope_of

_ENVELOPE_ROWS = 100
_OUTSIDE = {"connect": r"^payload\.", "debezium": r"^(payload\.)?(after\.)?"}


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
    encoding: str | None = None
    sheet: str | None = None
    time_format: str | None = None

    def options(self, path: Path, columns: str | None) -> ReadOptions:
        sheet = None if path == self.labels else self.sheet
        return ReadOptions(columns, self.encoding, sheet, self.tell)


def read_sample(request: Request, path: Path, label: str | None, columns: str | None) -> Sample:
    """Read the whole file. With a `label`, which a table must have, count its classes."""
    named = list(filter(None, [label, request.id, request.time]))
    wanted = Wanted(named, None if label else is_header_name)
    source = open_file(path, wanted, request.options(path, columns))
    if not isinstance(source, Table):
        return sample_json(request, path, source, label)
    places, unusable = _usable_columns(source)
    label = label and _spelled_as_in(source, places, label)
    if not places:
        raise FileError(path, "no column has a name of its own")
    sample = _sample(request, path, source.read(places), label, None)
    sample.columns = {name: sample.columns.get(name, {}) for name in places}
    sample.table, sample.unusable = source, unusable
    return sample


def sample_json(
    request: Request, path: Path, batches: Iterator[FileRows], label: str | None
) -> Sample:
    """Of events in an envelope, the rows inside. A change's time serves if they have none."""
    envelope, batches = find_envelope(batches)
    sample = _sample(request, path, batches, label and _inside(envelope, label), envelope)
    if envelope == "debezium":
        own = [name for name in sample.columns if name not in (OPERATION, CHANGED_AT)]
        is_spare = OPERATION in sample.columns and request.time != CHANGED_AT
        if is_spare and find_time(sample, own, OPERATION):
            sample.columns.pop(CHANGED_AT, None)
        sample.columns.pop(OPERATION, None)
    return sample


def find_envelope(batches: Iterator[FileRows]) -> tuple[str | None, Iterator[FileRows]]:
    """The one that the first events have, and the same batches again."""
    first = next(batches, None)
    if first is None:
        return None, batches
    values = first.values[:_ENVELOPE_ROWS] if first.is_json else []
    found = set(map(envelope_of, values))
    envelope = next((name for name in ("debezium", "connect") if name in found), None)
    return envelope, chain([first], batches)


def spelled_as_in(sample: Sample, name: str | None) -> str | None:
    """A config names a column as its table does, and a field without its envelope."""
    if name and sample.table:
        return _spelled_as_in(sample.table, sample.columns, name)
    return name if not name or name in sample.columns else _inside(sample.envelope, name)


def check_numbers(sample: Sample, names: list[str]) -> None:
    """Refuse the numbers that `replay` would."""
    if sample.table:
        sample.table.decimal_marks(sample.table.place(names))


def _inside(envelope: str | None, name: str) -> str:
    """`after.plan` is `plan`."""
    return re.sub(_OUTSIDE[envelope], "", name) if envelope else name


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


def _sample(
    request: Request,
    path: Path,
    batches: Iterator[FileRows],
    label: str | None,
    envelope: str | None,
) -> Sample:
    if label and not is_field_name(label):
        raise ConfigError(f"{label} cannot be the label: {BAD_NAME}")
    sampler, rejects = Sampler(path, label, envelope), Rejects([path], request.tell)
    for rows in request.watch(batches):
        rejects.count(rows)
        read = sampler.add(rows)
        rejects.add(read, read.batch.rejections)
    rejects.finish()
    return sampler.sample()
