"""What any format makes of a batch: the fields that the config names, in columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stream_nb.columns.batch import Reason
from stream_nb.columns.rows import Codes, Floats, Ints, Mask
from stream_nb.columns.values import Scalar


class Fault(NamedTuple):
    reason: Reason
    detail: str  # names the field and what is wrong, never the value


class Faults(dict[int, Fault]):
    """The first fault of each record, by position."""

    def add(self, bad: Mask, reason: Reason, detail: str) -> None:
        for at in bad.nonzero()[0].tolist():
            self.setdefault(at, Fault(reason, detail))


@dataclass(slots=True)
class Decoded:
    """Every record has a row, a faulty one too. Columns follow `Schema(fields.kinds)`."""

    numbers: Floats  # (n, numeric fields); NaN is missing
    codes: Codes  # (n, discrete fields, and then any label); an index into `scalars`, or MISSING
    scalars: list[Scalar]  # as given
    column: Callable[[str], list[Any]]  # the id, the time, a text or a copied field; None is absent
    faults: Faults
    tombstones: list[int] = field(default_factory=list)
    times: Ints | None = None  # where the type gave the unit; NO_TIME leaves it to `column`
    # Of these rows, which hold nothing else: those that are statements, with the time as given.
    statements: Callable[[list[int]], dict[int, Any]] = lambda _: {}
