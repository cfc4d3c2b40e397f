"""A file of named columns: CSV, a workbook or Parquet."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from stream_nb.formats.files import spelling
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.source import FileError

HEAD_ROWS = 1_000


class Table(ABC):
    path: Path
    names: list[str]
    width: int  # the cells in a row, which may be more or fewer than the names
    head: dict[int, list[str]]  # the first rows, as text, by line
    unit = "line"
    separator = ""

    def place(self, wanted: Collection[str]) -> dict[str, int]:
        """The column of each name that has one. An exact match beats a loose one."""
        loose: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            loose.setdefault(plain(name), []).append(column)
        places: dict[str, int] = {}
        for name in wanted:
            alike = loose.get(plain(name), [])
            found = [column for column in alike if self.names[column] == name] or [
                column for column in alike if self.names[column] not in wanted
            ]
            if len(found) > 1:
                numbers = " and ".join(str(column + 1) for column in found[:2])
                raise FileError(self.path, f"columns {numbers} are both named {name}; rename one")
            if found and found[0] not in places.values():
                places[name] = found[0]
        return places

    def read(self, places: Mapping[str, int], numbers: Collection[str] = ()) -> Iterator[FileRows]:
        """Give each column in `places` its name there. Call it once.

        Those named in `numbers` come with a decimal point, and without thousands marks.
        """
        import pyarrow as pa

        from stream_nb.formats.files.decimal_marks import with_point

        names = sorted(places, key=places.__getitem__)
        columns = sorted(places.values())
        marks = self.decimal_marks({name: places[name] for name in names if name in numbers})
        for rows in self._rows(columns, marks):
            arrays = list(
                map(with_point, rows.values.columns, map(marks.get, columns), strict=True)
            )
            rows.values, rows.unit = pa.RecordBatch.from_arrays(arrays, names), self.unit
            yield rows

    def decimal_marks(self, places: Mapping[str, int]) -> dict[int, str | None]:
        """Of these columns of numbers. One that can be read in two ways is refused."""
        rows = self.head.values()
        marks = spelling.decimal_marks({c: [row[c] for row in rows] for c in places.values()})
        for name, column in places.items():
            for line, row in () if marks[column] else self.head.items():
                if spelling.is_ambiguous(cell := row[column], self.separator):
                    problem = (
                        f"{name} is {cell}, which may be {cell[:-4]}{cell[-3:]} or a fraction; "
                        "save the column without thousands marks, or with other than three decimals"
                    )
                    raise FileError(self.path, problem, line, self.unit)
        return marks

    @abstractmethod
    def _rows(self, columns: list[int], marks: Mapping[int, str | None]) -> Iterator[FileRows]:
        """These columns, in batches that are not empty."""


def plain(name: str) -> str:
    """The form in which column names are compared: no case, and any spacing."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def listed(names: Iterable[str], most: int = 25) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
