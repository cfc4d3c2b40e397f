"""The records of the compacted topic from which a partition's customers are rebuilt.

| Key              | Value                                                                    |
|------------------|--------------------------------------------------------------------------|
| `clocks`         | Its `Clocks`, with topics by name                                        |
| `layout/NUMBER`  | The statistics of the rows that name this number. It is written once     |
| A slot, 4 bytes  | MessagePack: a layout's number, the hash and row as bytes, the customer's |
|                  | name, and the string of each statistic that has one                      |

The first two are framed. A row's version is that of its layout.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, repeat
from operator import itemgetter
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.columns.batch import NEVER
from stream_nb.columns.framing import Frame
from stream_nb.columns.rows import Floats, Ints
from stream_nb.errors import FormatError
from stream_nb.features.aggregates import Aggregates
from stream_nb.features.merging import NEWEST, WIDTHS
from stream_nb.features.stream_time import TIMES, Clocks

CLOCKS_KEY = b"clocks"
LAYOUT_PREFIX = b"layout/"  # never deleted, or compaction could leave rows without theirs
SLOT_BYTES = 4
MAX_SLOTS = 1 << 28

_FRAME = Frame("record of running features", b"SNBF", 1)
_MAX_TIME = 2.0**50
_encode = msgspec.msgpack.Encoder().encode


class StoredStatistic(msgspec.Struct, frozen=True):
    name: str
    width: Annotated[int, msgspec.Meta(ge=1, le=3)]
    is_text: bool


class LayoutValue(msgspec.Struct, tag="layout", frozen=True):
    statistics: tuple[StoredStatistic, ...]

    @property
    def number(self) -> int:
        return zlib.crc32(_encode(self))


_Time = Annotated[int, msgspec.Meta(ge=NEVER, le=2**63 - 1)]


class StoredFeed(msgspec.Struct):
    times: Annotated[list[_Time], msgspec.Meta(min_length=6, max_length=6)]
    activity: Annotated[float, msgspec.Meta(ge=0)]


class ClocksValue(msgspec.Struct, tag="clocks"):
    times: dict[str, _Time]
    feeds: dict[str, StoredFeed]


class StoredRows(NamedTuple):
    slots: Ints
    ids: Ints
    rows: Floats
    names: Sequence[str]


class CustomerFormat:
    def __init__(self, aggregates: Aggregates, topics: Sequence[str]) -> None:
        self._aggregates, self._topics = aggregates, topics
        self._columns = {each.name: at for each, at in aggregates.columns.items()}
        self.layout = LayoutValue(
            tuple(StoredStatistic(s.name, WIDTHS[s.kind], s.is_text) for s in aggregates.columns)
        )
        self.number = self.layout.number

    def layout_record(self) -> dict[bytes, bytes]:
        return {LAYOUT_PREFIX + b"%d" % self.number: _FRAME.seal(_encode(self.layout))}

    def clocks_value(self, clocks: Clocks) -> bytes:
        feeds = map(
            StoredFeed, clocks.feeds.reshape(-1, 6).tolist(), clocks.activity.tolist(), strict=True
        )
        times = dict(zip(TIMES, clocks.times.tolist(), strict=True))
        return _FRAME.seal(_encode(ClocksValue(times, dict(zip(self._topics, feeds, strict=True)))))

    def clocks_of(self, value: ClocksValue | None) -> Clocks:
        """A topic that has left the config no longer holds anything back."""
        clocks = Clocks.blank(len(self._topics))
        if value:
            clocks.times[:] = [value.times.get(name, first) for name, first in TIMES.items()]
            for place, topic in enumerate(self._topics):
                if feed := value.feeds.get(topic):
                    clocks.feeds[place].flat, clocks.activity[place] = feed.times, feed.activity
        return clocks

    def row_values(self, stored: StoredRows) -> Iterator[bytes]:
        words = np.empty((len(stored.ids), 1 + stored.rows.shape[1]), "<f8")
        words.view("<i8")[:, 0], words[:, 1:] = stored.ids, stored.rows
        fixed = words.view(f"V{8 * words.shape[1]}").ravel().tolist()
        aggregates = self._aggregates
        strings = [
            aggregates.strings_in(stored.rows[:, at]).tolist() for at in aggregates.text_columns
        ]
        return map(_encode, zip(repeat(self.number), fixed, stored.names, *strings))

    def rows_of(
        self, keys: Sequence[bytes], values: Sequence[bytes], layouts: Mapping[int, LayoutValue]
    ) -> Iterator[StoredRows]:
        """Statistics match by name: a new one starts empty, and one that has gone is dropped."""
        try:
            decoded, slots = list(map(msgspec.msgpack.decode, values)), slots_of(keys)
            numbers = np.array(list(map(itemgetter(0), decoded)), np.int64)
            for number in set(numbers.tolist()):
                own = numbers == number
                _, *columns = zip(*compress(decoded, own.tolist()), strict=True)
                yield self._conformed(slots[own], layouts[number], *columns)
        except msgspec.DecodeError, ValueError, TypeError, LookupError, OverflowError:
            raise _malformed() from None

    def _conformed(
        self, slots: Ints, layout: LayoutValue, fixed: Any, names: Any, *strings: Any
    ) -> StoredRows:
        width = 1 + sum(statistic.width for statistic in layout.statistics)
        words = np.frombuffer(b"".join(fixed), "<f8").reshape(len(slots), width)
        rows, at, texts = np.tile(self._aggregates.blank, (len(slots), 1)), 1, list(strings)
        if set(map(type, chain(names, *strings))) != {str}:
            raise ValueError
        for statistic in layout.statistics:
            own = texts.pop(0) if statistic.is_text else None
            if (start := self._columns.get(statistic.name)) is not None:
                if statistic not in self.layout.statistics:
                    raise ValueError
                rows[:, start : start + statistic.width] = words[:, at : at + statistic.width]
                if own:
                    codes = dict(
                        zip(distinct := set(own), self._aggregates.codes_of(distinct), strict=True)
                    )
                    rows[:, start + 1] = np.fromiter(map(codes.__getitem__, own), float, len(own))
            at += statistic.width
        ids = words.view("<i8")[:, 0].astype(np.int64)
        if ids.min() < 0 or not (abs(rows[:, NEWEST]) < _MAX_TIME).all() or np.isinf(rows).any():
            raise ValueError
        return StoredRows(slots, ids, rows, names)


def slot_keys(slots: Ints) -> list[bytes]:
    return slots.astype(">u4").view("V4").tolist()  # type: ignore[no-any-return]


def slots_of(keys: Sequence[bytes]) -> Ints:
    slots = np.frombuffer(b"".join(keys), ">u4").astype(np.int64)
    if slots.max(initial=0) >= MAX_SLOTS:
        raise _malformed()
    return slots


def unframed(data: bytes) -> LayoutValue | ClocksValue:
    try:
        return msgspec.msgpack.decode(_FRAME.open(data), type=LayoutValue | ClocksValue)
    except msgspec.DecodeError:
        raise _malformed() from None


def _malformed() -> FormatError:
    return FormatError(f"the {_FRAME.noun} is malformed")
