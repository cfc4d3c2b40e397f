"""Decoded columns become events, whatever their format. What cannot be used is rejected."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from stream_nb.columns import values as rule
from stream_nb.columns.batch import COMPLETE_UNTIL, MAX_ID_LENGTH, NO_TIME, Batch, Rejection, key_id
from stream_nb.columns.events import Events, picked
from stream_nb.columns.fields import Fields
from stream_nb.columns.filters import Filters
from stream_nb.columns.lists import coercion
from stream_nb.columns.rows import MAX_WEIGHT, MISSING, Examples, Ints, Mask, Rows, Schema
from stream_nb.columns.times import refusal, to_milliseconds
from stream_nb.formats.decoded import Decoded, Fault
from stream_nb.formats.deserializer import Records


class BatchBuilder:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._schema = schema = Schema(fields.kinds)
        self._to_class = partial(rule.to_class, declared=set(map(rule.fold, fields.classes)))
        self._features = Schema(fields.features)
        self._filters = Filters(fields.filters.values(), schema)
        self._columns: dict[Any, list[int]] = defaultdict(list)  # of the codes, by kind
        for column, name in enumerate(schema.discrete):
            self._columns[schema.kinds[name]].append(column)

    def build(self, decoded: Decoded, records: Records) -> Batch:
        """Every record keeps its row until the last step. The records' values are not read."""
        faults, tombstones = decoded.faults, decoded.tombstones
        events, bare = self._events(decoded)
        has_bare = bare.any()
        statements = _statements(decoded, bare, self._fields.time_format) if has_bare else {}
        if has_bare and not self._fields.activity:
            detail = "the event has none of the configured features, and no label"
            faults.add(bare & ~events.labelled(), "no_features", detail)
        events.ids = self._ids(decoded, records)
        events.times = self._times(decoded, records)
        keep = np.ones(len(events), np.bool_)
        if others := [*faults, *tombstones, *statements]:
            keep[others] = False
        for at in (*tombstones, *statements):
            faults.pop(at, None)
        rejections = [Rejection(at, *fault) for at, fault in sorted(faults.items())]
        labelled = events.labelled()
        labels = {
            at: events.ids[at]
            for at, reason, _ in rejections
            if events.ids[at] is not None and (reason == "bad_label" or labelled[at])
        }
        columns = records.keys, records.partitions, records.timestamps
        events, topics = events.where(keep), records.topics
        return Batch(
            len(keep), events, rejections, tombstones, *columns, statements, labels, topics
        )

    def _rows(self, decoded: Decoded) -> Examples:
        numbers, raw, faults = decoded.numbers, decoded.codes, decoded.faults
        schema, label = self._schema, self._fields.label
        if (huge := rule.too_large(numbers)).any():
            for name, column in zip(schema.numeric, huge.T, strict=True):
                faults.add(column, "bad_feature", f"{name} {rule.TOO_LARGE}")
        codes, values = np.empty((len(raw), len(schema.discrete)), np.int32), list[str]()
        for kind, columns in self._columns.items():
            coerce = coercion(kind, decoded.scalars)
            codes[:, columns], problem = rule.coerce_codes(
                raw[:, columns], decoded.scalars, coerce, values
            )
            for column in columns if problem else ():
                detail = f"{schema.discrete[column]} {problem}"
                faults.add(codes[:, column] == rule.INVALID, "bad_feature", detail)
        names: list[str] = []
        labels = np.full(len(raw), MISSING, np.int32)
        if label:
            labels, problem = rule.coerce_codes(raw[:, -1], decoded.scalars, self._to_class, names)
            faults.add(labels == rule.INVALID, "bad_label", f"{label} {problem}")
        texts = np.empty((len(raw), len(schema.text)), object)
        for place, name in enumerate(schema.text):
            texts[:, place] = _texts(decoded, name)
        weights = None
        if weight := self._fields.weight:
            weights = np.nan_to_num(numbers[:, schema.numeric.index(weight)], nan=1)
            detail = f"the weight {weight} is not from 0 to {MAX_WEIGHT:g}"
            faults.add((weights < 0) | (weights > MAX_WEIGHT), "bad_weight", detail)
        return Examples(Rows(numbers, codes, values, texts), labels, names, weights)

    def _events(self, decoded: Decoded) -> tuple[Events, Mask]:
        """Still without ids and times. Also says which have nothing that the config names."""
        fields, n = self._fields, len(decoded.codes)
        examples = self._rows(decoded)
        matches = self._filters.match(examples.rows) if fields.filters else None
        examples.rows = examples.rows.conform(self._schema, self._features)
        named, labelled = _has_features(examples.rows), examples.labels != MISSING
        events = Events(np.arange(n), examples, named, [], np.arange(0), matches)
        if matches is not None:
            named = named | matches[:, list(map(bool, fields.filters.values()))].any(1)
            matches &= (named | ~labelled)[:, None]  # a bare label is no event, even for {}
            if fields.label_filters:
                first = matches[:, : fields.label_filters]
                events.implied = np.where(first.any(1), first.argmax(1), MISSING).astype(np.int32)
        if fields.activity:
            events.has_features = named | ~labelled
        if fields.copied:
            events.copied = np.empty((n, len(fields.copied)), object)
            for place, name in enumerate(fields.copied):
                events.copied[:, place] = np.fromiter(decoded.column(name), object, n)
        return events, ~(named | labelled)

    def _ids(self, decoded: Decoded, records: Records) -> list[Any]:
        keys, faults = records.keys or [None] * len(decoded.codes), decoded.faults
        if max(map(len, filter(None, keys)), default=0) > MAX_ID_LENGTH:
            long = np.array([len(key or b"") > MAX_ID_LENGTH for key in keys])
            faults.add(long, "bad_id", f"the record's key is over {MAX_ID_LENGTH:,} bytes")
        if self._fields.id is None:
            return [key_id(key) if key else records.place(at) for at, key in enumerate(keys)]
        ids = decoded.column(self._fields.id)
        if not (self._fields.may_be_anonymous or all(ids)):
            absent = np.array([value is None for value in ids])
            faults.add(absent, "bad_id", f"the id {self._fields.id} is absent")
        return ids

    def _times(self, decoded: Decoded, records: Records) -> Ints:
        name, time_format = self._fields.time, self._fields.time_format
        if name is None:
            if records.timestamps is None:
                return np.full(len(decoded.codes), NO_TIME)
            stamps = np.fromiter(records.timestamps, np.int64, len(decoded.codes))
            return np.where(stamps < 0, NO_TIME, stamps)
        if (times := decoded.times) is None:
            times = to_milliseconds(decoded.column(name), time_format)
        elif len(untyped := np.flatnonzero(times == NO_TIME)):
            times[untyped] = to_milliseconds(picked(decoded.column(name), untyped), time_format)
        unread = times == NO_TIME
        if self._fields.may_be_anonymous:
            unread &= np.array([time is not None for time in decoded.column(name)], np.bool_)
        decoded.faults.add(unread, "bad_time", f"the time {name} {refusal(time_format)}")
        return times


