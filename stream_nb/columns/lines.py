"""Many values in one buffer, so that they can be sent with no Python object for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from stream_nb.columns.rows import Bytes, Ints


class Lines(Sequence[bytes]):
    """Each value is followed by a line feed, and holds none."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def spans(self) -> tuple[Bytes, Ints, Ints]:
        """The buffer, and each value's start and size."""
        data = np.frombuffer(self._data, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        starts = np.append(0, ends + 1)[:-1]
        return data, starts, ends - starts

    def __bool__(self) -> bool:
        return bool(self._data)

    def __len__(self) -> int:
        return self._data.count(b"\n")

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._data.split(b"\n")[:-1])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        _, starts, sizes = self.spans
        return self._data[starts[index] : starts[index] + sizes[index]]
