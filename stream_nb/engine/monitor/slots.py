"""A lasting number for each class name. The model's own indices change when it is replaced."""

import numpy as np

from stream_nb.model.names import fold
from stream_nb.model.rows import Codes

OTHER = "(other)"


class Slots:
    """Has room for two models' classes. Any further ones share `OTHER`, which bounds the series."""

    def __init__(self, max_classes: int) -> None:
        self.capacity = 2 * max_classes + 1
        self.names: list[str] = []
        self._places: dict[str, int] = {}
        self._last: tuple[list[str], Codes] = [], np.empty(0, np.int32)

    def of(self, names: list[str]) -> Codes:
        if names != self._last[0]:
            self._last = list(names), np.array([self.one(name) for name in names], np.int32)
        return self._last[1]

    def one(self, name: str) -> int:
        key = fold(name)
        if key not in self._places and len(self.names) >= self.capacity - 1:
            key = name = OTHER
        if key not in self._places:
            self._places[key] = len(self.names)
            self.names.append(name)
        return self._places[key]
