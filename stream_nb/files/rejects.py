"""Telling the user which rows were rejected, without flooding the terminal."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from stream_nb.events.batch import Rejection
from stream_nb.files.ordering import Batch
from stream_nb.files.source import FileError, locate

MAX_LISTED = 100
_MAX_REASONS = 20


class Rejects:
    def __init__(self, paths: Sequence[Path], tell: Callable[[str], None]) -> None:
        self._paths, self._tell = paths, tell
        self._rows = [0] * len(paths)
        self._rejected = [0] * len(paths)
        self._unlisted: Counter[str] = Counter()

    def count(self, batch: Batch) -> None:
        for file in range(len(self._paths)):
            self._rows[file] += batch.files.count(file)

    def add(self, batch: Batch, rejections: Sequence[Rejection], offset: int = 0) -> None:
        """The rejections' positions count from row `offset` of the batch."""
        for position, reason, detail in rejections:
            at = offset + position
            file, fault = batch.files[at], batch.faults[at]
            self._rejected[file] += 1
            if sum(self._rejected) <= MAX_LISTED:
                self._tell(f"{locate(self._paths[file], batch.lines[at])}: {fault or detail}")
                continue
            why = fault or ("the event is not JSON" if reason == "invalid_json" else detail)
            has_room = why in self._unlisted or len(self._unlisted) < _MAX_REASONS
            self._unlisted[why if has_room else "other reasons"] += 1

    def finish(self) -> None:
        """Sum up the rows that were not listed, and fail if a file had no usable row."""
        if self._unlisted:
            self._tell(f"{self._unlisted.total():,} more rows were rejected:")
            for why, count in self._unlisted.most_common():
                self._tell(f"{count:>10,}  {why}")
        for path, rows, rejected in zip(self._paths, self._rows, self._rejected, strict=True):
            if rows == rejected:
                raise FileError(path, "every row was rejected" if rows else "the file has no rows")
