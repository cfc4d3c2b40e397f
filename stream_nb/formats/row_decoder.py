"""Rows that a library has made into Python objects become columns."""

from collections.abc import Sequence
from typing import Any

import msgspec

from stream_nb.columns.fields import Fields
from stream_nb.columns.times import to_milliseconds
from stream_nb.formats.connect_types import Milliseconds
from stream_nb.formats.decoded import Decoded, Fault, Faults
from stream_nb.formats.objects.lenient import find
from stream_nb.formats.objects.object_decoder import ObjectDecoder

_ENCODER = msgspec.msgpack.Encoder(enc_hook=int)  # for Milliseconds
_NOTHING = _ENCODER.encode({})


class RowDecoder:
    def __init__(self, fields: Fields) -> None:
        self._time, self._decoder = fields.time, ObjectDecoder(fields, packed=True)

    def decode(self, rows: Sequence[Any], faults: Faults) -> Decoded:
        packed = []
        for at, row in enumerate(rows):
            try:
                packed.append(_ENCODER.encode(row))
            except OverflowError:
                faults.setdefault(at, Fault("bad_feature", "a number has over 64 bits"))
                packed.append(_NOTHING)
        decoded = self._decoder.decode(packed, faults)
        if self._time:
            given = (find(row, self._time) if type(row) is dict else None for row in rows)
            times = [time if type(time) is Milliseconds else None for time in given]
            decoded.times = to_milliseconds(times, "ms")
        return decoded
