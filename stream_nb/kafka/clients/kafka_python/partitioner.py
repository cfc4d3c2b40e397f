"""Each key's partition, as Java's client chooses it: by MurmurHash2."""

import numpy as np

from stream_nb.columns.jit import compiled, inlined
from stream_nb.columns.rows import Bytes, Ints

_SEED, _FACTOR, _MASK = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


@compiled
def partitions_of(keys: Bytes, starts: Ints, sizes: Ints, width: int, keyless: int) -> Ints:
    """A size of -1 stands for no key."""
    found = np.full(len(sizes), keyless)
    for record in range(len(sizes)):
        if sizes[record] >= 0:
            found[record] = (_murmur2(keys, starts[record], sizes[record]) & 0x7FFFFFFF) % width
    return found


@inlined
def _murmur2(data: Bytes, start: int, size: int) -> int:
    state = _SEED ^ size
    for at in range(start, start + size, 4):
        word, length = 0, min(start + size - at, 4)
        for i in range(length):
            word |= int(np.int64(data[at + i])) << 8 * i
        if length == 4:
            word = word * _FACTOR & _MASK
            state = (state * _FACTOR ^ (word ^ word >> 24) * _FACTOR) & _MASK
        else:
            state = (state ^ word) * _FACTOR & _MASK
    state = (state ^ state >> 13) * _FACTOR & _MASK
    return state ^ state >> 15
