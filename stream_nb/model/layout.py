"""Where each feature's statistics and evidence lie in the kernel's arrays."""

import math
from typing import NamedTuple

import numpy as np

from stream_nb.columns.rows import Schema
from stream_nb.model.kernel.state import MOST_TREE_CLASSES, SHORT, TREES, Array
from stream_nb.model.settings import Settings

MAX_BINS = 1_000
PAIRS = 12
RATE = 0.2
SHORT_RATE = 0.7  # of the long memory's
# The long memory's first weights. Those of the short memory start at 0.
TEXT_WEIGHTS = {"words": 1.0, "words_sum": 0.0, "shapes": 0.7, "shapes_sum": 0.0}
SHARED_WEIGHTS = {"values": 1.0, "octaves": 0.2, "eighths": 0.2, "curve": 0.6, "pair": 0.0}


class Part(NamedTuple):
    """A table, or a piece of evidence."""

    source: int  # a feature, or a pair numbered after the features; -1 for the prior
    role: str


class Layout:
    """Features are sorted by type and then by name, so that their given order changes nothing.

    Tables: first the `cells`, which take one key a row (categories, bins, pairs), then the texts'.
    Pieces of evidence, two lanes each: the prior, the cells, the numbers' curves, the texts.
    """

    def __init__(self, schema: Schema, settings: Settings) -> None:
        groups = (schema.numeric, schema.discrete, schema.text)
        self.names = [name for group in groups for name in sorted(group)]
        self.columns = np.array(
            [c for group in groups for c in sorted(range(len(group)), key=group.__getitem__)],
            np.uint32,
        )
        self.adaptive = settings.mode == "adaptive"
        self.numeric = range(len(schema.numeric))
        self.discrete = range(self.numeric.stop, self.numeric.stop + len(schema.discrete))
        self.text = range(self.discrete.stop, len(self.names))
        pairs = PAIRS if self.adaptive and self.discrete.stop > 1 else 0
        self.pairs = range(self.text.stop, self.text.stop + pairs)

        bins = ("octaves", "eighths") if self.adaptive else ()
        self.cells = [Part(f, "values") for f in self.discrete]
        self.cells += [Part(f, role) for f in self.numeric for role in bins]
        self.cells += [Part(p, "pair") for p in self.pairs]
        bags = ("words", "shapes") if self.adaptive else ("words",)
        self.tables = self.cells + [Part(f, role) for f in self.text for role in bags]
        caps = {"values": settings.max_categories, "words": settings.max_words}
        self.caps = np.array([caps.get(part.role, MAX_BINS) for part in self.tables], np.int64)
        self.caps[: len(self.discrete)][self.binary(schema)] = MAX_BINS
        self.max_megabytes = settings.max_megabytes

        self.pieces: list[Part] = []
        if self.adaptive:
            self.pieces = [Part(-1, "prior"), *self.cells]
            self.pieces += [Part(f, "curve") for f in self.numeric]
            self.pieces += [Part(f, role) for f in self.text for role in TEXT_WEIGHTS]
        self.trees, self.recurring = TREES if pairs else 0, settings.recurring
        self.fine = np.array([piece.role == "eighths" for piece in self.pieces], bool).repeat(2)
        self._share = 1 / math.sqrt(max(1, self.discrete.stop))  # features repeat one another

    def binary(self, schema: Schema) -> Array:
        return np.array([schema.kinds[self.names[f]] == "binary" for f in self.discrete], bool)

    def tree_outputs(self, classes: int) -> int:
        if not (self.trees and 2 <= classes <= MOST_TREE_CLASSES):
            return 0
        return 1 if classes == 2 else classes

    def first_weights(self, recurring: bool) -> Array:
        first = {role: weight * self._share for role, weight in SHARED_WEIGHTS.items()}
        first |= {"prior": 1.0, **TEXT_WEIGHTS}
        weights = np.array([(first[piece.role], 0) for piece in self.pieces], np.float32)
        return np.where(self.fine & recurring, 0, weights.ravel())

    def rates(self, rate_scale: float, novelty: float, recurring: bool) -> Array:
        """Step sizes. The short memory and pairs learn single examples by heart most readily."""
        rates = np.full(
            2 * len(self.pieces), RATE * self._share * math.sqrt(rate_scale), np.float32
        )
        rates[SHORT::2] *= SHORT_RATE * rate_scale**1.5
        end = 2 + 2 * len(self.cells)
        rates[end - 2 * len(self.pairs) : end : 2] *= rate_scale
        rates[end - 2 * len(self.pairs) : end] /= math.sqrt(novelty)  # they see no repeats
        return np.where(self.fine & recurring, 0, rates)
