"""Where each feature's statistics and evidence lie in the kernel's arrays."""

import math
from typing import NamedTuple

import numpy as np

from stream_nb.model.rows import Schema
from stream_nb.model.settings import Settings

MAX_BINS = 1_000


class Part(NamedTuple):
    """A table or a piece of evidence."""

    source: int  # the feature that it belongs to, or -1
    role: str


class Layout:
    """Features are sorted by type and then by name, so that their given order changes nothing.

    Tables: one for each discrete feature, two of bins for each numeric one, one for each text.
    Pieces of evidence, two lanes each: the prior, the tables with one key a row, the numeric
    features' curves, and two for each text.
    """

    def __init__(self, schema: Schema, settings: Settings) -> None:
        groups = (schema.numeric, schema.discrete, schema.text)
        self.names = [name for group in groups for name in sorted(group)]
        self.columns = np.array(
            [c for group in groups for c in sorted(range(len(group)), key=group.__getitem__)],
            np.uint32,
        )
        self.numeric = range(len(schema.numeric))
        self.discrete = range(self.numeric.stop, self.numeric.stop + len(schema.discrete))
        self.text = range(self.discrete.stop, len(self.names))
        self.adaptive = settings.mode == "adaptive"

        self.cells = [Part(f, "values") for f in self.discrete]
        if self.adaptive:
            self.cells += [Part(f, role) for f in self.numeric for role in ("octaves", "eighths")]
        self.tables = self.cells + [Part(f, "words") for f in self.text]
        caps = {"values": settings.max_categories, "words": settings.max_words}
        self.caps = np.array([caps.get(part.role, MAX_BINS) for part in self.tables], np.int64)

        self.pieces: list[Part] = []
        if self.adaptive:
            self.pieces = [Part(-1, "prior"), *self.cells]
            self.pieces += [Part(f, "curve") for f in self.numeric]
            self.pieces += [Part(f, role) for f in self.text for role in ("words", "word_sum")]

    def first_weights(self) -> list[float]:
        w = 1 / math.sqrt(max(1, self.text.start))
        first = {"prior": 1, "values": w, "octaves": 0.2 * w, "eighths": 0.2 * w}
        first |= {"curve": 0.6 * w, "words": 1, "word_sum": 0}
        return [weight for piece in self.pieces for weight in (first[piece.role], 0)]

    def rates(self) -> list[float]:
        return [0.25 / math.sqrt(max(1, self.text.start))] * (2 * len(self.pieces))
