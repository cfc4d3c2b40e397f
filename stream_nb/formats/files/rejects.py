"""Telling the user which rows were rejected, without flooding the terminal."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from stream_nb.columns.batch import Rejection
from stream_nb.formats.files.file_events import FileEvents
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.source import FileError, locate

MAX_LISTED = 100
_MAX_REASONS = 20


class Rejects:
    def __init__(self, paths: Sequence[Path], tell: Callable[[str], None]) -> None:
        self._paths, self._tell = paths, tell
        self._rows = [0] * len(paths)
        self._units = ["line"] * len(paths)
        self._rejected: list[Counter[str]] = [Counter() for _ in paths]
        self._listed = 0
        self._unlisted: Counter[str] = Counter()

    def count(self, rows: FileRows, file: int = 0) -> None:
        self._rows[file] += len(rows)
        self._units[file] = rows.unit

    def add(self, read: FileEvents, rejections: Sequence[Rejection], offset: int = 0) -> None:
        """Positions count from row `offset` of what was read."""
        places = [offset + rejection.position for rejection in rejections]
        files, lines = read.files[places].tolist(), read.lines[places].tolist()
        for rejection, file, line in zip(rejections, files, lines, strict=True):
            self._note(rejection, file, line)

    def finish(self) -> None:
        """Sum up the rows that were not listed, and fail if a file had no usable row."""
        if self._unlisted:
            self._tell(f"{self._unlisted.total():,} more rows were rejected:")
            for why, count in self._unlisted.most_common():
                self._tell(f"{count:>10,}  {why}")
        for path, rows, rejected in zip(self._paths, self._rows, self._rejected, strict=True):
            if not rows:
                raise FileError(path, "the file has no rows")
            if rows == rejected.total():
                raise FileError(path, f"every row was rejected: {rejected.most_common()[0][0]}")

    def _note(self, rejection: Rejection, file: int, line: int) -> None:
        reasons = self._rejected[file]
        why = "the event is not JSON" if rejection.reason == "invalid_json" else rejection.detail
        if why not in reasons and len(reasons) >= _MAX_REASONS:
            why = "other reasons"
        reasons[why] += 1
        if self._listed < MAX_LISTED:
            self._listed += 1
            self._tell(f"{locate(self._paths[file], line, self._units[file])}: {rejection.detail}")
        else:
            self._unlisted[why] += 1
