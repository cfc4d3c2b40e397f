"""What the model answers for a run of rows."""

from dataclasses import dataclass

from stream_nb.model.rows import Codes, Floats, Ints


@dataclass(slots=True)
class Reasons:
    """Log odds of the predicted class against the runner-up: `base` plus each named part."""

    names: list[str]  # what `features` indexes
    features: Codes  # (n, reasons), largest log odds first; MISSING fills a short row
    log_odds: Floats  # (n, reasons)
    base: Floats  # (n,)
    words: dict[tuple[int, int], list[str]]  # (row, place) of a text reason: its strongest words


@dataclass(slots=True)
class Scores:
    """One entry for each row that was scored, in order."""

    classes: list[str]  # in the order in which they were first learned
    known: Codes  # (n,); how many of `classes` had been learned; under 2 is warming up
    probabilities: Floats  # (n, classes); 0 for a class not yet known, and while warming up
    predicted: Codes  # (n,); an index into `classes`, or MISSING while warming up
    versions: Ints  # (n,); examples learned before the row
    reasons: Reasons | None = None

    def __len__(self) -> int:
        return len(self.known)
