"""Parquet, streamed: only the wanted columns are read, a batch at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stream_nb.columns import arrow
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.source import TOO_LONG, FileError
from stream_nb.formats.files.table import HEAD_ROWS, Table

_BATCH_ROWS, _BATCH_BYTES = 8_192, 1 << 20
_DICTIONARY_BYTES = 2  # a column that takes fewer for each row has few distinct values


class ParquetTable(Table):
    """A field of a struct is a column too, named by its dotted path."""

    unit = "row"

    def __init__(self, path: Path) -> None:
        self.path, self.head = path, {}
        with self._open() as file:
            self._metadata = file.metadata
            leaves = list(_leaves(file.schema_arrow, ""))
        self.names, self.width = [name for name, _ in leaves], len(leaves)
        self._texts = [at for at, (_, kind) in enumerate(leaves) if arrow.is_text(kind)]

    def decimal_marks(self, places: Mapping[str, int]) -> dict[int, str | None]:
        """Only text has a spelling to judge, so the head is read only now, and only for it."""
        places = {name: column for name, column in places.items() if column in self._texts}
        columns = sorted(places.values())
        if columns and (first := next(self._rows(columns, {}), None)):
            self.head = {line: [""] * self.width for line in first.lines[:HEAD_ROWS].tolist()}
            for column, values in zip(columns, first.values.columns, strict=True):
                for row, cell in zip(self.head.values(), arrow.to_list(values), strict=False):
                    row[column] = (cell or "").strip()
        return super().decimal_marks(places)

    def _rows(self, columns: list[int], marks: Mapping[int, str | None]) -> Iterator[FileRows]:
        names, sizes = [self.names[column] for column in columns], self._bytes_per_row()
        categories = [
            self.names[column]
            for column in set(columns).intersection(self._texts).difference(marks)
            if sizes.get(self.names[column], _DICTIONARY_BYTES) < _DICTIONARY_BYTES
        ]
        row_bytes = sum(size for leaf, size in sizes.items() if leaf.startswith(tuple(names)))
        step, done = min(_BATCH_ROWS, 1 + int(_BATCH_BYTES / (row_bytes + 1))), 0
        with self._open(categories) as file:
            for batch in file.iter_batches(step, columns=names, use_threads=False):
                batch.validate(full=True)
                values = pa.RecordBatch.from_arrays([arrow.find(batch, n) for n in names], names)
                lines, done = np.arange(done + 1, done + len(batch) + 1), done + len(batch)
                if len(batch):
                    yield FileRows(values, lines, _too_long(values), done / self._metadata.num_rows)

    def _bytes_per_row(self) -> dict[str, float]:
        """Of each column as it is stored, in the first row group."""
        if not self._metadata.num_row_groups:
            return {}
        group = self._metadata.row_group(0)
        chunks, rows = map(group.column, range(group.num_columns)), max(group.num_rows, 1)
        return {chunk.path_in_schema: chunk.total_uncompressed_size / rows for chunk in chunks}

    @contextmanager
    def _open(self, categories: list[str] | None = None) -> Iterator[Any]:
        try:
            with (
                pa.OSFile(str(self.path)) as source,
                pq.ParquetFile(
                    source,
                    read_dictionary=categories,
                    buffer_size=1 << 16,  # or else a whole row group is held
                    pre_buffer=False,
                    coerce_int96_timestamp_unit="us",
                    page_checksum_verification=True,
                ) as file,
            ):
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            problem = f"the Parquet file is damaged or cut short: {str(error).strip()[:200]}"
            raise FileError(self.path, problem) from None


def _leaves(fields: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


def _too_long(values: Any) -> dict[int, str]:
    texts = [column for column in values.columns if arrow.is_text(column.type)]
    if sum(column.nbytes for column in texts) <= MAX_EVENT_BYTES:
        return {}
    sizes = np.sum([arrow.sizes(column, 0) for column in texts], axis=0)
    return dict.fromkeys(np.flatnonzero(sizes > MAX_EVENT_BYTES).tolist(), TOO_LONG)
