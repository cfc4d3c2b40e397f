"""The rows of a file become events, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from stream_nb.columns.batch import Batch, Reason, Rejection
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import Ints, compact
from stream_nb.formats.deserializer import Records
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.source import TOO_LONG
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer

if TYPE_CHECKING:
    from stream_nb.formats.files.table_events import TableDeserializer


@dataclass(slots=True)
class FileEvents:
    """A batch, and where each of its records came from."""

    batch: Batch
    files: Ints  # an index into the files given
    lines: Ints
    progress: float | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, index: Ints) -> Self:
        """The part does not keep the categories and classes that only the rest has."""
        batch = self.batch.take(index)
        examples = batch.events.examples
        examples.labels, examples.names = compact(examples.labels, examples.names)
        examples.rows.codes, examples.rows.values = compact(
            examples.rows.codes, examples.rows.values
        )
        return replace(self, batch=batch, files=self.files[index], lines=self.lines[index])

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        files = np.concatenate([part.files for part in parts])
        batch = Batch.concat([replace(part.batch, topics=None, keys=None) for part in parts])
        batch.topics = files.tolist() if files.any() else None
        if any(part.batch.keys for part in parts):  # as those with a change event's delete have
            batch.keys = [key for part in parts for key in part.batch.keys or [None] * len(part)]
        return cls(batch, files, np.concatenate([part.lines for part in parts]))


class FileDeserializer:
    """For one file, in order: an event that has no id field goes by its row's number."""

    def __init__(self, fields: Fields, file: int = 0) -> None:
        self._fields, self._file, self._next = fields, file, 1

    def deserialize(self, rows: FileRows) -> FileEvents:
        numbers = range(self._next, self._next + len(rows))
        self._next += len(rows)
        topics = [self._file] * len(rows) if self._file else None
        if rows.is_json:
            batch = self._json.deserialize(Records(rows.values, numbers.__getitem__, topics=topics))
        else:
            records = Records([b""] * len(rows), numbers.__getitem__, topics=topics)
            batch = self._table.deserialize(rows, records)
        if faults := rows.faults:  # such a row holds nothing, so it was rejected for that
            batch.rejections = [
                _rejection(each.position, faults[each.position])
                if each.position in faults
                else each
                for each in batch.rejections
            ]
        return FileEvents(batch, np.full(len(rows), self._file), rows.lines, rows.progress)

    @cached_property
    def _json(self) -> JsonDeserializer:
        return JsonDeserializer(self._fields)

    @cached_property
    def _table(self) -> TableDeserializer:
        from stream_nb.formats.files.table_events import TableDeserializer

        return TableDeserializer(self._fields)


def _rejection(position: int, fault: str) -> Rejection:
    reason: Reason = "too_large" if fault == TOO_LONG else "bad_row"
    return Rejection(position, reason, fault)
