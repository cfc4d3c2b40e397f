"""Two configs on the same events: how much their quality differs, and how sure that is."""

from typing import NamedTuple

import numpy as np

from stream_nb.columns.ids import hash_ids, hash_keys
from stream_nb.columns.rows import Floats, Ints
from stream_nb.columns.values import meaning
from stream_nb.labels.join.join_records import rank
from stream_nb.model.scores import ID, TIME, Evaluations
from stream_nb.monitoring.quality import FLOOR

_Z = 1.96  # for 95%


class Difference(NamedTuple):
    """The second config's figure less the first's."""

    mean: float
    low: float
    high: float


class Comparison(NamedTuple):
    paired: int  # predictions that both configs made and evaluated
    log_loss: Difference | None
    accuracy: Difference | None


class Losses:
    """One config's, for each prediction. That goes by its id, its time and its true class."""

    def __init__(self) -> None:
        self._parts = [(np.arange(0), np.arange(0), np.zeros((0, 2)))]

    def add(self, met: Evaluations) -> None:
        if met.details is not None and met:
            ids, times = (
                hash_ids(met.details[:, ID].tolist()),
                met.details[:, TIME].astype(np.int64),
            )
            keys = rank(rank(ids, times), hash_keys(map(meaning, met.classes))[met.actual])
            losses = -np.log(np.maximum(met.probabilities[np.arange(len(met)), met.actual], FLOOR))
            self._parts.append((keys, ids, np.column_stack([losses, met.actual == met.predicted])))

    def columns(self) -> tuple[Ints, Ints, Floats]:
        """Keys that recur are told apart by their count from the end, past any warming up."""
        keys, ids, figures = (np.concatenate(each) for each in zip(*self._parts, strict=True))
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        later = keys.searchsorted(keys, "right") - np.arange(len(keys))
        return rank(keys, later), ids[order], figures[order]


def compare(first: Losses, second: Losses) -> Comparison:
    """One id's predictions are alike, so the error is that of a sample of ids."""
    (keys, ids, figures), (other_keys, _, other_figures) = first.columns(), second.columns()
    _, ours, theirs = np.intersect1d(keys, other_keys, return_indices=True)
    groups = np.unique(ids[ours], return_inverse=True)[1]
    if (count := int(groups.max(initial=0)) + 1) < 2:
        return Comparison(len(ours), None, None)
    found = []
    for gaps in (other_figures[theirs] - figures[ours]).T:
        mean = float(gaps.mean())
        sums = np.bincount(groups, gaps - mean)
        reach = _Z * float(np.sqrt(sums @ sums * count / (count - 1))) / len(gaps)
        found.append(Difference(mean, mean - reach, mean + reach))
    return Comparison(len(ours), *found)
