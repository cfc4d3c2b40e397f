"""A sample of a file for `init`: rows from all over it, and every label that it holds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from stream_nb.columns.batch import Rejection
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import MISSING
from stream_nb.columns.values import meaning, spell
from stream_nb.errors import ConfigError
from stream_nb.formats.files.ordering import SEED
from stream_nb.formats.files.reader import FileRows
from stream_nb.formats.files.table import Table
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.formats.objects.lenient import parse

MAX_ROWS = 20_000
MAX_BYTES = 8 << 20
MAX_CLASSES = 1_000
MAX_FIELDS = 5_000
LIST = "\0list"  # stands for any JSON array

Column = dict[int, str]  # the cells that are not blank, by row of the sample


@dataclass(slots=True)
class Sample:
    path: Path
    label: str | None  # the column whose classes were counted
    total: int  # rows in the file
    size: int  # rows in the sample, which keeps their order
    columns: dict[str, Column]  # a nested field goes by its dotted path
    classes: dict[str, int]  # as first spelled, with their rows in the whole file
    table: Table | None = None  # None for JSON Lines
    unusable: dict[str, str] = field(default_factory=dict)  # columns that were not read, and why
    envelope: str | None = None  # that of `events`; `columns` are those of the row inside

    @property
    def is_table(self) -> bool:
        return self.table is not None


class Sampler:
    """Keeps each row with a chance that halves whenever the sample outgrows its limits."""

    def __init__(self, path: Path, label: str | None) -> None:
        self._path, self._label = path, label
        self._deserializer = JsonDeserializer(Fields({}, label))
        self._random = np.random.default_rng(SEED)
        self._chance = 1.0
        self._kept: list[tuple[float, bytes]] = []
        self._total = self._bytes = 0
        self._spellings: dict[str, str] = {}
        self._classes: Counter[str] = Counter()

    def add(self, batch: FileRows) -> list[Rejection]:
        read = self._deserializer.deserialize(batch.records())
        events = read.events
        rejections = [r for r in read.rejections if r.reason != "no_features"]  # just unlabelled
        labels = events.examples.labels
        counts = np.bincount(labels[labels != MISSING], minlength=len(events.examples.names))
        for name, count in zip(events.examples.names, counts.tolist(), strict=True):
            if count:
                self._classes[self._spellings.setdefault(meaning(name), name)] += count
        if self._label and len(self._classes) > MAX_CLASSES:
            raise too_many_classes(self._label, f"over {MAX_CLASSES:,}")
        self._total += len(batch.values) - len(rejections)
        draws = self._random.random(len(batch.values))
        draws[[rejection.position for rejection in rejections]] = 1
        chosen = draws < self._chance
        values = list(compress(batch.values, chosen.tolist()))
        self._kept += zip(draws[chosen].tolist(), values, strict=True)
        self._bytes += sum(map(len, values))
        while len(self._kept) > MAX_ROWS or self._bytes > MAX_BYTES:
            self._chance /= 2
            self._kept = [pair for pair in self._kept if pair[0] < self._chance]
            self._bytes = sum(len(value) for _, value in self._kept)
        return rejections

    def sample(self) -> Sample:
        columns: dict[str, Column] = {}
        for row, (_, value) in enumerate(self._kept):
            for path, cell in _leaves(parse(value), ""):
                if path in columns or len(columns) < MAX_FIELDS:
                    column = columns.setdefault(path, {})
                    if cell:
                        column[row] = cell
        parents = {path.rpartition(".")[0] for path in columns}  # one that is null is no field
        columns = {path: cells for path, cells in columns.items() if cells or path not in parents}
        size, classes = len(self._kept), dict(self._classes)
        return Sample(self._path, self._label, self._total, size, columns, classes)


def too_many_classes(label: str, count: str) -> ConfigError:
    return ConfigError(
        f"{label} has {count} different values, too many to be classes. "
        "Name another column with --label, or put a measured value into bands first"
    )


def _leaves(node: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in node.items():
        if isinstance(value, str):
            yield prefix + key, value.strip()
        elif isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, LIST
        else:
            yield prefix + key, "" if value is None or value != value else spell(value)
