"""The records of the compacted topic from which a partition is rebuilt.

| Key                  | Value                                                        |
|----------------------|--------------------------------------------------------------|
| `clocks`             | The times of its watermark                                   |
| `campaign`           | The tallies from which a campaign's weights follow           |
| `chunk/SERIAL/COUNT` | A run of entries. Written again only when one is erased      |
| `done/BLOCK`         | A bit for each entry of the block: its example is finished   |

No two keys hold the same fact, so the last value of each is enough, in any order.
"""

import re
import zlib
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from stream_nb.columns.batch import FOREVER, NEVER
from stream_nb.columns.framing import Frame
from stream_nb.columns.rows import Kind
from stream_nb.errors import FormatError
from stream_nb.labels.join.rules import BLOCK
from stream_nb.labels.watermark.watermark import StreamTimes

MAX_VALUE_BYTES = 900_000
CHUNK_ENTRIES = 32  # an erasure rewrites whole chunks, so they are small
TIMES_KEY, CAMPAIGN_KEY = b"clocks", b"campaign"

_CHUNK_BYTES = 128_000  # plus one row
_FRAME = Frame("record of waiting predictions", b"SNBW", 1)
_PLAIN, _DEFLATED = b"\0", b"\1"
_KEY = re.compile(rb"clocks|campaign|chunk/(\d{1,18})/(\d{1,4})|done/(\d{1,14})")
_encode = msgspec.msgpack.Encoder().encode


class RowSchema(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a packed row holds: these features, each class's probability, and the predicted one."""

    features: tuple[tuple[str, Kind], ...]
    classes: tuple[str, ...]
    weighted: bool = False  # its weight comes last


class ChunkValue(msgspec.Struct, tag="chunk"):
    schema: RowSchema = msgspec.field(name="layout")
    ids: bytes  # little-endian, 64 bits each; 0 where erased
    times: bytes  # likewise
    # 16 bits each, without the done bit; a label's code indexes `labels`
    states: bytes = msgspec.field(name="marks")
    labels: list[str]
    rows: list[bytes]  # empty for an entry that is no prediction


class DoneValue(msgspec.Struct, tag="done"):
    bits: bytes


class TimesValue(msgspec.Struct, tag="clocks"):
    times: StreamTimes = msgspec.field(name="clocks")


class CampaignValue(msgspec.Struct, tag="campaign", frozen=True):
    tallies: bytes = b""  # doubles; none until a customer has been treated
    halves_at: int = NEVER  # event time


StoredValue = ChunkValue | DoneValue | TimesValue | CampaignValue
_decode = msgspec.msgpack.Decoder(StoredValue).decode


def chunk_key(serial: int, length: int) -> bytes:
    return b"chunk/%d/%d" % (serial, length)


def done_key(block: int) -> bytes:
    return b"done/%d" % block


def parse_key(key: bytes | None) -> list[int]:
    """The numbers in a key: one for done bits, two for a chunk, and none for the others."""
    match = _KEY.fullmatch(key or b"")
    if not match:
        raise FormatError(f"this is not a stream-nb {_FRAME.noun}: its key is unknown")
    return [int(number) for number in match.groups() if number]


def seal(value: StoredValue) -> bytes:
    body = _encode(value)
    if len(body) < MAX_VALUE_BYTES - 1_000:
        return _FRAME.seal(_PLAIN + body)
    return _FRAME.seal(_DEFLATED + zlib.compress(body))  # folding case can triple an event's size


def unseal(data: bytes) -> StoredValue:
    body = _FRAME.open(data)
    try:
        value: StoredValue = _decode(
            zlib.decompress(body[1:]) if body[:1] == _DEFLATED else body[1:]
        )
    except msgspec.DecodeError, zlib.error:
        raise malformed() from None
    if isinstance(value, DoneValue) and 8 * len(value.bits) > BLOCK:
        raise malformed()
    if isinstance(value, TimesValue) and not all(
        NEVER <= (time or 0) < FOREVER for time in msgspec.structs.astuple(value.times)
    ):
        raise malformed()
    if isinstance(value, ChunkValue):
        sizes = {len(value.ids), len(value.times), 4 * len(value.states), 8 * len(value.rows)}
        if len(sizes) > 1 or not value.rows:
            raise malformed()
    return value


def check_place(serial: int, value: ChunkValue) -> None:
    if serial % CHUNK_ENTRIES + len(value.rows) > CHUNK_ENTRIES:
        raise malformed()


def malformed() -> FormatError:
    return FormatError(f"the {_FRAME.noun} is malformed")


def split(serial: int, packed: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """Cut new entries into chunks, as (start, end). None crosses the end of a block."""
    lengths = np.fromiter(map(len, packed), np.int64, len(packed))
    group = (serial + np.arange(len(packed))) // CHUNK_ENTRIES
    group += (np.cumsum(lengths) - lengths) // _CHUNK_BYTES
    starts = (np.flatnonzero(group[1:] != group[:-1]) + 1).tolist()
    return zip([0, *starts], [*starts, len(packed)], strict=True)
