"""Tallies of served probabilities against labels, in constant memory."""

import numpy as np

from stream_nb.engine.monitor.figures import BAND_PERCENTS, Figures, ratio
from stream_nb.engine.monitor.slots import Slots
from stream_nb.engine.outcome import Judged
from stream_nb.jit import compiled, inlined
from stream_nb.model.rows import Codes, Floats, Ints

FLOOR = 1e-6  # of a probability, in log loss
RECENT = 1_000  # labels behind the recent accuracy
STEP = 25  # labels in one step of the loss stream
SURPRISE = 2.0  # in that stream, the most by which one loss counts as above the mean
STRETCH = 10_000  # labels within which the pair counters compare scores

_BAND_OF = (np.searchsorted(BAND_PERCENTS, np.arange(101), "right") - 1).astype(np.uint8)
_RANKS = 2 * 13 * 64
_EVALUATED, _CORRECT, _LOSS, _SQUARED_ERROR, _STEP_LOSS = range(5)


class Quality:
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        size = slots.capacity  # the pages of unused slots are never touched
        self._totals = np.zeros(5)
        self._recent = np.zeros(RECENT, np.int64)
        self._confusion = np.zeros((size, size), np.int64)
        self._bands = np.zeros((size, len(BAND_PERCENTS), 3))
        # (class, whether the event was of that class, rank of its score)
        self._ranks = np.zeros((size, 2, _RANKS), np.int32)  # of the open stretch
        self._past_ranks = np.zeros((size, 2, _RANKS))
        self._past_pairs = np.zeros(2)
        self.evaluated = 0

    @property
    def correct(self) -> int:
        return int(self._totals[_CORRECT])

    @property
    def log_loss(self) -> float | None:
        return ratio(self._totals[_LOSS], self.evaluated)

    @property
    def recent_accuracy(self) -> float | None:
        return ratio(self._recent.sum(), min(self.evaluated, RECENT))

    def add(self, judged: Judged, start: int, stop: int, mix: Floats) -> list[list[float]]:
        """Tally some rows, which must not cross the end of a stretch, and count labels in `mix`.

        Returns, for each step that ended: its last row, mean capped loss, and all correct so far.
        """
        steps = np.empty(((self.evaluated % STEP + stop - start) // STEP, 3))
        _tally(
            judged.probabilities,
            judged.actual,
            judged.predicted,
            self._slots.of(judged.classes),
            start,
            stop,
            self._totals,
            self._recent,
            self._confusion,
            self._bands,
            self._ranks,
            mix,
            steps,
        )
        self.evaluated += stop - start
        if self.evaluated % STRETCH == 0:
            ranks = self._ranks[: len(self._slots.names)]
            self._past_pairs += _pairs(ranks.astype(np.float64), STRETCH).sum(1)
            self._past_ranks[: len(ranks)] += ranks
            ranks[:] = 0
        ended: list[list[float]] = steps.tolist()
        return ended

    def figures(self, positive_class: str | None) -> Figures:
        classes = list(self._slots.names)
        size = len(classes)
        bands = self._bands[:size].copy()
        bands[:, 0, 0] += np.maximum(self.evaluated - bands[:, :, 0].sum(1), 0)  # as in _pairs
        ranks = self._ranks[:size].astype(np.float64)
        pairs = self._past_pairs + _pairs(ranks, self.evaluated % STRETCH).sum(1)
        ordered, compared = _pairs(ranks + self._past_ranks[:size], self.evaluated)
        return Figures(
            classes=classes,
            declared_positive=positive_class,
            evaluated=self.evaluated,
            correct=self.correct,
            loss_sum=float(self._totals[_LOSS]),
            squared_error_sum=float(self._totals[_SQUARED_ERROR]),
            confusion=self._confusion[:size, :size].copy(),
            bands=bands,
            aucs=list(map(ratio, ordered, compared)),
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
def _tally(
    probabilities: Floats,
    actual: Codes,
    predicted: Codes,
    slots: Codes,
    start: int,
    stop: int,
    totals: Floats,
    recent: Ints,
    confusion: Ints,
    bands: Floats,
    ranks: Codes,
    mix: Floats,
    steps: Floats,
) -> None:
    evaluated = int(totals[_EVALUATED])
    ended = 0
    for row in range(start, stop):
        truth = actual[row]
        squared_error = 0.0
        for code in range(len(slots)):
            p, slot, own = probabilities[row, code], slots[code], int(code == truth)
            squared_error += (p - own) * (p - own)
            band = _BAND_OF[max(0, min(int(p * 100), 100))]
            bands[slot, band, 0] += 1
            bands[slot, band, 1] += p
            bands[slot, band, 2] += own
            ranks[slot, own, _rank(p)] += 1
        right = int(predicted[row] == truth)
        loss = -np.log(max(probabilities[row, truth], FLOOR))
        confusion[slots[truth], slots[predicted[row]]] += 1
        mix[slots[truth]] += 1
        recent[evaluated % RECENT] = right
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
