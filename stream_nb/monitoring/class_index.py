"""A lasting number for each class name. The model's own codes change when it is replaced."""

import numpy as np

from stream_nb.columns.rows import MISSING, Codes
from stream_nb.model.classes import Classes

OTHER = "(other)"


class ClassIndex:
    """Has room for two models' classes. Any further ones share `OTHER`, which bounds the series."""

    def __init__(self, max_classes: int) -> None:
        self.capacity = 2 * max_classes + 1
        self._classes = Classes(limit=self.capacity - 1)
        self.names: list[str] = []
        self._last: tuple[list[str], Codes] = [], np.empty(0, np.int32)

    def of(self, names: list[str]) -> Codes:
        """For one model's classes."""
        if names != self._last[0]:
            self._classes.add_distinct(names)
            self._last = list(names), np.array([self.one(name) for name in names], np.int32)
        return self._last[1]

    def one(self, name: str) -> int:
        self._classes.add([name])
        self.names += self._classes.names[len(self.names) :]
        [code] = self._classes.codes([name])
        if code == MISSING and len(self.names) < self.capacity:
            self.names.append(OTHER)
        return self.capacity - 1 if code == MISSING else code