def _texts(decoded: Decoded, name: str) -> list[str]:
    given, texts = decoded.column(name), list[str]()
    coercing = map(coercion("text", given), given)
    while len(texts) < len(given):
        try:
            texts.extend(coercing)  # keeps what came before a failure, and resumes after it
        except ValueError as error:
            decoded.faults.setdefault(len(texts), Fault("bad_feature", f"{name} {error}"))
            texts.append("")
    return texts


def _statements(decoded: Decoded, bare: Mask, time_format: str | None) -> dict[int, int]:
    """They have neither features nor a label, so they are looked for among the `bare` records."""
    found: dict[int, int] = {}
    places = [at for at in np.flatnonzero(bare).tolist() if at not in decoded.faults]
    for at, given in decoded.statements(places).items():
        [time] = to_milliseconds([str(given)]).tolist()  # as `send` or a person writes it
        if time == NO_TIME and time_format:
            [time] = to_milliseconds([str(given)], time_format).tolist()
        if time == NO_TIME:
            decoded.faults[at] = Fault("bad_time", f"{COMPLETE_UNTIL} is not a time")
        else:
            found[at] = time
    return found


def _has_features(rows: Rows) -> Mask:
    has: Mask = (rows.codes[:, :1] != MISSING).any(1) | ~np.isnan(rows.numbers[:, :1]).all(1)
    if not has.all():  # the first columns usually settle it, at a tenth of the cost
        has |= (rows.codes != MISSING).any(1) | ~np.isnan(rows.numbers).all(1)
        has |= (rows.texts != "").any(1)
    return has
