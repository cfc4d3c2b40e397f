"""JSON records in, columns out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from stream_nb.columns.batch import COMPLETE_UNTIL, Batch
from stream_nb.columns.events import picked
from stream_nb.columns.fields import Fields
from stream_nb.columns.ids import id_key
from stream_nb.formats.batch_builder import BatchBuilder
from stream_nb.formats.decoded import Decoded, Fault, Faults
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.envelopes import open_all
from stream_nb.formats.json_events.limits import screen
from stream_nb.formats.keys import json_keys
from stream_nb.formats.objects.object_decoder import ObjectDecoder
from stream_nb.formats.row_decoder import RowDecoder

_STATEMENT = COMPLETE_UNTIL.encode()
_SCHEMA_REGISTRY = Fault(
    "schema_registry", "the event is framed for Schema Registry; set schema_registry.url"
)


class JsonDeserializer:
    def __init__(self, fields: Fields) -> None:
        self._fields, self._builder = fields, BatchBuilder(fields)
        self._decoder, self._rows = ObjectDecoder(fields, packed=False), RowDecoder(fields)

    def keys(self, records: Records) -> Sequence[bytes | None] | None:
        if self._fields.envelope and records.keys:
            return json_keys(records.keys, self._fields.id)
        return records.keys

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
        decoded = self.decode(records.values)
        if self._fields.envelope and self._fields.id and decoded.tombstones and not records.keys:
            # A file has no keys, but a delete holds the row that was deleted.
            ids = decoded.column(self._fields.id)
            records = replace(records, keys=[None if id is None else id_key(id) for id in ids])
        return self._builder.build(decoded, records)

    def labels_as_given(self, values: Sequence[bytes]) -> list[Any]:
        """The label field alone, neither trimmed nor limited."""
        decoded = self.decode(values)
        return picked([*decoded.scalars, None], decoded.codes[:, -1].astype(np.int64))

    def decode(self, given: Sequence[bytes | None]) -> Decoded:
        values, tombstones = _without_tombstones(given)
        faults = Faults(screen(values))
        if faults:
            values = [b"{}" if at in faults else value for at, value in enumerate(values)]
        if envelope := self._fields.envelope:
            decoded = self._rows.decode(open_all(values, envelope, faults), faults)
        else:
            decoded = self._decoder.decode(values, faults)
        faults.update({at: _SCHEMA_REGISTRY for at in faults if is_framed(given[at])})
        decoded.tombstones = sorted(decoded.tombstones + tombstones)
        return decoded


def _without_tombstones(values: Sequence[bytes | None]) -> tuple[Sequence[bytes], list[int]]:
    if all(values):
        return cast(Sequence[bytes], values), []
    tombstones = [at for at, value in enumerate(values) if value is None]
    return [b"{}" if value is None else value for value in values], tombstones


def is_framed(value: bytes | None) -> bool:
    return value is not None and len(value) >= 5 and value[0] == 0
