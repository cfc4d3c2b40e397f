"""Drift and missing values in each feature. Neither needs labels."""

import numpy as np
from numba import njit

from stream_nb.engine.monitor.bins import BINS, MISSING_KEY, SKIPPED_KEY, Bins, keys_of
from stream_nb.engine.monitor.shift import BLOCK, FIRST_BLOCKS, Shift
from stream_nb.model.rows import MISSING, Codes, Floats, Ints, Rows, Schema

THRESHOLD = 0.15  # a Gaussian whose mean moves by 0.43 standard deviations


class FeatureDrift:
    """Keeps the last few blocks of values, so that new bins can be fitted without a blind spell."""

    def __init__(self, schema: Schema) -> None:
        self.names = schema.names
        numeric, keyed = len(schema.numeric), len(schema.discrete) + len(schema.text)
        self.shift = Shift(len(self.names), BINS, THRESHOLD)
        self.missing = np.zeros(len(self.names), np.int64)
        self._bins = Bins(numeric, keyed)
        self._numbers = np.zeros((FIRST_BLOCKS * BLOCK, numeric))
        self._keys = np.zeros((FIRST_BLOCKS * BLOCK, keyed), np.int32)
        self._counts = np.zeros((len(self.names), BINS))
        self._text_columns = range(len(schema.discrete), keyed)
        self._seen = 0

    @staticmethod
    def keys(rows: Rows) -> Codes:
        """The key of each of a batch's codes. MISSING indexes the last."""
        return np.array([*keys_of(rows.values), MISSING_KEY], np.int32)

    def add(self, rows: Rows, keys: Codes, start: int, stop: int) -> None:
        """Keep some rows, which must not cross the end of a block."""
        at = self._seen % len(self._keys)
        _keep(
            rows.numbers, rows.codes, keys, start, stop, self._numbers, self._keys, at, self.missing
        )
        for place, column in enumerate(self._text_columns):
            texts = rows.texts[start:stop, place].tolist()
            self.missing[self._numbers.shape[1] + column] += texts.count("")
            self._keep_words(texts, self._keys[at : at + len(texts), column])
        self._seen += stop - start

    def _keep_words(self, texts: list[str], into: Codes) -> None:
        """One word of every other text: words of one text are no independent samples."""
        first = self._seen % 2
        words = list(map(_word, texts[first::2], range(self._seen + first, 2**62, 2)))
        into[:] = SKIPPED_KEY
        into[first::2] = [
            key if word else MISSING_KEY for word, key in zip(words, keys_of(words), strict=True)
        ]

    def close_block(self, event: int) -> None:
        if self._seen < FIRST_BLOCKS * BLOCK:
            return
        if self._seen == FIRST_BLOCKS * BLOCK:
            self._refit(list(range(len(self.names))), ages=(2, 1))
        self._bins.count(*self._block(0), self._counts)
        if settled := self.shift.push(self._counts, event):
            self._refit(settled, ages=(1, 0))

    def _refit(self, streams: list[int], ages: tuple[int, int]) -> None:
        """Fit bins on the oldest block, and count the blocks that `shift` takes as recent anew."""
        for stream in streams:
            self._bins.fit(stream, *self._block(FIRST_BLOCKS - 1))
        for place, age in enumerate(ages, 1):
            counts = np.zeros_like(self._counts)
            self._bins.count(*self._block(age), counts)
            self.shift.blocks[place, streams] = counts[streams]

    def _block(self, age: int) -> tuple[Floats, Codes]:
        at = (self._seen - (age + 1) * BLOCK) % len(self._keys)
        return self._numbers[at : at + BLOCK], self._keys[at : at + BLOCK]


def _word(text: str, seed: int) -> str:
    """The word after an arbitrary place, found without reading the whole text."""
    at = seed * 40_503 % 65_521 * len(text) >> 16
    words = text[at : at + 48].split(None, 2)[1:] or text[:48].split(None, 1)
    return words[0].lower() if words else ""


@njit(cache=True)
def _keep(
    numbers: Floats,
    codes: Codes,
    keys: Codes,
    start: int,
    stop: int,
    kept_numbers: Floats,
    kept_keys: Codes,
    at: int,
    missing: Ints,
) -> None:
    numeric = numbers.shape[1]
    for row in range(start, stop):
        for column in range(numeric):
            value = numbers[row, column]
            kept_numbers[at, column] = value
            if np.isnan(value):
                missing[column] += 1
        for column in range(codes.shape[1]):
            code = codes[row, column]
            kept_keys[at, column] = keys[code]
            if code == MISSING:
                missing[numeric + column] += 1
        at += 1
