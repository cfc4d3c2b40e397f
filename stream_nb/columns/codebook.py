"""Numbers in place of things, where an array must hold them."""

from collections.abc import Hashable


class Codebook[T: Hashable]:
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
