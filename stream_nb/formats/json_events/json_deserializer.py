"""JSON records in, columns out. What cannot be used is rejected, with the reason."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

import msgspec
import numpy as np

from stream_nb.columns import values as rule
from stream_nb.columns.batch import COMPLETE_UNTIL, MAX_ID_LENGTH, NO_TIME, Batch, Rejection, key_id
from stream_nb.columns.events import Events
from stream_nb.columns.fields import Fields
from stream_nb.columns.filters import Filters
from stream_nb.columns.rows import MAX_WEIGHT, MISSING, Examples, Ints, Mask, Rows, Schema
from stream_nb.columns.times import to_milliseconds
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.event_struct import EventStruct
from stream_nb.formats.json_events.lenient import LenientReader, parse
from stream_nb.formats.json_events.limits import Fault, Faults, screen
from stream_nb.formats.json_events.unpack import Unpacker

_STATEMENT = COMPLETE_UNTIL.encode()
_SCHEMA_REGISTRY = Fault(
    "schema_registry", "the event has Schema Registry framing; only plain JSON is read"
)


class JsonDeserializer:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._schema = schema = Schema(fields.kinds)
        self._features, self._filters = (
            Schema(fields.features),
            Filters(fields.filters.values(), schema),
        )
        self._columns: dict[Any, list[int]] = defaultdict(list)  # of the codes, by kind
        for column, name in enumerate(schema.discrete):
            self._columns[schema.kinds[name]].append(column)
        self._layout = EventStruct(fields)
        self._strict = msgspec.json.Decoder(self._layout.struct, strict=False)
        self._lenient = LenientReader(fields, self._layout.flat)
        self._unpacker = Unpacker(self._layout.leaves)

    def may_have_labels(self, values: Sequence[bytes | None]) -> list[bool]:
        """Most records cannot, since the label's name is not in them, plainly or escaped.

        A statement that labels are complete is short, and counts as one.
        """
        if self._fields.label_filters or not self._fields.label:
            return [value is not None for value in values]
        name = self._fields.label.rpartition(".")[2].encode() + b'"'
        # 92 is a backslash: an integer is found several times faster than bytes are.
        return [
            v is not None and (92 in v or name in v or (len(v) < 128 and _STATEMENT in v))
            for v in values
        ]

    def deserialize(self, records: Records) -> Batch:
        """Every record keeps its row, a faulty one as blanks, until the last step drops it."""
        values, tombstones = _without_tombstones(records.values)
        faults = Faults()
        structs = self._parse(values, faults)
        events, bare = self._events(structs, faults)
        statements = _statements(values, bare, faults)
        if not self._fields.activity:
            detail = "the event has none of the configured features, and no label"
            faults.add(bare & ~events.labelled(), "no_features", detail)
        events.ids = self._ids(structs, records, faults)
        events.times = self._times(structs, records, faults)
        keep = np.ones(len(values), np.bool_)
        keep[[*faults, *tombstones, *statements]] = False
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

    def labels_as_given(self, values: Sequence[bytes]) -> list[Any]:
        """The label field alone, neither trimmed nor limited."""
        return self._layout.column(self._parse(values, Faults()), self._fields.label or "")

    def _parse(self, values: Sequence[bytes], faults: Faults) -> list[Any]:
        if found := screen(values):
            values = list(values)
            for at, fault in found.items():
                faults[at] = _SCHEMA_REGISTRY if _is_framed(values[at]) else fault
                values[at] = b"{}"
        structs: list[Any] = []
        decoding: Iterator[Any] = map(self._strict.decode, values)
        while len(structs) < len(values):
            try:
                structs.extend(decoding)  # keeps what came before a failure, and resumes after it
            except msgspec.DecodeError:
                value = values[len(structs)]
                read, problem = self._lenient.read(value)
                if problem:
                    faults[len(structs)] = _SCHEMA_REGISTRY if _is_framed(value) else problem
                structs.append(self._layout.struct(**read))
        return structs

    def _rows(self, structs: list[Any], faults: Faults) -> Examples:
        numbers, raw, scalars = self._unpacker.unpack(structs)
        schema, label = self._schema, self._fields.label
        if (huge := rule.too_large(numbers)).any():
            for name, column in zip(schema.numeric, huge.T, strict=True):
                faults.add(column, "bad_feature", f"{name} {rule.TOO_LARGE}")
        codes, values = np.empty((len(raw), len(schema.discrete)), np.int32), list[str]()
        for kind, columns in self._columns.items():
            codes[:, columns], problem = rule.coerce_codes(
                raw[:, columns], scalars, rule.COERCE[kind], values
            )
            for column in columns if problem else ():
                detail = f"{schema.discrete[column]} {problem}"
                faults.add(codes[:, column] == rule.INVALID, "bad_feature", detail)
        names: list[str] = []
        labels = np.full(len(raw), MISSING, np.int32)
        if label:
            labels, problem = rule.coerce_codes(raw[:, -1], scalars, rule.to_class, names)
            faults.add(labels == rule.INVALID, "bad_label", f"{label} {problem}")
        texts = np.empty((len(structs), len(schema.text)), object)
        for place, name in enumerate(schema.text):
            texts[:, place] = list(map(rule.to_text, self._layout.column(structs, name)))
        weights = None
        if weight := self._fields.weight:
            weights = np.nan_to_num(numbers[:, schema.numeric.index(weight)], nan=1)
            detail = f"the weight {weight} is not from 0 to {MAX_WEIGHT:g}"
            faults.add((weights < 0) | (weights > MAX_WEIGHT), "bad_weight", detail)
        return Examples(Rows(numbers, codes, values, texts), labels, names, weights)

    def _events(self, structs: list[Any], faults: Faults) -> tuple[Events, Mask]:
        """Still without ids and times. Also says which have nothing that the config names."""
        fields, n = self._fields, len(structs)
        examples = self._rows(structs, faults)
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
                events.copied[:, place] = self._layout.column(structs, name)
        return events, ~(named | labelled)

    def _ids(self, structs: list[Any], records: Records, faults: Faults) -> list[Any]:
        keys = records.keys or [None] * len(records)
        if max(map(len, filter(None, keys)), default=0) > MAX_ID_LENGTH:
            long = np.array([len(key or b"") > MAX_ID_LENGTH for key in keys])
            faults.add(long, "bad_id", f"the record's key is over {MAX_ID_LENGTH:,} bytes")
        if self._fields.id is None:
            return [key_id(key) if key else records.place(at) for at, key in enumerate(keys)]
        ids = self._layout.column(structs, self._fields.id)
        if not all(ids):
            absent = np.array([value is None for value in ids])
            faults.add(absent, "bad_id", f"the id {self._fields.id} is absent")
        return ids

    def _times(self, structs: list[Any], records: Records, faults: Faults) -> Ints:
        if self._fields.time is not None:
            times = to_milliseconds(self._layout.column(structs, self._fields.time))
            detail = "is absent, or neither ISO 8601 nor epoch seconds or milliseconds"
            faults.add(times == NO_TIME, "bad_time", f"the time {self._fields.time} {detail}")
            return times
        if records.timestamps is None:
            return np.full(len(records), NO_TIME)
        times = np.fromiter(records.timestamps, np.int64, len(records))
        times[times < 0] = NO_TIME
        return times


def _statements(values: Sequence[bytes], bare: Mask, faults: Faults) -> dict[int, int]:
    """They have neither features nor a label, so they are looked for among the `bare` records."""
    found: dict[int, int] = {}
    places = np.flatnonzero(bare).tolist()
    if _STATEMENT not in b"".join(map(values.__getitem__, places)):
        return found
    for at in places:
        if at not in faults and _STATEMENT in values[at]:
            with suppress(KeyError, ValueError):
                [time] = to_milliseconds([str(parse(values[at])[COMPLETE_UNTIL])]).tolist()
                if time == NO_TIME:
                    faults[at] = Fault("bad_time", f"{COMPLETE_UNTIL} is not a time")
                else:
                    found[at] = time
    return found


def _without_tombstones(values: Sequence[bytes | None]) -> tuple[Sequence[bytes], list[int]]:
    if all(values):
        return cast(Sequence[bytes], values), []
    tombstones = [at for at, value in enumerate(values) if value is None]
    return [b"{}" if value is None else value for value in values], tombstones


def _is_framed(value: bytes) -> bool:
    return len(value) >= 5 and value[0] == 0


def _has_features(rows: Rows) -> Mask:
    has: Mask = (rows.codes[:, :1] != MISSING).any(1) | ~np.isnan(rows.numbers[:, :1]).all(1)
    if not has.all():  # the first columns usually settle it, at a tenth of the cost
        has |= (rows.codes != MISSING).any(1) | ~np.isnan(rows.numbers).all(1)
        has |= (rows.texts != "").any(1)
    return has
