"""A store for each partition that a replica owns.

A changelog is a compacted topic with the same partitions as the input. Each store says what it
writes there, and can rebuild itself from the last value of every key.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol


class PartitionStore(Protocol):
    def changes(self) -> Mapping[bytes, bytes | None]:
        """The changelog's new records since the last call. None deletes a key."""

    def restore(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        """Apply the changelog's records, in order. It may have seen some of them before."""

    def commit(self) -> None: ...

    def rollback(self) -> None:
        """Go back to the last commit."""

    def close(self) -> None: ...


class Partitioned[S: PartitionStore]:
    """By partition number. A store is made when it is first asked for."""

    def __init__(self, create: Callable[[], S]) -> None:
        self._create: Callable[[], S] = create
        self._stores: dict[int, S] = {}

    def __getitem__(self, number: int) -> S:
        if number not in self._stores:
            self._stores = dict(sorted({**self._stores, number: self._create()}.items()))
        return self._stores[number]

    def __iter__(self) -> Iterator[S]:
        return iter(self._stores.values())

    def items(self) -> Iterable[tuple[int, S]]:
        return self._stores.items()

    def changes(self) -> dict[int, Mapping[bytes, bytes | None]]:
        return {n: changes for n, store in self._stores.items() if (changes := store.changes())}

    def commit(self) -> None:
        for store in self:
            store.commit()

    def rollback(self) -> None:
        for store in self:
            store.rollback()

    def keep_only(self, numbers: Collection[int]) -> None:
        for number in self._stores.keys() - set(numbers):
            self._stores.pop(number).close()
