"""The join over all of a replica's partitions."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.batch import FOREVER, NEVER, Batch
from stream_nb.columns.codebook import Codebook
from stream_nb.columns.events import Events
from stream_nb.columns.filters import TREATED
from stream_nb.columns.packing import stored_weights
from stream_nb.columns.rows import MAX_WEIGHT, MISSING, Floats, Ints, Kind, Rows, Schema, recode
from stream_nb.config import Config
from stream_nb.labels.due import LABEL_OUTCOMES, DueExamples
from stream_nb.labels.join.campaign import Campaign, Settled
from stream_nb.labels.join.join_records import Implied, gather, screen, without_id
from stream_nb.labels.join.packed_rows import PackedRows, pack_rows, unpack_rows
from stream_nb.labels.join.partition import WORK, JoinPartition, Step
from stream_nb.labels.join.row_store import RowStore
from stream_nb.labels.join.rules import NO_ID, Rules
from stream_nb.labels.join.stored_details import StoredDetails
from stream_nb.labels.join.waiting_format import RowSchema, malformed
from stream_nb.labels.join.waiting_store import WaitingStore
from stream_nb.labels.watermark.watermark import Watermark, newest_label
from stream_nb.model.scores import Predictions
from stream_nb.state.partitioned import Partitioned

_UNKNOWN, _TREATED = "", " "  # stored like classes, none of which is blank
# Stored like features, so that a replica that has no use for them drops them.
_UNCALIBRATED: dict[str, Kind] = {"\0log odds": "numeric", "\0version": "numeric"}


class LabelJoin:
    """Predictions that wait for labels.

    With `changelog`, the caller logs and commits the changes of `partitions`, and nothing falls
    due until it has told their watermarks which labels are unread.
    """

    def __init__(self, config: Config, changelog: bool, clock: Clock, detailed: bool) -> None:
        labels, fields = config.labels, config.event_fields
        assert labels
        self._directory, self._changelog, self._clock = labels.directory, changelog, clock
        self._keyed, self._schema = fields.id is None, config.feature_schema
        self._details = StoredDetails(self._schema, config.reported_fields) if detailed else None
        kinds = (self._details.schema if self._details else self._schema).kinds
        self._schema = Schema(kinds | _UNCALIBRATED)
        self._activity, self._weighted = fields.activity, fields.weight is not None
        self._classes: Codebook[str] = Codebook()
        self._schemas: Codebook[RowSchema] = Codebook()
        code = self._classes.code
        default, unknown = (
            map(code, [labels.default, _UNKNOWN]) if labels.default else [MISSING] * 2
        )
        if config.churn_is_silence:  # or one bad event would cost its customer every default
            unknown = MISSING
        self._implied = list(map(code, labels.when))
        self._campaign = Campaign(config) if labels.treated else None
        self._treated_filter = list(fields.filters).index(TREATED) if labels.treated else MISSING
        self._rules = Rules(
            # A label from a filter is dated 1 ms early, so that it settles only earlier scores.
            labels.wait_ms - (fields.label is None),
            labels.grace_ms,
            labels.min_gap_ms,
            default,
            unknown,
            code(_TREATED) if labels.treated else MISSING,
            treated_for=labels.wait_ms,
            deferred=bool(labels.default or labels.treated),
            void_until=NEVER,
        )
        self._steps: list[tuple[JoinPartition, Step]] = []  # from `due`, for `keep`
        self.partitions = Partitioned(self._new_partition)
        RowStore(labels.directory).close()  # an unusable folder fails now, not at the first event

    @property
    def waiting(self) -> int:
        return sum(part.store.index.waiting for part in self.partitions)

    @property
    def classes(self) -> list[str]:
        return list(filter(str.strip, self._classes.items))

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
            return self._examples(0, np.ones(0), tally)
        count, events = self._take(batch, tally), batch.events
        scored = events.has_features & (events.positions < count)
        return self._examples(count, events.examples.weights_or_ones()[scored], tally)

    def keep(self, events: Events, predictions: Predictions) -> None:
        added = _joined(step.added for _, step in self._steps)
        waits = added[added != MISSING]
        extra = [predictions.probabilities[waits], predictions.predicted[waits]]
        if self._weighted:
            extra.append(events.examples.weights_or_ones()[waits])
        packed = np.full(len(added), b"", object)
        rows = events.examples.rows.take(waits)
        if self._details and predictions.details is not None:
            rows = self._details.attach(rows, predictions.details[waits])
        rows.numbers = np.hstack([rows.numbers, predictions.uncalibrated.take(waits, 0)])
        packed[added != MISSING] = np.array(pack_rows(rows, np.column_stack(extra)), object)
        features = tuple(self._schema.kinds.items())
        schema = RowSchema(features, tuple(predictions.classes), self._weighted)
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
        implied = self._implied_by(batch.events)
        records = gather(batch, labels, implied, self._keyed, self._rules.unknown, self._now())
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

    def _implied_by(self, events: Events) -> list[Implied]:
        implied = []
        if events.implied is not None:
            implied.append(Implied(recode(events.implied, self._implied), -1))
        if self._campaign and events.matches is not None:
            codes = np.where(events.matches[:, self._treated_filter], self._rules.treated, MISSING)
            implied.append(Implied(codes, self._rules.treated_for))
        return implied

    def _examples(self, records: int, fresh: Floats, tally: Ints) -> DueExamples:
        """Those of all the steps, in order. `fresh` has a weight for each event that is scored."""
        steps = [step for _, step in self._steps]
        after = _joined(step.after for step in steps)
        sources = _joined(step.rows for step in steps)
        stored = PackedRows.concat([step.stored for step in steps])
        schemas = _joined(step.schemas for step in steps)
        unpacked = [
            self._unpack(stored.take(np.flatnonzero(schemas == code)), self._schemas.items[code])
            for code in np.unique(schemas).tolist()
        ]
        places = np.flatnonzero(sources == MISSING)[np.argsort(schemas, kind="stable")]
        sources[places] = len(fresh) + np.arange(len(places))
        labels = _joined(step.labels for step in steps).astype(np.int32)
        outcomes = +Counter(dict(zip(LABEL_OUTCOMES, tally.tolist(), strict=True)))
        earlier = [(rows, served) for rows, served, _ in unpacked]
        names = list(self._classes.items)
        columns = after, sources, _joined(step.ids for step in steps).astype(np.uint32), labels
        due = DueExamples(records, *columns, names, earlier, outcomes=outcomes)
        if self._weighted or self._campaign:
            due.weights = np.concatenate([fresh, *(weights for *_, weights in unpacked)])[sources]
        if self._campaign and earlier:
            self._weigh(self._campaign, due, len(fresh))
        return due.where(np.lexsort((_joined(step.ranks for step in steps), after)))

    def _weigh(self, campaign: Campaign, due: DueExamples, fresh: int) -> None:
        """`due` is still in the order of the steps."""
        assert due.weights is not None
        served, start = Predictions.concat([served for _, served in due.earlier]), 0
        for part, step in self._steps:
            waited = np.flatnonzero(step.rows == MISSING)
            own, start = waited + start, start + len(step.rows)
            if len(own):
                treated, scores = step.treated[waited] > 0, served.take(due.sources[own] - fresh)
                columns = step.ids[waited], step.times[waited], treated, step.labels[waited]
                part.store.campaign, weights = campaign.weigh(
                    part.store.campaign, Settled(*columns, due.names, scores), due.campaign
                )
                due.weights[own] = np.minimum(due.weights[own] * weights, MAX_WEIGHT)
                due.labels[own[treated]] = MISSING

    def _unpack(self, packed: PackedRows, stored: RowSchema) -> tuple[Rows, Predictions, Floats]:
        known, schema = len(stored.classes), Schema(dict(stored.features))
        rows, extra = unpack_rows(packed, schema, known + 1 + stored.weighted)
        if not np.isin(extra[:, known], range(MISSING, known)).all():
            raise malformed()
        rows = rows.conform(schema, self._schema)
        rows.numbers, uncalibrated = np.hsplit(rows.numbers, [-len(_UNCALIBRATED)])
        columns = extra[:, :known], extra[:, known].astype(np.int32), uncalibrated
        served = Predictions(list(stored.classes), *columns)
        if self._details:
            rows, served.details = self._details.detach(rows)
        return rows, served, stored_weights(extra[:, -1]) if stored.weighted else np.ones(len(rows))

    def _new_partition(self) -> JoinPartition:
        unread = NEVER if self._changelog else FOREVER
        watermark = Watermark(self._rules.wait, self._rules.grace, unread, self._now)
        store = WaitingStore(
            self._directory, watermark, self._classes, self._schemas, self._changelog
        )
        return JoinPartition(store, self._rules, self._activity)


def _joined(parts: Iterable[Ints]) -> Ints:
    return np.concatenate([np.arange(0), *parts])
