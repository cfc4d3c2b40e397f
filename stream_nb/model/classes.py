"""Which labels are which class, and the limit on their number."""

from collections.abc import Iterable

import numpy as np

from stream_nb.columns.rows import MISSING, Codes, recode
from stream_nb.columns.values import fold


class Classes:
    """Class names, as first spelled and in order of appearance. A class's code is its place."""

    def __init__(self, names: Iterable[str] = (), limit: int = 0) -> None:
        """`names` are classes whatever the limit. Without a limit above that, no more are added."""
        self.limit, self.names = limit, list(names)
        self._codes = {fold(name): code for code, name in enumerate(self.names)}

    def add(self, names: Iterable[str]) -> None:
        """Take on those that are new, while there is room."""
        for name in names:
            if len(self.names) < self.limit and fold(name) not in self._codes:
                self._codes[fold(name)] = len(self.names)
                self.names.append(name)

    def codes(self, names: Iterable[str]) -> list[int]:
        """MISSING for a name that is no class."""
        return [self._codes.get(fold(name), MISSING) for name in names]

    def encode(self, labels: Codes, names: list[str]) -> Codes:
        """Each label's class, or MISSING. New ones are added in order of appearance."""
        if MISSING in self.codes(names):
            used, firsts = np.unique(labels, return_index=True)
            self.add(names[code] for code in used[firsts.argsort()].tolist() if code != MISSING)
        return recode(labels, self.codes(names))
