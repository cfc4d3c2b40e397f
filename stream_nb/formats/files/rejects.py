"""Telling the user which rows were rejected, without flooding the terminal."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from stream_nb.columns.batch import Reason, Rejection
from stream_nb.formats.files.reader import FileRows
from stream_nb.formats.files.source import TOO_LONG, FileError, locate

MAX_LISTED = 100
_MAX_REASONS = 20


class Rejects:
    def __init__(self, paths: Sequence[Path], tell: Callable[[str], None]) -> None:
        self._paths, self._tell = paths, tell
        self._rows = [0] * len(paths)
        self._rejected: list[Counter[str]] = [Counter() for _ in paths]
        self._listed = 0
        self._unlisted: Counter[str] = Counter()

    def count(self, batch: FileRows) -> None:
        for file in range(len(self._paths)):
            self._rows[file] += batch.files.count(file)

    def add(
        self, batch: FileRows, rejections: Sequence[Rejection], offset: int = 0
    ) -> list[Rejection]:
        """Positions count from row `offset` of the batch. The reader's own reasons are put in."""
        worded = []
        for rejection in rejections:
            at = offset + rejection.position
            if fault := batch.faults[at]:
                reason: Reason = "too_large" if fault == TOO_LONG else "bad_row"
                rejection = Rejection(rejection.position, reason, fault)
            self._note(rejection, batch.files[at], batch.lines[at])
            worded.append(rejection)
        return worded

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
            self._tell(f"{locate(self._paths[file], line)}: {rejection.detail}")
        else:
            self._unlisted[why] += 1
