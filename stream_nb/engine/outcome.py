"""Everything that one batch led to."""

from collections import Counter
from dataclasses import dataclass, field

from stream_nb.events.batch import Events, Rejection
from stream_nb.model.rows import Codes, Examples, Floats, Ints
from stream_nb.model.scores import Scores

# A closed set, because it labels a metric. The first four count labels; the others, predictions.
LABEL_OUTCOMES = (
    "matched",  # found a waiting prediction
    "unmatched",  # found none, and is kept in case one comes
    "late",  # found none, and its predictions' wait and grace may have ended
    "repeated",
    "early",  # its label was there before it
    "defaulted",
    "expired",  # got no label, and there is no default
    "erased",  # by a tombstone
    "thinned",  # does not wait, because its id has another example within min_gap
    "too_old",  # does not wait, because its wait and grace had ended when it came
)


@dataclass(slots=True)
class Judged:
    """Served predictions whose true class became known, in order.

    Those made while warming up, or before their class was first learned, are left out.
    """

    classes: list[str]
    actual: Codes  # (n,); an index into `classes`
    predicted: Codes  # (n,)
    probabilities: Floats  # (n, classes), as served
    positions: Ints  # (n,); the batch's record at which the class became known, else 0

    def __len__(self) -> int:
        return len(self.actual)


@dataclass(slots=True)
class Outcome:
    records: int  # how many were dealt with, from the first; the caller offers the rest again
    scored: Events  # each has one entry in `scores`
    scores: Scores
    judged: Judged
    learned: Examples  # in the order learned; every row has a label, spelled as its class
    rejections: list[Rejection]  # by position
    tombstones: int
    label_outcomes: Counter[str] = field(default_factory=Counter)  # of the label join
    labels: Events | None = None  # those that came without features, for the label join
