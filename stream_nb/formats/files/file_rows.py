"""A batch of a file's rows, as it was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from stream_nb.columns.events import chained, picked
from stream_nb.columns.rows import Ints


@dataclass(slots=True)
class FileRows:
    """Blank rows are left out. A row with a fault keeps its place, and holds nothing."""

    values: Any  # a list with a JSON object for each row, or a table's Arrow record batch
    lines: Ints  # where each row starts
    faults: dict[int, str] = field(default_factory=dict)  # why a row could not be read, by position
    progress: float | None = None  # the share of the file read so far
    unit: str = "line"  # what `lines` counts

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_json(self) -> bool:
        return isinstance(self.values, list)

    def take(self, index: Ints) -> Self:
        if self.is_json:
            values = picked(self.values, index)
        else:
            from stream_nb.columns.arrow import wrap

            values = self.values.take(wrap(index))
        kept = np.flatnonzero(np.isin(index, list(self.faults))).tolist()
        faults = {at: self.faults[index[at]] for at in kept}
        return replace(self, values=values, lines=self.lines[index], faults=faults)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """They are JSON, and from one file."""
        faults, start = dict[int, str](), 0
        for part in parts:
            faults |= {start + at: fault for at, fault in part.faults.items()}
            start += len(part)
        lines = np.concatenate([part.lines for part in parts])
        return cls(chained([part.values for part in parts]), lines, faults, unit=parts[0].unit)
