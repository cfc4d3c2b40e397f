"""The last labels, records and outcomes of the join, which is what a verdict judges."""

import math
import time
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from stream_nb.model.scores import Evaluations
from stream_nb.monitoring.class_index import ClassIndex
from stream_nb.monitoring.figures import ratio
from stream_nb.monitoring.quality import FLOOR

RECENT = 1_000  # labels, or records

_PRIOR_LABELS = 20_000  # over which the classes' shares fade
_FEWEST = 5  # labels outside the commonest class, for there to be a prior
# A log likelihood ratio. Labels that lack a rare class vary too little for a standard error.
_EVIDENCE = 10


class RecentQuality(NamedTuple):
    labels: int
    accuracy: float | None
    log_loss: float | None
    prior_loss: float | None  # None while the labels are all but of one class
    worse_in: int  # how many of the last labels show that it is worse than the prior, if any do
    worse_accuracy: float | None  # on those
    last_time: float | None  # epoch seconds


class RecentLabels:
    def __init__(self, class_index: ClassIndex) -> None:
        self._class_index = class_index
        self.rows = np.zeros((0, 3))  # each one's true class, loss, and whether it was right
        self.shares = np.zeros(class_index.capacity)
        self.last_time: float | None = None

    @property
    def accuracy(self) -> float | None:
        return ratio(self.rows[:, 2].sum(), len(self.rows))

    def add(self, met: Evaluations) -> None:
        if not met:
            return
        codes, actual = self._class_index.of(met.classes), met.actual[-RECENT:]
        chances = met.probabilities[-RECENT:][np.arange(len(actual)), actual]
        new = codes[actual], -np.log(np.maximum(chances, FLOOR)), actual == met.predicted[-RECENT:]
        self.rows = np.concatenate([self.rows, np.column_stack(new)])[-RECENT:]
        self.shares *= math.exp(-len(met) / _PRIOR_LABELS)
        self.shares += np.bincount(codes[met.actual], minlength=len(self.shares))
        self.last_time = time.time()

    def quality(self) -> RecentQuality:
        """A few labels may show a collapse that a thousand would still hide, or a recovery."""
        (actual, losses, hits), n = self.rows.T, len(self.rows)
        found = RecentQuality(
            n, self.accuracy, ratio(losses.sum(), n), None, 0, None, self.last_time
        )
        if self.shares.sum() - self.shares.max() < _FEWEST:
            return found
        priors = -np.log((self.shares[actual.astype(int)] + 0.5) / (self.shares.sum() + 1))
        found = found._replace(prior_loss=ratio(priors.sum(), n))
        for count in (min(each, n) for each in (50, 200, RECENT) if n >= 50):
            gaps = losses[-count:] - priors[-count:]
            doubt = max(4 * gaps.std() / math.sqrt(count), _EVIDENCE / count)
            if gaps.mean() > max(doubt, 0.05 * priors.mean()):
                return found._replace(worse_in=count, worse_accuracy=float(hits[-count:].mean()))
            if gaps.mean() < -doubt and losses.mean() > priors.mean():
                return RecentQuality(
                    count,
                    float(hits[-count:].mean()),
                    float(losses[-count:].mean()),
                    float(priors[-count:].mean()),
                    0,
                    None,
                    self.last_time,
                )
        return found


class RecentCounts:
    """Of the newest batches that together have `RECENT` of something, unless they are too old."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._size = seconds, 0
        self._batches: deque[tuple[float, int, Counter[str]]] = deque()

    def add(self, size: int, counts: Counter[str]) -> None:
        if size:
            self._batches.append((time.time(), size, counts))
            self._size += size
            while self._size - self._batches[0][1] >= RECENT:
                self._size -= self._batches.popleft()[1]

    def total(self) -> tuple[int, Counter[str]]:
        size, found, since = 0, Counter[str](), time.time() - self._seconds
        for at, own, counts in self._batches:
            if at > since:
                size += own
                found.update(counts)
        return size, found
