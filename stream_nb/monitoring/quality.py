"""Tallies of served probabilities against labels, in constant memory."""

from typing import Any, NamedTuple

import numpy as np

from stream_nb.columns.jit import compiled, inlined
from stream_nb.columns.rows import Codes, Floats, Ints
from stream_nb.model.scores import Evaluations
from stream_nb.monitoring.class_index import ClassIndex
from stream_nb.monitoring.figures import BAND_PERCENTS, Figures, ratio

FLOOR = 1e-6  # of a probability, in log loss
STEP = 25  # labels in one step of the loss stream
SURPRISE = 2.0  # in that stream, the most by which one loss counts as above the mean
AUC_WINDOW = 10_000  # labels within which the pair counters compare scores

_BAND_OF = (np.searchsorted(BAND_PERCENTS, np.arange(101), "right") - 1).astype(np.uint8)
_RANKS = 2 * 13 * 64
_EVALUATED, _CORRECT, _LOSS, _SQUARED_ERROR, _STEP_LOSS = range(5)


class _Sums(NamedTuple):
    totals: Floats
    confusion: Ints
    bands: Floats
    ranks: Codes  # of the open window: (class, whether the event was of it, rank of its score)
    thousandths: Ints  # likewise, of all scores of the first two classes, by their value


class Quality:
    def __init__(self, class_index: ClassIndex) -> None:
        self._class_index = class_index
        size = class_index.capacity  # the pages of unused classes are never touched
        self._sums = _Sums(
            totals=np.zeros(5),
            confusion=np.zeros((size, size), np.int64),
            bands=np.zeros((size, len(BAND_PERCENTS), 3)),
            ranks=np.zeros((size, 2, _RANKS), np.int32),
            thousandths=np.zeros((2, 2, 1_001), np.int64),
        )
        self._past_ranks = np.zeros((size, 2, _RANKS))
        self._past_pairs = np.zeros(2)
        self.evaluated = 0

    def add(self, evaluations: Evaluations, start: int, stop: int, mix: Floats) -> Any:
        """Tally some rows, which must not cross the end of a window, and count labels in `mix`.

        Returns, for each step that ended: its last row, mean capped loss, and all correct so far.
        """
        steps = np.empty(((self.evaluated % STEP + stop - start) // STEP, 3))
        codes = self._class_index.of(evaluations.classes)
        served = evaluations.probabilities, evaluations.actual, evaluations.predicted
        _tally(tuple(column[start:stop] for column in served), codes, self._sums, mix, steps)
        steps[:, 0] += start
        self.evaluated += stop - start
        if self.evaluated % AUC_WINDOW == 0:
            ranks = self._sums.ranks[: len(self._class_index.names)]
            self._past_pairs += _pairs(ranks.astype(np.float64), AUC_WINDOW).sum(1)
            self._past_ranks[: len(ranks)] += ranks
            ranks[:] = 0
        return steps.tolist()

    def figures(self, positive_class: str | None) -> Figures:
        classes = list(self._class_index.names)
        size = len(classes)
        bands = self._sums.bands[:size].copy()
        bands[:, 0, 0] += np.maximum(self.evaluated - bands[:, :, 0].sum(1), 0)  # as in _pairs
        ranks = self._sums.ranks[:size].astype(np.float64)
        pairs = self._past_pairs + _pairs(ranks, self.evaluated % AUC_WINDOW).sum(1)
        ordered, compared = _pairs(ranks + self._past_ranks[:size], self.evaluated)
        return Figures(
            classes=classes,
            declared_positive=positive_class,
            evaluated=self.evaluated,
            correct=int(self._sums.totals[_CORRECT]),
            loss_sum=float(self._sums.totals[_LOSS]),
            squared_error_sum=float(self._sums.totals[_SQUARED_ERROR]),
            confusion=self._sums.confusion[:size, :size].copy(),
            bands=bands,
            thousandths=self._sums.thousandths.copy(),
            aucs=list(map(ratio, ordered, compared, strict=True)),
            pairs=(float(pairs[0]), float(pairs[1])),
        )


def _pairs(ranks: Floats, events: int) -> Floats:
    """For each class, the pairs of one of its events and another: in the right order, and all."""
    others, own = ranks[:, 0].copy(), ranks[:, 1]
    # Events from before the model knew a class gave it a score of 0.
    others[:, 0] += np.maximum(events - ranks.sum((1, 2)), 0)
    ordered = (own * (others.cumsum(1) - others / 2)).sum(1)
    return np.array([ordered, own.sum(1) * others.sum(1)])


@inlined
def _rank(p: float) -> int:
    """A bin that grows with p, on a scale near log(|log odds|).

    It tells 0.50 from 0.51 and 1e-90 from 1e-100. A float's bits serve as its logarithm.
    """
    halvings = 1022.0 - np.float64(min(p, 1.0 - p)).view(np.int64) * 2.0**-52
    away = int(np.float64(halvings + 0.25).view(np.int64) >> 46) - 1021 * 64
    away = max(0, min(away, _RANKS // 2 - 1)) if p > 0 else _RANKS // 2 - 1
    return int(_RANKS // 2 + away if p >= 0.5 else _RANKS // 2 - 1 - away)


@compiled
def _tally(rows: Any, class_codes: Codes, sums: _Sums, mix: Floats, steps: Floats) -> None:
    probabilities, actual, predicted = rows
    totals, confusion, bands, ranks, thousandths = sums
    evaluated = int(totals[_EVALUATED])
    ended = 0
    for row in range(len(actual)):
        truth = actual[row]
        squared_error = 0.0
        for code in range(len(class_codes)):
            p, slot, own = probabilities[row, code], class_codes[code], int(code == truth)
            squared_error += (p - own) * (p - own)
            band = _BAND_OF[max(0, min(int(p * 100), 100))]
            bands[slot, band, 0] += 1
            bands[slot, band, 1] += p
            bands[slot, band, 2] += own
            ranks[slot, own, _rank(p)] += 1
            if slot < 2:
                thousandths[slot, own, max(0, min(int(p * 1_000), 1_000))] += 1
        right = int(predicted[row] == truth)
        loss = -np.log(max(probabilities[row, truth], FLOOR))
        confusion[class_codes[truth], class_codes[predicted[row]]] += 1
        mix[class_codes[truth]] += 1
        evaluated += 1
        totals[_CORRECT] += right
        totals[_LOSS] += loss
        totals[_SQUARED_ERROR] += squared_error
        totals[_STEP_LOSS] += min(loss, totals[_LOSS] / evaluated + SURPRISE)
        if evaluated % STEP == 0:
            steps[ended, 0] = row
            steps[ended, 1] = totals[_STEP_LOSS] / STEP
            steps[ended, 2] = totals[_CORRECT]
            totals[_STEP_LOSS] = 0
            ended += 1
    totals[_EVALUATED] = evaluated
