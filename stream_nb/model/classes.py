"""Which labels are which class, and the limit on their number."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from stream_nb.columns.rows import MISSING, Codes, recode
from stream_nb.columns.values import fold, meaning


class Classes:
    """Class names, as first spelled and in order of appearance. A class's code is its place.

    A name finds the class that is spelled like it, or else the first that means the same.
    """

    def __init__(self, names: Iterable[str] = (), limit: int = 0) -> None:
        """Each of `names` is a class, whatever the limit. More are added only up to the limit."""
        self.limit, self.names = limit, list[str]()
        self._by_spelling: dict[str, int] = {}
        self._by_meaning: dict[str, int] = {}
        for name in names:
            self._append(name)

    def add(self, names: Iterable[str]) -> None:
        """Take on those that are new, while there is room."""
        for name in names:
            if len(self.names) < self.limit and self._code(name) == MISSING:
                self._append(name)

    def add_distinct(self, names: list[str]) -> None:
        """Like `add`, for one model's classes. They stay apart even if two mean the same."""
        counts = Counter(map(meaning, names))
        for name in names:
            if counts[meaning(name)] == 1:
                self.add([name])
            elif len(self.names) < self.limit and fold(name) not in self._by_spelling:
                self._append(name)

    def codes(self, names: Iterable[str]) -> list[int]:
        """MISSING for a name that is no class."""
        return list(map(self._code, names))

    def encode(self, labels: Codes, names: list[str]) -> Codes:
        """Each label's class, or MISSING. New ones are added in order of appearance."""
        if MISSING in self.codes(names):
            used, firsts = np.unique(labels, return_index=True)
            self.add(names[code] for code in used[firsts.argsort()].tolist() if code != MISSING)
        return recode(labels, self.codes(names))

    def _code(self, name: str) -> int:
        code = self._by_spelling.get(fold(name))
        return self._by_meaning.get(meaning(name), MISSING) if code is None else code

    def _append(self, name: str) -> None:
        self._by_spelling[fold(name)] = len(self.names)
        self._by_meaning.setdefault(meaning(name), len(self.names))
        self.names.append(name)
