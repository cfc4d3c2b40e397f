"""Histogram bins fitted to a sample, so that they suit any scale, skew or vocabulary."""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import Codes, Floats

BINS = 33
MISSING_KEY = 0  # the keys from 1 to HASHES stand for categories and words
HASHES = 16_381  # a prime

_QUANTILES = 16
_COMMONEST = 12  # values with a bin of their own; the sample's other values share the rest
_UNSEEN_BIN, _MISSING_BIN = 18, BINS - 1
# Beyond the sample, in multiples of its spread. Without these, all of a slide would share one bin.
_TAIL = np.array([0.05, 0.4, 1.5, 5, 16, 50, 160, 600])


def keys_of(names: Iterable[str]) -> list[int]:
    """Not Python's hash(), which would make the alarms differ from run to run."""
    return [crc32(name.encode(errors="replace")) % HASHES + 1 for name in names]


class Bins:
    def __init__(self, numeric: int, keyed: int) -> None:
        self._edges = np.full((numeric, BINS - 2), np.inf)
        self._tables = np.zeros((keyed, HASHES + 1), np.uint8)

    def fit(self, column: int, numbers: Floats, keys: Codes) -> None:
        """Columns are those of `numbers`, then those of `keys`."""
        numeric = len(self._edges)
        if column < numeric:
            self._edges[column] = _edges(numbers[:, column])
        else:
            self._tables[column - numeric] = _table(keys[:, column - numeric])

    def of(self, column: int) -> NDArray[Any]:
        """What `fit` has made, to be read or written."""
        numeric = len(self._edges)
        found: NDArray[Any] = (
            self._edges[column] if column < numeric else self._tables[column - numeric]
        )
        return found

    def count(self, numbers: Floats, keys: Codes, counts: Floats) -> Floats:
        """Also returns the mean of each column of `numbers`."""
        sums = np.zeros(len(self._edges))
        _count(numbers, keys, self._edges, self._tables, counts, sums)
        present: Floats = len(numbers) - counts[: len(sums), _MISSING_BIN]
        return sums / np.where(present, present, np.nan)


def _edges(sample: Floats) -> Floats:
    """Quantiles. A value that fills several gets a bin to itself, as a constant must."""
    edges = np.full(BINS - 2, np.inf)
    sample = np.sort(sample[~np.isnan(sample)])
    if len(sample):
        picks = sample[np.arange(1, _QUANTILES) * len(sample) // _QUANTILES]
        repeated = picks[1:][picks[1:] == picks[:-1]]
        tail = _TAIL * (picks[-1] - picks[0])
        beyond = np.append(sample[0] - tail, sample[-1] + tail)
        found = sorted(
            {*picks.tolist(), *np.nextafter(repeated, np.inf).tolist(), *beyond.tolist()}
        )
        edges[: len(found)] = found
    return edges


def _table(sample: Codes) -> NDArray[np.uint8]:
    """The bin of each key. Fresh ids all fall in the bin of unseen values, steadily."""
    keys, counts = np.unique(sample[sample != MISSING_KEY], return_counts=True)
    keys = keys[np.argsort(-counts, kind="stable")]
    common, rest = keys[:_COMMONEST], keys[_COMMONEST:]
    table = np.full(HASHES + 1, _UNSEEN_BIN, np.uint8)
    table[common] = np.arange(len(common))
    table[rest] = np.linspace(_COMMONEST, _UNSEEN_BIN, len(rest), endpoint=False)
    table[MISSING_KEY] = _MISSING_BIN
    return table


@compiled
def _count(
    numbers: Floats,
    keys: Codes,
    edges: Floats,
    tables: NDArray[np.uint8],
    counts: Floats,
    sums: Floats,
) -> None:
    numeric = numbers.shape[1]
    for row in range(len(numbers)):
        for column in range(numeric):
            value = numbers[row, column]
            at = 16 * (value >= edges[column, 15])  # a binary search without branches
            at += 8 * (value >= edges[column, at + 7])
            at += 4 * (value >= edges[column, at + 3])
            at += 2 * (value >= edges[column, at + 1])
            at += value >= edges[column, at]
            counts[column, _MISSING_BIN if np.isnan(value) else at] += 1
            sums[column] += 0.0 if np.isnan(value) else value
        for column in range(keys.shape[1]):
            counts[numeric + column, tables[column, keys[row, column]]] += 1
