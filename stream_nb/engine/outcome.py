"""Everything that one batch led to."""

from collections import Counter
from dataclasses import dataclass

from stream_nb.columns.batch import Batch, Events
from stream_nb.columns.rows import Examples
from stream_nb.model.scores import Evaluations, Scores


@dataclass(slots=True)
class Outcome:
    batch: (
        Batch  # the records that were dealt with, from the first; the caller offers the rest again
    )
    scored: Events  # each has one entry in `scores`
    scores: Scores
    evaluations: Evaluations
    learned: Examples  # in the order learned; every row has a label, spelled as its class
    label_outcomes: Counter[str]  # of the label join
