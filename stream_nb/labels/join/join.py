"""The join over all of a replica's partitions."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.batch import Batch, Events, Fields
from stream_nb.columns.packing import pack_rows, unpack_rows
from stream_nb.columns.rows import MISSING, Ints, Rows, Schema, recode
from stream_nb.config.labels_config import LabelsConfig
from stream_nb.labels.due import LABEL_OUTCOMES, DueExamples
from stream_nb.labels.join.join_records import gather, screen, without_id
from stream_nb.labels.join.partition import JoinPartition, Step
from stream_nb.labels.join.row_store import RowStore
from stream_nb.labels.join.rules import NO_ID, Rules
from stream_nb.labels.join.waiting_format import RowSchema, malformed
from stream_nb.labels.join.waiting_store import Codebook, WaitingStore
from stream_nb.labels.watermark.watermark import FOREVER, NEVER, Watermark, newest_label
from stream_nb.model.scores import Predictions
from stream_nb.state.partitioned import Partitioned

WORK = 8_192  # about how many stored rows one call may read


class LabelJoin:
    """Predictions that wait for labels.

    With `changelog`, the caller logs and commits the changes of `partitions`, and nothing falls
    due until it has told their watermarks which labels are unread.
    """

    def __init__(self, config: LabelsConfig, fields: Fields, changelog: bool, clock: Clock) -> None:
        self._directory, self._changelog, self._clock = config.directory, changelog, clock
        self._keyed, self._schema = fields.id is None, Schema(fields.features)
        self._classes: Codebook[str] = Codebook()
        self._schemas: Codebook[RowSchema] = Codebook()
        codes = map(self._classes.code, [config.default, ""]) if config.default else [MISSING] * 2
        default, unknown = codes
        spans = config.wait_ms, config.grace_ms, config.min_gap_ms
        self._rules = Rules(*spans, default, unknown, void_until=NEVER)
        self._steps: list[tuple[JoinPartition, Step]] = []  # from `due`, for `keep`
        self.partitions = Partitioned(self._new_partition)
        RowStore(config.directory).close()  # an unusable folder fails now, not at the first event

    @property
    def waiting(self) -> int:
        return sum(part.store.index.waiting for part in self.partitions)

    @property
    def classes(self) -> list[str]:
        return list(filter(None, self._classes.items))

    @property
    def busy(self) -> bool:
        return any(part.untidy or part.has_due() for part in self.partitions)

    def screen(self, batch: Batch) -> Batch:
        return screen(batch, self._keyed, self._now())

    def due(self, batch: Batch) -> DueExamples:
        """Join as many of the records as one call has time for, once none are due before them."""
        tally = np.zeros(len(LABEL_OUTCOMES), np.int64)
        if parts := [part for part in self.partitions if part.start_draining()]:
            self._drain(parts, tally)
            return self._examples(0, 0, tally)
        count, events = self._take(batch, tally), batch.events
        scored = np.count_nonzero(events.has_features & (events.positions < count))
        return self._examples(count, int(scored), tally)

    def keep(self, events: Events, predictions: Predictions) -> None:
        added = _joined(step.added for _, step in self._steps)
        waits = added[added != MISSING]
        served = np.column_stack([predictions.probabilities[waits], predictions.predicted[waits]])
        packed = np.full(len(added), b"", object)
        packed[added != MISSING] = np.array(
            pack_rows(events.examples.rows.take(waits), served), object
        )
        schema = RowSchema(tuple(self._schema.kinds.items()), tuple(predictions.classes))
        for part, step in self._steps:
            own, packed = packed[: len(step.added)], packed[len(step.added) :]
            if len(own):
                part.store.add(step.start, own.tolist(), self._schemas.code(schema))
        for part in self.partitions:
            part.tidy()
        if not self._changelog:
            self.partitions.commit()

    def finish(self) -> None:
        """The newest label time now counts everywhere."""
        newest = newest_label(part.watermark for part in self.partitions)
        for part in self.partitions:
            part.watermark.advance(newest, idle=True)

    def close(self) -> None:
        self.partitions.keep_only([])

    def _now(self) -> int:
        return int(self._clock.time() * 1000)

    def _drain(self, parts: list[JoinPartition], tally: Ints) -> None:
        """Partitions are merged by rank, or the last one's mix of classes would weigh the most."""
        heads, sorted_to = zip(*(part.upcoming(WORK) for part in parts), strict=True)
        last = min([*sorted_to, *np.sort(_joined(heads))[WORK - 1 : WORK].tolist()])
        self._steps = [
            (part, part.drain(int((ranks <= last).sum()), tally))
            for part, ranks in zip(parts, heads, strict=True)
        ]

    def _take(self, batch: Batch, tally: Ints) -> int:
        """Return how many records were reached."""
        examples = batch.events.examples
        labels = recode(examples.labels, list(map(self._classes.code, examples.names)))
        records = gather(batch, labels, self._keyed, self._rules.unknown, self._now())
        shares = [(self.partitions[n], share) for n, share in records.by_partition(batch)]
        work = np.zeros(len(batch), np.int64)
        for part, share in shares:
            np.add.at(work, share.positions, part.weigh(share))
        stop = int(np.searchsorted(np.cumsum(work), WORK, side="right"))
        stop = min([stop, *batch.statements])  # so that it counts from the next record on
        self._steps = [(part, part.take(share, stop, tally)) for part, share in shares]
        if stop in batch.statements:
            number = batch.partitions[stop] if batch.partitions else 0
            self.partitions[number].watermark.complete_until(batch.statements[stop])
        if self._keyed:
            tally[NO_ID] += np.count_nonzero(without_id(batch) & (batch.events.positions <= stop))
        return min(stop + 1, len(batch))

    def _examples(self, records: int, scored: int, tally: Ints) -> DueExamples:
        """Those of all the steps, in order."""
        steps = [step for _, step in self._steps]
        after = _joined(step.after for step in steps)
        sources = _joined(step.rows for step in steps)
        stored = [row for step in steps for row in step.stored]
        schemas = np.array([schema for schema, _ in stored], np.int64)
        earlier = [
            self._unpack([row for its, row in stored if its == code], self._schemas.items[code])
            for code in np.unique(schemas).tolist()
        ]
        places = np.flatnonzero(sources == MISSING)[np.argsort(schemas, kind="stable")]
        sources[places] = scored + np.arange(len(places))
        order = np.lexsort((_joined(step.ranks for step in steps), after))
        labels = _joined(step.labels for step in steps)[order].astype(np.int32)
        outcomes = +Counter(dict(zip(LABEL_OUTCOMES, tally.tolist(), strict=True)))
        names = list(self._classes.items)
        return DueExamples(records, after[order], sources[order], labels, names, earlier, outcomes)

    def _unpack(self, packed: list[bytes], stored: RowSchema) -> tuple[Rows, Predictions]:
        rows, served = unpack_rows(packed, Schema(dict(stored.features)), self._schema)
        known = len(stored.classes)
        if served.shape[1] != known + 1 or not np.isin(served[:, -1], range(MISSING, known)).all():
            raise malformed()
        predicted = served[:, -1].astype(np.int32)
        return rows, Predictions(list(stored.classes), served[:, :-1], predicted)

    def _new_partition(self) -> JoinPartition:
        unread = NEVER if self._changelog else FOREVER
        watermark = Watermark(self._rules.wait, self._rules.grace, unread, self._now)
        store = WaitingStore(
            self._directory, watermark, self._classes, self._schemas, self._changelog
        )
        return JoinPartition(store, self._rules)


def _joined(parts: Iterable[Ints]) -> Ints:
    return np.concatenate([np.arange(0), *parts])
