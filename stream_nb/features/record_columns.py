"""A batch as the compiled loop reads it: what each record is, and the row that it would make."""

import numpy as np

from stream_nb.columns.batch import Batch, key_id
from stream_nb.columns.events import Events
from stream_nb.columns.fields import Fields
from stream_nb.columns.filters import TREATED
from stream_nb.columns.ids import hash_ids, hash_keys
from stream_nb.columns.rows import MISSING, Bytes, Ints, Mask, spread
from stream_nb.config import Config
from stream_nb.features import applying
from stream_nb.features.aggregates import Aggregates
from stream_nb.features.applying import RecordColumns


def record_columns(
    config: Config, fields: Fields, aggregates: Aggregates, batch: Batch
) -> RecordColumns:
    events, hashed = batch.events, hash_ids if fields.id else hash_keys
    rows = aggregates.rows_of(events)
    own = (
        hashed(events.ids),
        events.times,
        _flags(config, fields, events, aggregates.are_activity(rows)),
        rows,
    )
    ids, times, flags, rows = (spread(column, events.positions, len(batch)) for column in own)
    flags[[*batch.statements, *batch.rejected_labels]] = applying.FOR_THE_JOIN
    keys = batch.keys
    if erased := {at: key_id(key) for at in batch.tombstones if keys and (key := keys[at])}:
        ids[list(erased)] = hashed(erased.values())
        flags[list(erased)] = applying.TOMBSTONE | applying.FOR_THE_JOIN
    return RecordColumns(table_ids(ids), times, batch.topic_numbers(), flags, rows)


def table_ids(hashes: Ints) -> Ints:
    return (hashes.view(np.uint64) >> 1).view(np.int64)


def _flags(config: Config, fields: Fields, events: Events, activity: Mask) -> Bytes:
    def matching(key: str) -> Mask:
        if events.matches is None or key not in fields.filters:
            return np.zeros(len(events), np.bool_)
        return events.matches[:, list(fields.filters).index(key)]

    score, carried = config.score, events.examples.labels != MISSING
    triggers = matching("score.when") | (not score or (score.when is None and not score.every))
    if not config.labels:  # only a score can be learned
        triggers |= carried
    implies = np.zeros_like(carried) if events.implied is None else events.implied != MISSING
    flags = np.zeros(len(events), np.uint8)
    for flag, has in (
        (applying.EVENT, events.has_features),
        (applying.ACTIVITY, activity),
        (applying.TRIGGER, triggers),
        (applying.IMPLIES, implies),
        (applying.LABEL, implies | carried),
        (applying.FOR_THE_JOIN, carried | matching(TREATED)),
    ):
        flags |= has * np.uint8(flag)
    return flags
