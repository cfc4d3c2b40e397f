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
        if names != self._last[0]:
            self._last = list(names), np.array([self.one(name) for name in names], np.int32)
        return self._last[1]

    def one(self, name: str) -> int:
        self._classes.add([name])
        [code] = self._classes.codes([name])
        if (code := self.capacity - 1 if code == MISSING else code) == len(self.names):
            self.names.append(name if code < self.capacity - 1 else OTHER)
        return code
