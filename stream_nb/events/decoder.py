"""JSON records in, columns out. What cannot be used is rejected, with the reason."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import msgspec
import numpy as np

from stream_nb.config import Config
from stream_nb.events.batch import (
    NO_TIME,
    Decoded,
    EventId,
    Events,
    Reason,
    Records,
    Refusal,
    Rejection,
)
from stream_nb.events.layout import Layout
from stream_nb.events.lenient import MISSING_WORDS, LenientReader
from stream_nb.events.limits import MAX_ID_LENGTH, screen
from stream_nb.events.times import to_milliseconds
from stream_nb.events.unpack import Unpacker
from stream_nb.model.names import FALSE, FLAGS, MAX_CLASS_LENGTH, TRUE, Scalar, fold, spell
from stream_nb.model.rows import (
    MAX_MAGNITUDE,
    MISSING,
    Codes,
    Examples,
    Floats,
    Ints,
    Mask,
    Rows,
    compact,
    recode,
)

_INVALID = -2
_SCHEMA_REGISTRY = Refusal(
    "schema_registry", "the event has Schema Registry framing; only plain JSON is read"
)


class _Faults(dict[int, Refusal]):
    """The first fault of each record, by position."""

    def add(self, bad: Mask, reason: Reason, detail: str) -> None:
        for at in np.flatnonzero(bad).tolist():
            self.setdefault(at, Refusal(reason, detail))


class Decoder:
    def __init__(self, config: Config) -> None:
        self._fields = config.events
        self._schema = schema = config.feature_schema
        self._binary = [c for c, n in enumerate(schema.discrete) if schema.kinds[n] == "binary"]
        self._layout = Layout(config)
        self._strict = msgspec.json.Decoder(self._layout.struct, strict=False)
        self._lenient = LenientReader(config, self._layout.flat)
        self._unpacker = Unpacker(self._layout.leaves)
        self._empty = self._layout.struct()

    def decode(self, records: Records) -> Decoded:
        """Every record keeps its row, a faulty one as blanks, until the last step drops it."""
        values, tombstones = _without_tombstones(records.values)
        faults = _Faults()
        structs = self._parse(values, faults)
        numbers, codes, scalars = self._unpacker.unpack(structs)
        self._check_magnitudes(numbers, faults)
        rows = Rows(
            numbers, *self._categories(codes[:, :-1], scalars, faults), self._texts(structs)
        )
        examples = Examples(rows, *self._labels(codes[:, -1], scalars, faults))
        has_features = _has_features(rows)
        detail = "the event has none of the configured features, and no label"
        faults.add(~has_features & (examples.labels == MISSING), "no_features", detail)
        events = Events(
            np.arange(len(values)),
            examples,
            has_features,
            self._ids(structs, records, faults),
            self._times(structs, records, faults),
        )
        keep = np.ones(len(values), np.bool_)
        keep[list(faults)] = False
        for at in tombstones:
            del faults[at]
        rejections = [Rejection(at, *refusal) for at, refusal in faults.items()]
        return Decoded(events.where(keep), rejections, tombstones)

    def _parse(self, values: Sequence[bytes], faults: _Faults) -> list[Any]:
        if refusals := screen(values):
            values = list(values)
            for at, refusal in refusals.items():
                faults[at] = _SCHEMA_REGISTRY if _is_framed(values[at]) else refusal
                values[at] = b"{}"
        structs: list[Any] = []
        decoding: Iterator[Any] = map(self._strict.decode, values)
        while len(structs) < len(values):
            try:
                structs.extend(decoding)  # keeps what came before a failure, and resumes after it
            except msgspec.DecodeError:
                value = values[len(structs)]
                read = _SCHEMA_REGISTRY if _is_framed(value) else self._lenient.read(value)
                if isinstance(read, Refusal):
                    faults[len(structs)] = read
                    structs.append(self._empty)
                else:
                    structs.append(self._layout.struct(**read))
        return structs

    def _check_magnitudes(self, numbers: Floats, faults: _Faults) -> None:
        huge = np.abs(numbers) > MAX_MAGNITUDE
        if huge.any():
            for name, column in zip(self._schema.numeric, huge.T, strict=True):
                faults.add(column, "bad_feature", f"{name} has a magnitude over 1e100")

    def _categories(
        self, raw: Codes, scalars: list[Scalar], faults: _Faults
    ) -> tuple[Codes, list[str]]:
        values = list(map(fold, scalars))
        codes = raw.copy()
        if "" in values:
            codes = recode(raw, [code if value else MISSING for code, value in enumerate(values)])
        if self._binary:
            flags: dict[str, int] = dict.fromkeys(MISSING_WORDS, MISSING)
            flags |= {word: len(values) + (flag == TRUE) for word, flag in FLAGS.items()}
            binary = recode(raw[:, self._binary], [flags.get(v, _INVALID) for v in values])
            for place in np.flatnonzero((binary == _INVALID).any(0)).tolist():
                name = self._schema.discrete[self._binary[place]]
                detail = f"{name} is not true/false, yes/no or 1/0"
                faults.add(binary[:, place] == _INVALID, "bad_feature", detail)
            codes[:, self._binary] = binary
            values += [FALSE, TRUE]
        return codes, values

    def _texts(self, structs: list[Any]) -> Any:
        texts = np.empty((len(structs), len(self._schema.text)), object)
        for column, name in enumerate(self._schema.text):
            found = self._layout.column(structs, name)
            texts[:, column] = [text if text and not text.isspace() else "" for text in found]
        return texts

    def _labels(
        self, raw: Codes, scalars: list[Scalar], faults: _Faults
    ) -> tuple[Codes, list[str]]:
        codes, used = compact(raw, cast(list[str], scalars))
        names = list(map(spell, used))
        table = [
            _INVALID if len(name) > MAX_CLASS_LENGTH else code if name else MISSING
            for code, name in enumerate(names)
        ]
        labels = recode(codes, table)
        if _INVALID in table:
            detail = f"{self._fields.label} is over {MAX_CLASS_LENGTH} characters long"
            faults.add(labels == _INVALID, "bad_label", detail)
        return labels, names

    def _ids(self, structs: list[Any], records: Records, faults: _Faults) -> list[EventId]:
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

    def _times(self, structs: list[Any], records: Records, faults: _Faults) -> Ints:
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


def key_id(key: bytes) -> str:
    """The id that a record's key stands for."""
    return key.decode("utf-8", "backslashreplace")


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
