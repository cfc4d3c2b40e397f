"""Quality figures, worked out from the tallies. A figure that is undefined is None."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stream_nb.columns.rows import MISSING, Floats, Ints
from stream_nb.columns.values import TRUE, meaning
from stream_nb.model.classes import Classes

# Lower edges of the score bands, in whole percents. They are finer where rare classes score.
BAND_PERCENTS = (0, 1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90)
BAND_EDGES = (*(percent / 100 for percent in BAND_PERCENTS), 1.0)


class ClassFigures(NamedTuple):
    name: str
    labels: int
    predictions: int
    precision: float | None
    recall: float | None
    f1: float | None


class Band(NamedTuple):
    low: float
    high: float
    scores: int
    predicted: float  # the mean score
    observed: float


class Threshold(NamedTuple):
    threshold: float
    flagged: float  # the share of events that score at least `threshold`
    precision: float
    recall: float | None
    lift: float | None


def ratio(part: float | np.number, whole: float | np.number) -> float | None:
    return float(part / whole) if whole else None


@dataclass(frozen=True, slots=True)
class Figures:
    """How the served probabilities compare with the labels that followed."""

    classes: list[str]
    declared_positive: str | None
    evaluated: int
    correct: int
    loss_sum: float
    squared_error_sum: float  # over events and classes
    confusion: Ints  # (actual, predicted)
    bands: Floats  # (class, band, [scores, their sum, those of events of that class])
    thousandths: Ints  # (the first two classes, whether it was the true one, score in thousandths)
    aucs: list[float | None]  # of each class against the rest
    pairs: tuple[float, float]  # compared within windows of labels: in the right order, all

    @property
    def accuracy(self) -> float | None:
        return ratio(self.correct, self.evaluated)

    @property
    def log_loss(self) -> float | None:
        return ratio(self.loss_sum, self.evaluated)

    @property
    def brier(self) -> float | None:
        return self._as_brier(self.squared_error_sum)

    @property
    def auc(self) -> float | None:
        """Two classes' AUCs differ where one's scores round to 1, so the positive one counts."""
        if positive := self.positive:
            return self.aucs[self.classes.index(positive)]
        known = [auc for auc in self.aucs if auc is not None]
        return ratio(sum(known), len(known))

    @property
    def baseline_accuracy(self) -> float | None:
        return ratio(self.confusion.sum(1).max(initial=0), self.evaluated)

    @property
    def baseline_log_loss(self) -> float | None:
        counts = self.confusion.sum(1)
        counts = counts[counts > 0]
        return ratio((counts * np.log(self.evaluated / counts)).sum(), self.evaluated)

    @property
    def baseline_brier(self) -> float | None:
        counts = self.confusion.sum(1)
        return self._as_brier((counts * (1 - counts / max(self.evaluated, 1))).sum())

    @property
    def per_class(self) -> list[ClassFigures]:
        labels, given = self.confusion.sum(1).tolist(), self.confusion.sum(0).tolist()
        return [
            ClassFigures(name, n, m, ratio(hits, m), ratio(hits, n), ratio(2 * hits, n + m))
            for name, n, m, hits in zip(
                self.classes, labels, given, self.confusion.diagonal(), strict=True
            )
        ]

    @property
    def never_predicted(self) -> list[str]:
        return [each.name for each in self.per_class if each.labels and not each.predictions]

    @property
    def positive(self) -> str | None:
        """Of two classes: the declared one, else the one that means yes, else the rarer."""
        if len(self.classes) != 2:
            return None
        [declared] = Classes(self.classes).codes([self.declared_positive or ""])
        if declared != MISSING:
            return self.classes[declared]
        return min(self.per_class, key=lambda c: (meaning(c.name) != TRUE, c.labels)).name

    @property
    def calibration(self) -> list[Band]:
        """For the positive class's scores, or with more classes for all of their scores."""
        return [
            Band(BAND_EDGES[at], BAND_EDGES[at + 1], int(scores), total / scores, hits / scores)
            for at, (scores, total, hits) in enumerate(self._shown_bands().tolist())
            if scores
        ]

    @property
    def predicted_and_observed(self) -> tuple[float | None, float | None]:
        """The positive class's mean score, and its share of the labels."""
        if self.positive is None:
            return None, None
        scores, total, hits = self._shown_bands().sum(0)
        return ratio(total, scores), ratio(hits, scores)

    @property
    def thresholds(self) -> list[Threshold]:
        if self.positive is None:
            return []
        above = self._shown_bands()[::-1].cumsum(0)[::-1].tolist()
        events, _, positives = above[0]
        return [
            Threshold(
                edge,
                flagged / events,
                hits / flagged,
                ratio(hits, positives),
                ratio(hits * events, flagged * positives),
            )
            for edge, (flagged, _, hits) in zip(BAND_EDGES[1:-1], above[1:], strict=True)
            if flagged
        ]

    @property
    def cutoffs(self) -> tuple[Ints, Ints] | None:
        """For each threshold in thousandths: the scores that reach it, and those that came true."""
        if self.positive is None:
            return None
        others, hits = self.thousandths[self.classes.index(self.positive), :, ::-1].cumsum(1)[
            :, ::-1
        ]
        return others + hits, hits

    def _as_brier(self, squared_error: float) -> float | None:
        """Halved for two classes, as is the custom."""
        return ratio(squared_error, self.evaluated * (2 if len(self.classes) == 2 else 1))

    def _shown_bands(self) -> Floats:
        positive = self.positive
        shown: Floats = self.bands[self.classes.index(positive)] if positive else self.bands.sum(0)
        return shown
