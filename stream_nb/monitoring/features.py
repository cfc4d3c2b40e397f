"""Drift and missing values in each feature. Neither needs labels."""

import numpy as np

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import MISSING, Codes, Floats, Ints, Rows
from stream_nb.config import Config
from stream_nb.monitoring.bins import BINS, MISSING_KEY, Bins, keys_of
from stream_nb.monitoring.distance import BLOCK
from stream_nb.monitoring.growth import Growth
from stream_nb.monitoring.rhythm import Hours
from stream_nb.monitoring.shift import FIRST_BLOCKS, Shift
from stream_nb.monitoring.texts import sample

THRESHOLD = 0.15  # a Gaussian whose mean moves by 0.43 standard deviations


class FeatureDrift:
    """Keeps the last few blocks of values, so that new bins can be fitted without a blind spell."""

    def __init__(self, config: Config) -> None:
        schema = config.feature_schema
        self.names = schema.names
        self._numeric, self._discrete = len(schema.numeric), len(schema.discrete)
        # A text has two columns: its length among the numbers, and a word among the keys.
        places = {name: place for place, name in enumerate(self.names)}
        numbers, keyed = schema.numeric + schema.text, schema.discrete + schema.text
        self.shift = Shift([places[name] for name in numbers + keyed], BINS, THRESHOLD)
        self.growth = Growth(config, [*numbers, *keyed], THRESHOLD)
        self.bins = Bins(len(numbers), len(keyed))
        self.titles = [f"number {schema.kinds[name]} {name}" for name in numbers]
        self.titles += [f"key {schema.kinds[name]} {name}" for name in keyed]
        self.is_fitted = np.zeros(len(self.titles), np.bool_)
        self.missing = np.zeros(len(self.names), np.int64)
        self._numbers = np.zeros((FIRST_BLOCKS * BLOCK, len(numbers)))
        self._keys = np.zeros((FIRST_BLOCKS * BLOCK, len(keyed)), np.int32)
        self._counts = np.zeros((len(self.titles), BINS))
        self._seen = 0

    @staticmethod
    def keys(rows: Rows) -> Codes:
        """The key of each of a batch's codes. MISSING indexes the last."""
        return np.array([*keys_of(rows.values), MISSING_KEY], np.int32)

    def add(self, rows: Rows, keys: Codes, start: int, stop: int) -> None:
        """Keep some rows, which must not cross the end of a block."""
        at = self._seen % len(self._keys)
        kept = self._numbers[at:], self._keys[at:], self.missing
        _keep(rows.numbers[start:stop], rows.codes[start:stop], keys, kept)
        for column in range(rows.texts.shape[1]):
            texts = rows.texts[start:stop, column].tolist()
            lengths, words = sample(texts, self._seen)
            self._numbers[at : at + len(texts), self._numeric + column] = np.where(
                lengths, lengths, np.nan
            )
            self._keys[at : at + len(texts), self._discrete + column] = words
            self.missing[self._numeric + self._discrete + column] += texts.count("")
        self._seen += stop - start

    def close_block(self, event: int, hours: Hours | None) -> None:
        """Stored bins serve at once. Others need a few blocks to be fitted."""
        self.growth.drop_faded(self._block(0)[0])
        if self._seen == FIRST_BLOCKS * BLOCK:
            self._refit(np.flatnonzero(~self.is_fitted).tolist(), ages=(2, 1))
        means = self.bins.count(*self._block(0), self._counts)
        self.growth.add(means, hours.middle if hours else np.nan)
        self._counts[~self.is_fitted] = 0
        if afresh := self.shift.push(self._counts, event, hours, self.growth):
            self._refit(afresh, ages=(1, 0))

    def growing(self) -> set[str]:
        return {self.names[f] for h, f in enumerate(self.shift.owners) if self.growth.is_growing(h)}

    def _refit(self, columns: list[int], ages: tuple[int, int]) -> None:
        """Fit bins on the oldest block, and count the blocks that `shift` takes as recent anew."""
        self.is_fitted[columns] = self._seen >= FIRST_BLOCKS * BLOCK
        for column in columns:
            self.bins.fit(column, *self._block(FIRST_BLOCKS - 1))
        for place, age in enumerate(ages, 1):
            counts = np.zeros_like(self._counts)
            self.bins.count(*self._block(age), counts)
            self.shift.blocks[columns, place] = counts[columns] * self.is_fitted[columns, None]

    def _block(self, age: int) -> tuple[Floats, Codes]:
        at = (self._seen - (age + 1) * BLOCK) % len(self._keys)
        return self._numbers[at : at + BLOCK], self._keys[at : at + BLOCK]


@compiled
def _keep(numbers: Floats, codes: Codes, keys: Codes, kept: tuple[Floats, Codes, Ints]) -> None:
    (kept_numbers, kept_keys, missing), numeric = kept, numbers.shape[1]
    for row in range(len(numbers)):
        for column in range(numeric):
            value = numbers[row, column]
            kept_numbers[row, column] = value
            if np.isnan(value):
                missing[column] += 1
        for column in range(codes.shape[1]):
            code = codes[row, column]
            kept_keys[row, column] = keys[code]
            if code == MISSING:
                missing[numeric + column] += 1
