"""What the model answers for a run of rows, and how that compares with their labels."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.rows import MISSING, Codes, Examples, Floats, Ints, recode
from stream_nb.model.classes import Classes

Source = tuple[str, ...]  # the feature, or the features together, that a reason names
Details = NDArray[np.object_]  # (n, 3 + reported fields): the next three, and then those
ID, TIME, VERSION, FIELDS = range(4)


@dataclass(slots=True)
class Reasons:
    """Log odds of one class against the likeliest other: `base` plus each named part."""

    sources: list[Source]  # what `features` indexes
    features: Codes  # (n, reasons), largest log odds first; MISSING fills a short row
    log_odds: Floats  # (n, reasons)
    base: Floats  # (n,)
    words: dict[tuple[int, int], list[str]]  # (row, place) of a text reason: its strongest words
    rules: NDArray[np.object_]  # (n, reasons); where the boosted trees give most of it, else None

    @property
    def names(self) -> list[str]:
        return list(map(" \u00d7 ".join, self.sources))


@dataclass(slots=True)
class Scores:
    """One entry for each row that was scored, in order."""

    classes: list[str]  # in the order in which they were first learned
    known: Codes  # (n,); how many of `classes` had been learned; under 2 is warming up
    probabilities: Floats  # (n, classes); 0 for a class not yet known, and while warming up
    predicted: Codes  # (n,); an index into `classes`, or MISSING while warming up
    versions: Ints  # (n,); examples learned before the row
    reasons: Reasons | None = None
    uncalibrated: Floats | None = None  # as `Examples.served`

    def __len__(self) -> int:
        return len(self.known)


@dataclass(slots=True)
class Evaluations:
    """Predictions whose true class became known, in order.

    Those made while warming up, or before their class was first learned, are left out.
    """

    classes: list[str]
    actual: Codes  # (n,); an index into `classes`
    predicted: Codes  # (n,)
    probabilities: Floats  # (n, classes), as served
    positions: Ints  # (n,); the batch's record at which the class became known, else 0
    details: Details | None = None

    def __len__(self) -> int:
        return len(self.actual)

    def take(self, index: Ints) -> Evaluations:
        columns = self.actual, self.predicted, self.probabilities, self.positions, self.details
        taken: list[Any] = [None if each is None else each.take(index, 0) for each in columns]
        return Evaluations(self.classes, *taken)


@dataclass(slots=True)
class Predictions:
    """The part of some rows' scores that is kept until their labels come."""

    classes: list[str]
    probabilities: Floats  # (n, classes); NaN for a class that was not yet known
    predicted: Codes  # (n,); MISSING while warming up
    uncalibrated: Floats  # as `Examples.served`
    details: Details | None = None  # where the config has a use for them

    @classmethod
    def of(cls, scores: Scores, details: Details | None = None) -> Predictions:
        probabilities = scores.probabilities
        if (scores.known < len(scores.classes)).any():
            known = np.arange(len(scores.classes)) < scores.known[:, None]
            probabilities = np.where(known, probabilities, np.nan)
        assert scores.uncalibrated is not None
        columns = probabilities, scores.predicted, scores.uncalibrated
        return cls(list(scores.classes), *columns, details)

    def take(self, index: Ints) -> Predictions:
        probabilities, predicted = self.probabilities.take(index, 0), self.predicted[index]
        uncalibrated, details = self.uncalibrated.take(index, 0), self._details(index)
        return Predictions(self.classes, probabilities, predicted, uncalibrated, details)

    @classmethod
    def concat(cls, parts: Sequence[Predictions]) -> Predictions:
        """Match classes by name. Those of the first part keep their places."""
        if len(parts) == 1:
            return parts[0]
        classes = Classes(limit=sys.maxsize)
        for part in parts:
            classes.add_distinct(part.classes)
        probabilities, predicted = [], []
        for part in parts:
            places = classes.codes(part.classes)
            probabilities.append(np.full((len(part.predicted), len(classes.names)), np.nan))
            probabilities[-1][:, places] = part.probabilities
            predicted.append(recode(part.predicted, places))
        columns: Any = probabilities, predicted, [part.uncalibrated for part in parts]
        joined = cls(classes.names, *map(np.concatenate, columns))
        if details := [part.details for part in parts if part.details is not None]:
            joined.details = np.concatenate(details)
        return joined

    def evaluate(self, examples: Examples, positions: Ints) -> Evaluations:
        """Pair each row's prediction with its label."""
        actual = recode(examples.labels, Classes(self.classes).codes(examples.names))
        index = np.flatnonzero((actual != MISSING) & (self.predicted != MISSING))
        index = index[~np.isnan(self.probabilities[index, actual[index]])]
        probabilities = self.probabilities.take(index, 0)
        probabilities[np.isnan(probabilities)] = 0
        columns = actual[index], self.predicted[index], probabilities, positions[index]
        return Evaluations(self.classes, *columns, self._details(index))

    def _details(self, index: Ints) -> Details | None:
        return None if self.details is None else self.details.take(index, 0)
