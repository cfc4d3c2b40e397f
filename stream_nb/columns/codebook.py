"""Numbers in place of things, where an array must hold them."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Codebook(Generic[T]):
    """Numbers things for this process. The numbers never reach the changelog."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self._codes: dict[T, int] = {}

    def code(self, item: T) -> int:
        code = self._codes.setdefault(item, len(self.items))
        if code == len(self.items):
            self.items.append(item)
        return code

    def clear(self) -> None:
        self.items.clear()
        self._codes.clear()
