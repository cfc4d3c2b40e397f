"""What the compiled loop has emitted, as a batch of ready-made rows and labels."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import Batch
from stream_nb.columns.events import EventId, Events, picked
from stream_nb.columns.ids import id_key
from stream_nb.columns.rows import MISSING, Floats, Ints, spread
from stream_nb.config import Config
from stream_nb.features.aggregates import Aggregates
from stream_nb.features.customer_store import Applied
from stream_nb.features.customer_table import END
from stream_nb.features.names import identities
from stream_nb.features.schedule import IS_LABEL, LABELS_UNTIL, RECORD, SCHEDULED, SLOT, TIME


class Run(NamedTuple):
    """Consecutive records of one partition."""

    number: int
    start: int
    stop: int


def scores_batch(
    config: Config, aggregates: Aggregates, batch: Batch, runs: Sequence[tuple[Run, Applied]]
) -> Batch:
    """A record for each that was emitted. Those of events and scores are its `events`."""
    steps = [applied for _, applied in runs]
    if not any(len(applied.facts) for applied in steps):
        return Batch.empty(config.feature_schema)
    facts = np.concatenate([applied.facts for applied in steps])
    sizes = [len(applied.facts) for applied in steps]
    numbers, starts, _ = np.repeat([run for run, _ in runs], sizes, 0).T
    scheduled = facts[:, RECORD] == SCHEDULED
    positions = np.where(scheduled, len(batch), facts[:, RECORD] + starts)
    sources = spread(np.arange(len(batch.events)) + 1, batch.events.positions, len(batch) + 1)
    sources = sources[positions] - 1  # among the batch's events, or MISSING

    ids, keys = np.empty((2, len(facts)), object)
    ids[scheduled], keys[scheduled] = (
        np.array(column, object) for column in identities([n for s in steps for n in s.names])
    )
    own = batch.events.take(sources[sources != MISSING])
    ids[sources != MISSING] = np.array(own.ids, object)
    given = picked(batch.keys, positions[~scheduled]) if batch.keys else []
    if not (given and all(given)):
        pairs = zip_longest(given, ids[~scheduled].tolist())
        given = [key or (None if id is None else id_key(id)) for key, id in pairs]
    keys[~scheduled] = np.array(given, object)

    kept = np.flatnonzero(scheduled | (sources != MISSING))
    rows = np.concatenate([applied.rows for applied in steps])
    events = _events(
        config, aggregates, kept, facts[kept], rows.take(kept, 0), ids[kept].tolist(), own
    )
    others = np.flatnonzero(~scheduled & (sources == MISSING))
    moved = dict(zip(positions[others].tolist(), others.tolist(), strict=True))
    return Batch(
        len(facts),
        events,
        [],
        [moved[at] for at in batch.tombstones if at in moved],
        keys.tolist(),
        numbers.tolist(),
        statements={moved[at]: time for at, time in batch.statements.items() if at in moved},
        rejected_labels={moved[at]: id for at, id in batch.rejected_labels.items() if at in moved},
    )


def _events(
    config: Config,
    aggregates: Aggregates,
    positions: Ints,
    facts: Ints,
    rows: Floats,
    ids: list[EventId],
    own: Events,
) -> Events:
    """`own` has an entry for each that is not scheduled."""
    n = len(facts)
    scored, unscheduled = facts[:, SLOT] != END, np.flatnonzero(facts[:, RECORD] != SCHEDULED)
    rows[~scored] = aggregates.blank
    is_plain = config.score is None  # and so none is scheduled
    examples = aggregates.examples(rows, facts[:, TIME], own.examples if is_plain else None)
    examples.labels[unscheduled], examples.names = own.examples.labels, own.examples.names
    events = Events(positions, examples, scored, ids, facts[:, TIME].copy())
    events.labels_until = facts[:, LABELS_UNTIL].copy()
    events.label_times = spread(own.times, unscheduled, n)
    if own.matches is not None:
        events.matches = spread(own.matches, unscheduled, n)
    if own.implied is not None:
        events.implied = np.where(
            facts[:, IS_LABEL], spread(own.implied, unscheduled, n), np.int32(MISSING)
        )
    if config.copied_fields:
        events.copied = aggregates.copied(rows, own.copied if is_plain else None)
    return events
