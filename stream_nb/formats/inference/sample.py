"""A sample of a file for `init`: rows from all over it, and every label that it holds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from stream_nb.columns.fields import Fields
from stream_nb.columns.lists import coercion
from stream_nb.columns.rows import MISSING
from stream_nb.columns.values import meaning, spell
from stream_nb.errors import ConfigError
from stream_nb.formats.files.file_events import FileDeserializer, FileEvents
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.ordering import SEED
from stream_nb.formats.files.table import Table
from stream_nb.formats.json_events.envelopes import row_in
from stream_nb.formats.objects.lenient import parse, unwrap

MAX_ROWS = 20_000
MAX_BYTES = 8 << 20
MAX_CLASSES = 1_000
MAX_FIELDS = 5_000
LIST = "\0list"  # stands for a list that no feature takes; the others are as in `lists`

Column = dict[int, str]  # the cells that are not blank, by row of the sample


@dataclass(slots=True)
class Sample:
    path: Path
    label: str | None  # the column whose classes were counted
    total: int  # rows in the file
    size: int  # rows in the sample, which keeps their order
    columns: dict[str, Column]  # a nested field goes by its dotted path
    classes: dict[str, int]  # as first spelled, with their rows in the whole file
    table: Table | None = None  # None for JSON
    unusable: dict[str, str] = field(default_factory=dict)  # columns that were not read, and why
    envelope: str | None = None  # that of `events`; `columns` are those of the row inside

    @property
    def is_table(self) -> bool:
        return self.table is not None


class Sampler:
    """Keeps each row with a chance that halves whenever the sample outgrows its limits."""

    def __init__(self, path: Path, label: str | None, envelope: str | None = None) -> None:
        self._path, self._fields = path, Fields({}, label, envelope=envelope)
        self._deserializer = FileDeserializer(self._fields)
        self._random = np.random.default_rng(SEED)
        self._chance = 1.0
        self._kept: list[tuple[float, int, Any]] = []  # the draw, the size and the row
        self._total = self._bytes = 0
        self._spellings: dict[str, str] = {}
        self._classes: Counter[str] = Counter()

    def add(self, rows: FileRows) -> FileEvents:
        """Of the rejections in the result, those that only lack a label are left out."""
        read = self._deserializer.deserialize(rows)
        batch, events = read.batch, read.batch.events
        batch.rejections = [each for each in batch.rejections if each.reason != "no_features"]
        labels = events.examples.labels
        counts = np.bincount(labels[labels != MISSING], minlength=len(events.examples.names))
        for name, count in zip(events.examples.names, counts.tolist(), strict=True):
            if count:
                self._classes[self._spellings.setdefault(meaning(name), name)] += count
        if self._fields.label and len(self._classes) > MAX_CLASSES:
            raise too_many_classes(self._fields.label, f"over {MAX_CLASSES:,}")
        no_rows = [*(each.position for each in batch.rejections), *batch.tombstones]
        self._total += len(rows) - len(no_rows)
        draws = self._random.random(len(rows))
        draws[no_rows] = 1
        if len(chosen := np.flatnonzero(draws < self._chance)):
            sizes, values = _sized(rows.take(chosen))
            self._kept += zip(draws[chosen].tolist(), sizes, values, strict=True)
            self._bytes += sum(sizes)
        while len(self._kept) > MAX_ROWS or self._bytes > MAX_BYTES:
            self._chance /= 2
            self._kept = [each for each in self._kept if each[0] < self._chance]
            self._bytes = sum(size for _, size, _ in self._kept)
        return read

    def sample(self) -> Sample:
        columns: dict[str, Column] = {}
        label, envelope = self._fields.label, self._fields.envelope
        for row, (_, _, value) in enumerate(self._kept):
            if isinstance(value, bytes):
                value = row_in(value, envelope) if envelope else parse(value)
            for path, cell in _leaves(value, ""):
                if path in columns or len(columns) < MAX_FIELDS:
                    column = columns.setdefault(path, {})
                    if cell:
                        column[row] = cell
        parents = {path.rpartition(".")[0] for path in columns}  # one that is null is no field
        columns = {path: cells for path, cells in columns.items() if cells or path not in parents}
        size, classes = len(self._kept), dict(self._classes)
        return Sample(self._path, label, self._total, size, columns, classes, envelope=envelope)


def too_many_classes(label: str, count: str) -> ConfigError:
    return ConfigError(
        f"{label} has {count} different values, too many to be classes. "
        "Name another column with --label, or put a measured value into bands first"
    )


def _sized(rows: FileRows) -> tuple[list[int], list[Any]]:
    """Each row's size, and the row: JSON is parsed only if it stays in the sample."""
    if rows.is_json:
        return list(map(len, rows.values)), rows.values
    from stream_nb.columns.arrow import to_list

    names, cells = rows.values.schema.names, zip(*map(to_list, rows.values.columns), strict=True)
    size = rows.values.nbytes // len(rows) + sum(map(len, names))
    return [size] * len(rows), [dict(zip(names, row, strict=True)) for row in cells]


def _leaves(node: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in node.items():
        if type(value) is dict:
            value = unwrap(value)
        if isinstance(value, str):
            yield prefix + key, value.strip()
        elif isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, _list(value)
        else:
            yield prefix + key, "" if value is None or value != value else spell(value)


def _list(value: list[Any]) -> str:
    try:
        return str(coercion("text", [value])(list(map(unwrap, value))))
    except ValueError:
        return LIST
