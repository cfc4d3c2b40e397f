"""The times of the labels in a backlog, found by reading it once in advance.

Without them no default could be given before the backlog's end, and a service started on a year
of history would score all of it without learning.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from stream_nb.columns.batch import FOREVER, Batch
from stream_nb.columns.rows import Ints
from stream_nb.kafka.protocols import Messages, Offsets, Partition

_OTHERS = 64  # one in so many unlabelled records is read too, to check its key


class _Backlog:
    """The labels of one partition of one topic."""

    def __init__(self, offsets: Ints, times: Ints, grace: int | None) -> None:
        """With `grace`, a label no further than that behind those before it counts as in order."""
        self._offsets = offsets
        late = np.ones(len(times), np.bool_)
        if grace is not None:
            late = times < np.maximum.accumulate(times) - grace
        self._oldest = _suffix_minima(times)
        self._oldest_late = _suffix_minima(np.where(late, times, FOREVER))

    def oldest(self, start: int, end: int) -> int:
        """Among labels from `end` on, and those from `start` on that are out of order."""
        first, after = np.searchsorted(self._offsets, (start, end))
        return int(min(self._oldest_late[first], self._oldest[after]))


def _suffix_minima(times: Ints) -> Ints:
    return np.minimum.accumulate(np.append(times, FOREVER)[::-1])[::-1]


def worth_reading(may_have_labels: list[bool]) -> list[int]:
    """The positions of the records in a backlog that need to be deserialized."""
    return [at for at, may in enumerate(may_have_labels) if may or at % _OTHERS == 0]


class Lookahead:
    def __init__(self, backlog: Iterable[tuple[Messages, Batch]], grace: int | None) -> None:
        """Give `grace` only if no other partition can move the watermark. Labels that are in
        order then move it themselves, as in `replay`, and need not hold back their own batch.
        """
        found: dict[Partition, list[Ints]] = defaultdict(list)
        for messages, batch in backlog:
            labels = batch.events.where(batch.events.labelled())
            dated = dict(zip(labels.positions.tolist(), labels.times.tolist(), strict=True))
            dated |= {at: time + (grace or 0) for at, time in batch.statements.items()}
            pairs, positions = defaultdict(list), sorted(dated)
            places = messages.take(positions).places()
            for (partition, offset), at in zip(places, positions, strict=True):
                pairs[partition].append((offset, dated[at]))
            for partition, listed in pairs.items():
                found[partition].append(np.array(listed))
        self._backlogs = {}
        for partition, parts in found.items():
            offsets, times = np.concatenate(parts).T.copy()
            self._backlogs[partition] = _Backlog(offsets, times, grace if len(found) == 1 else None)

    def limits(self, before: Offsets, after: Offsets) -> dict[int, int]:
        """The oldest unread label of each partition, for the batch between these positions."""
        limits = {partition.number: FOREVER for partition in before}
        for partition, backlog in self._backlogs.items():
            oldest = backlog.oldest(before[partition], after[partition])
            limits[partition.number] = min(limits[partition.number], oldest)
        return limits
