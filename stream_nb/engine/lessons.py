"""Learning from events some time after they were scored, in step with scoring new ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_nb.engine.outcome import Judged
from stream_nb.events.batch import Events
from stream_nb.model.model import Model
from stream_nb.model.names import fold
from stream_nb.model.rows import MISSING, Codes, Examples, Floats, Ints, Rows, recode
from stream_nb.model.scores import Scores


@dataclass(slots=True)
class Served:
    """The predictions that were given for some rows."""

    classes: list[str]
    probabilities: Floats  # (n, classes); NaN for a class that was not yet known
    predicted: Codes  # (n,); MISSING while warming up

    @classmethod
    def of(cls, scores: Scores) -> Served:
        probabilities = scores.probabilities
        if (scores.known < len(scores.classes)).any():
            known = np.arange(len(scores.classes)) < scores.known[:, None]
            probabilities = np.where(known, probabilities, np.nan)
        return cls(list(scores.classes), probabilities, scores.predicted)

    def take(self, index: Ints) -> Served:
        return Served(self.classes, self.probabilities.take(index, 0), self.predicted[index])

    @classmethod
    def concat(cls, parts: Sequence[Served]) -> Served:
        """Match classes by name. Those of the first part keep their places."""
        spelled: dict[str, str] = {}
        for part in parts:
            for name in part.classes:
                spelled.setdefault(fold(name), name)
        place = {name: code for code, name in enumerate(spelled)}
        probabilities, predicted = [], []
        for part in parts:
            columns = [place[fold(name)] for name in part.classes]
            probabilities.append(np.full((len(part.predicted), len(place)), np.nan))
            probabilities[-1][:, columns] = part.probabilities
            predicted.append(recode(part.predicted, columns))
        return cls(list(spelled.values()), np.concatenate(probabilities), np.concatenate(predicted))

    def judge(self, examples: Examples, positions: Ints) -> Judged:
        """Pair each row's prediction with its label, if it has one."""
        place = {fold(name): code for code, name in enumerate(self.classes)}
        table = [place.get(fold(name), MISSING) for name in examples.names]
        actual = recode(examples.labels, table)
        index = np.flatnonzero((actual != MISSING) & (self.predicted != MISSING))
        index = index[~np.isnan(self.probabilities[index, actual[index]])]
        probabilities = self.probabilities.take(index, 0)
        probabilities[np.isnan(probabilities)] = 0
        return Judged(
            self.classes, actual[index], self.predicted[index], probabilities, positions[index]
        )


@dataclass(slots=True)
class Lessons:
    """What to learn during a batch, in order."""

    after: Ints  # the position of the record that each one follows; -1 is before them all
    sources: Ints  # indexes the batch's scored events, followed by the `earlier` rows
    labels: Codes
    names: list[str]
    earlier: list[tuple[Rows, Served]]  # scored in earlier batches


def teach(
    model: Model, events: Events, lessons: Lessons, learn: bool, reasons: int
) -> tuple[Scores, Judged, Examples]:
    """Score `events` with the lessons between them, in one pass of the model."""
    rows = Rows.concat([events.examples.rows, *(rows for rows, _ in lessons.earlier)])
    taught = Examples(rows.take(lessons.sources), lessons.labels, lessons.names)
    if learn and len(taught):
        order = np.argsort(np.concatenate([events.positions, lessons.after]), kind="stable")
        sources = np.concatenate([np.arange(len(events)), lessons.sources])[order]
        labels = np.concatenate([np.full(len(events), MISSING, np.int32), lessons.labels])[order]
        examples = Examples(rows.take(sources), labels, lessons.names)
        scores = model.run(examples, score=order < len(events), reasons=reasons)
    else:
        scores = model.run(unlabelled(events.examples), reasons=reasons)
    served = Served.concat([Served.of(scores), *(served for _, served in lessons.earlier)])
    judged = served.take(lessons.sources).judge(taught, np.maximum(lessons.after, 0))
    return scores, judged, taught if learn else taught.take(np.arange(0))


def unlabelled(examples: Examples) -> Examples:
    return Examples(examples.rows, np.full_like(examples.labels, MISSING), [])
