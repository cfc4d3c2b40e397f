"""Everything that one batch led to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from stream_nb.columns.batch import Batch
from stream_nb.columns.events import Events
from stream_nb.columns.rows import Examples
from stream_nb.model.scores import Evaluations, Scores


@dataclass(slots=True)
class Outcome:
    batch: Batch  # the records dealt with, from the first; the caller offers the rest again
    scored: Events  # each has one entry in `scores`
    scores: Scores
    evaluations: Evaluations
    learned: Examples  # in the order learned; every row has a label, spelled as its class
    label_outcomes: Counter[str]  # of the label join
    keys: Sequence[bytes | None] = ()  # for the records of the predictions
    campaign: Counter[tuple[str, bool]] = field(default_factory=Counter)  # see `Campaign.weigh`
    matches: Counter[str] = field(default_factory=Counter)  # events, by the key of each filter
