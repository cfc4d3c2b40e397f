"""Ids and keys: how they compare, and their hashes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.events import EventId
from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import Ints, Mask
from stream_nb.columns.values import spell


def are_the_ids(keys: Sequence[Any], ids: list[EventId]) -> bool:
    """A quick test for the usual case, which spares hashing the keys."""
    return all(keys) and b"\n".join(keys) == "\n".join(map(str, ids)).encode(errors="replace")


def id_key(id: EventId) -> bytes:
    """The record key for an id."""
    return (id if type(id) is str else spell(id)).encode()


def hash_ids(ids: Iterable[EventId]) -> Ints:
    """An id is the same whatever its JSON type and outer spaces."""
    texts: list[Any] = ids if isinstance(ids, list) else list(ids)
    with suppress(TypeError):  # the usual case: all are text, and have only one spelling
        if ".0" not in (joined := "".join(texts)) and joined.split(None, 1) == [joined]:
            return _hashed(texts, joined)
    texts = list(map(str.strip, map(str, texts)))
    return hash_keys(map(spell, texts) if ".0" in "".join(texts) else texts)


def hash_keys(keys: Iterable[EventId]) -> Ints:
    """64 bits for each exact text. They are stored, so they can never change."""
    texts = list(map(str, keys))
    return _hashed(texts, "".join(texts))


def _hashed(texts: list[str], joined: str) -> Ints:
    characters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    hashes = np.fromiter(map(len, texts), np.uint64, len(texts))
    _hash(characters, hashes)
    return hashes.view(np.int64)


def held_out(hashes: Ints, share: float) -> Mask:
    """The same ids for ever, and more of them as `share` grows.

    The low bits decide, since the high ones give an id's place in the schedule.
    """
    return (hashes >> 8) & 0xFFFFFF < share * 0x1000000


@compiled
def _hash(characters: NDArray[np.uint32], lengths: NDArray[np.uint64]) -> None:
    """Replace each text's length with its hash: a round of SplitMix64 for each character."""
    start = 0
    for at in range(len(lengths)):
        end = start + np.int64(lengths[at])
        state = np.uint64(0)
        for place in range(start, end):
            state += np.uint64(characters[place]) + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        lengths[at] = state
        start = end  # type: ignore[assignment]
