"""What the engine gets from a source of labels, which is a `Delay` or the `LabelJoin`.

For each batch it calls the source's `screen`, to reject events that it cannot use, then `due`, and
after scoring, `keep`. A source that is `busy` has examples due even without records.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

from stream_nb.columns.rows import Codes, Floats, Ints, Mask, Rows, Subjects
from stream_nb.model.scores import Predictions

# A closed set, because it labels a metric. The first four count labels; the others, predictions.
LABEL_OUTCOMES = (
    "matched",  # found a waiting prediction
    "unmatched",  # found none, and is kept in case one comes
    "late",  # found none, and its predictions' wait and grace may have ended
    "repeated",
    "early",  # its label was there before it
    "defaulted",
    "expired",  # was dropped unlearned when it fell due
    "erased",  # by a tombstone
    "thinned",  # does not wait, because its id has another example within min_gap
    "too_old",  # does not wait, because its wait and grace had ended when it came
    "no_id",  # does not wait, because no label could name it
    "treated",  # is not learned, because a campaign may have changed its outcome
)


@dataclass(slots=True)
class DueExamples:
    """What to learn during a batch, in order."""

    records: int  # how many of the batch's are dealt with, from the first
    after: Ints  # the position of the record that each example follows; -1 is before them all
    sources: Ints  # indexes the batch's scored events, followed by the `earlier` rows
    subjects: Subjects
    labels: Codes
    names: list[str]
    earlier: list[tuple[Rows, Predictions]]  # scored in earlier batches
    weights: Floats | None = None
    outcomes: Counter[str] = field(default_factory=Counter)
    campaign: Counter[tuple[str, bool]] = field(default_factory=Counter)  # see `Campaign.weigh`

    def where(self, keep: Mask | Ints | slice) -> Self:
        names = "after", "sources", "subjects", "labels"
        weights = None if self.weights is None else self.weights[keep]
        return replace(self, weights=weights, **{name: getattr(self, name)[keep] for name in names})
