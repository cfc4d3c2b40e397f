"""How large and how deep an event may be, checked before it is parsed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import Ints
from stream_nb.formats.decoded import Fault
from stream_nb.formats.deserializer import MAX_EVENT_BYTES

MAX_NESTING = 64
TOO_LARGE = Fault("too_large", f"the event is over {MAX_EVENT_BYTES:,} bytes")
TOO_DEEP = Fault("too_deep", f"the event nests over {MAX_NESTING} levels deep")

_QUOTE, _BACKSLASH, _OPEN, _CLOSE = b'"\\{}'
_BRACE_BIT = 0x20  # turns [ and ] into { and }


def screen(values: Sequence[bytes]) -> dict[int, Fault]:
    """Find the faults that the JSON decoder would miss in the fields that it skips."""
    joined = b"".join(values)
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    found = {}
    if not joined.isascii():
        for at, value in enumerate(values):
            try:
                value.decode()
            except UnicodeDecodeError:
                found[at] = Fault("invalid_json", "the event is not UTF-8 text")
    for at in _too_deep(np.frombuffer(joined, np.uint8), sizes).tolist():
        found[at] = TOO_DEEP
    for at in (sizes > MAX_EVENT_BYTES).nonzero()[0].tolist():
        found[at] = TOO_LARGE
    return found


@compiled
def _too_deep(data: NDArray[np.uint8], sizes: Ints) -> Ints:
    found = np.zeros(len(sizes), np.bool_)
    start = 0
    for at, size in enumerate(sizes):
        value = data[start : start + size]
        start += size
        openers = np.int32(0)
        for i in range(size):
            openers = np.int32(openers + (np.uint8(value[i] | _BRACE_BIT) == _OPEN))
        found[at] = openers > MAX_NESTING and _depth(value) > MAX_NESTING
    return np.nonzero(found)[0]


@compiled
def _depth(value: NDArray[np.uint8]) -> int:
    depth = deepest = 0
    quoted = escaped = False
    for byte in value:
        if quoted:
            quoted = escaped or byte != _QUOTE
            escaped = not escaped and byte == _BACKSLASH
        elif byte == _QUOTE:
            quoted = True
        elif byte | _BRACE_BIT == _OPEN:
            depth += 1
            deepest = max(deepest, depth)
        elif byte | _BRACE_BIT == _CLOSE:
            depth -= 1
    return deepest
