"""What stands for a text in drift: its length and one of its words.

Words of one text are no independent samples, and one word costs the same in a text of any size.
"""

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import Codes, Ints
from stream_nb.monitoring.bins import HASHES, MISSING_KEY

_WINDOW = 24  # characters
_LETTERS = 8  # of a word
_SPACE = 32  # this and all below it part words


def sample(texts: list[str], seen: int) -> tuple[Ints, Codes]:
    """Lengths and keys. Where a text is read depends only on how many came before it."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    starts = (np.arange(seen, seen + len(texts)) * 40_503 % 65_521 * lengths >> 16).tolist()
    windows = [text[at : at + _WINDOW] for text, at in zip(texts, starts, strict=True)]
    keys = np.empty(len(texts), np.int32)
    _key_words(np.array(windows, f"U{_WINDOW}").view(np.uint32).reshape(-1, _WINDOW), keys)
    return lengths, keys


@compiled
def _key_words(windows: NDArray[np.uint32], keys: Codes) -> None:
    """Hash the first word that begins in each window, or without one its first two characters."""
    for row in range(len(keys)):
        start, stop = 0, 2
        for at in range(1, _WINDOW - _LETTERS + 1):
            if windows[row, at - 1] <= _SPACE < windows[row, at]:
                start, stop = at, at + _LETTERS
                break
        hashed = 0
        for at in range(start, stop):
            if windows[row, at] <= _SPACE:
                break
            hashed = hashed * 131 + (windows[row, at] | 32)  # ASCII letters lose their case
        keys[row] = hashed % HASHES + 1 if windows[row, 0] else MISSING_KEY
