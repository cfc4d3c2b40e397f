"""Record batches that are damaged, emptied or huge, as kafka-python's consumer hands them to us.

`python -m tests.kafka.test_damaged_batches SECONDS` mutates batches for longer than the test does.
"""

import random
import struct
import sys
import time
import tracemalloc
from itertools import count

import pytest
from kafka import codec
from kafka.protocol.consumer import IsolationLevel
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.util import calc_crc32c, encode_varint
from kafka.structs import TopicPartition

from stream_nb.kafka.clients.kafka_python import compression, internals
from stream_nb.kafka.protocols import Refused

TRANSACTIONAL, CONTROL = 0x10, 0x20
CODECS = {
    "none": (0, bytes),
    "gzip": (1, codec.gzip_encode),
    "snappy-java": (2, codec.snappy_encode),
    "snappy": (2, lambda data: codec.snappy_encode(data, xerial_compatible=False)),
    "lz4": (3, codec.lz4_encode),
    "zstd": (4, codec.zstd_encode),
}


def records(*values):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for offset, value in enumerate(values):
        builder.append(offset, offset, b"k" if offset % 2 else None, value, [("h", b"")] * offset)
    return bytes(builder.build()[builder.header_size_in_bytes() :])


def batch(body, records, attributes=0, base=40, last=None):
    """With a right checksum, as a faulty producer would send it."""
    last = records - 1 if last is None else last
    rest = struct.pack(">hiqqqhii", attributes, last, 0, 0, 7, 0, 0, records) + body
    return struct.pack(">qiibI", base, len(rest) + 9, 0, 2, calc_crc32c(rest)) + rest


def read(data):
    fetched = internals._PartitionRecords(
        40, TopicPartition("t", 3), MemoryRecords(data), isolation_level=IsolationLevel(1)
    )
    parts = [internals.opened(record, 40) for record in fetched.take()]
    found = [pair for part in parts for pair in zip(part.offsets, part.values, strict=True)]
    return found, fetched.next_fetch_offset


def varints(*numbers):
    written = bytearray()
    for number in numbers:
        encode_varint(number, written.append)
    return bytes(written)


def mutate(seed):
    """Return whether the batch could still be read."""
    draw = random.Random(seed)
    number, compress = draw.choice(list(CODECS.values()))

    def damaged(data):
        data = bytearray(data)
        for _ in range(draw.choice([0, 1, 1, 2, 5])):
            at, size = draw.randrange(len(data) + 1), draw.choice([0, 1, 1, 1, 4, 1000])
            extreme = varints(draw.choice([-1, 1]) * (2 ** draw.randrange(64) - 1))
            data[at : at + size] = draw.choice([b"", draw.randbytes(1), b"\xff" * 12, extreme])
        return bytes(data)

    values = [draw.choice([None, b"", b"value" * 30]) for _ in range(draw.randint(1, 5))]
    body = damaged(compress(damaged(records(*values))))
    claimed = draw.choice([len(values)] * 9 + [-1, 0, 2, 999_999, 2**31 - 1])
    number = draw.choice([number] * 20 + [draw.randrange(8)])
    try:
        messages, end = read(batch(body, claimed, number, last=len(values) - 1))
    except Refused as refusal:
        assert "offset 40 of t:3" in str(refusal), seed
        return False
    offsets = [offset for offset, _ in messages]
    assert offsets == sorted(set(offsets) & set(range(40, end))), seed
    assert len(messages) == claimed, seed
    return True


def test_a_mutated_batch_is_read_or_refused_by_its_place():
    assert 0 < sum(map(mutate, range(3_000))) < 3_000


@pytest.mark.parametrize(
    ("body", "claimed"),
    [
        (records(b"a"), -1),
        (records(b"a")[:-3], 1),
        (b"\xff" * 30, 1),
        (records(b"a") * 2, 2),
        (varints(6, 0, 0, 9, -1, -1, 0), 1),
        (varints(6, 0, 0, -1, -1, -1, 0), 1),
        (varints(6, 0, 0, 0, -1, -9, 0), 1),
        (varints(15, 0, 0, 0, -1, 2**63 - 1, 0), 1),
    ],
    ids=["count", "cut", "endless", "repeated", "beyond", "before", "negative", "overflow"],
)
def test_damage_is_refused_by_its_place(body, claimed):
    with pytest.raises(Refused, match="offset 40 of t:3"):
        read(batch(body, claimed, last=1))


@pytest.mark.parametrize("name", list(CODECS)[1:])
def test_a_batch_is_opened_only_up_to_the_limit(name, monkeypatch):
    number, compress = CODECS[name]
    monkeypatch.setattr(compression, "MAX_BYTES", 2_000_000)
    fits = bytes(1_500_000)
    assert read(batch(compress(records(fits)), 1, number)) == ([(40, fits)], 41)
    huge = batch(compress(bytes(40_000_000)), 1, number)
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match="opens to more than 2 MB"):
            read(huge)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_batches_that_compaction_has_emptied_are_read_past():
    data = batch(b"", 0, TRANSACTIONAL, last=1) + batch(b"", 0, TRANSACTIONAL | CONTROL, 42, 0)
    assert read(data) == ([], 43)
    assert read(data + batch(records(b"a"), 1, base=43)) == ([(43, b"a")], 44)


if __name__ == "__main__":
    deadline = time.monotonic() + float(sys.argv[1])
    for seed in count():
        mutate(seed)
        if time.monotonic() > deadline:
            print(f"{seed:,} batches")
            break
