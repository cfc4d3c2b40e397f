"""Our bulk reader and writer of records, against kafka-python's own, one record at a time."""

import numpy as np
import pytest
from confluent_kafka import murmur2
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatchBuilder

from stream_nb.kafka.clients.kafka_python import record_batches
from stream_nb.kafka.clients.kafka_python.partitioner import partitions_of

SIZES = st.sampled_from([0, 1, 57, 63, 64, 8_191, 8_192, 1_100_000])
FIELDS = st.none() | st.binary(max_size=70) | SIZES.map(bytes)


def built(rows):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for row in rows:
        builder.append(*row)
    return bytes(builder.build()[builder.header_size_in_bytes() :])


@given(st.lists(st.tuples(FIELDS, FIELDS), max_size=6), st.sampled_from([0, 62, 8_190]))
def test_written_bytes_are_kafka_pythons(pairs, first):
    keys, values = [key for key, _ in pairs], [value for _, value in pairs]
    expected = built((first + n, 7, *pair, []) for n, pair in enumerate(pairs))
    records = record_batches.Unwritten.of([b"left out", *keys], [None, *values])
    assert bytes(records.written(np.arange(len(keys)) + 1, first)) == expected


HEADERS = st.lists(st.tuples(st.text(max_size=3), st.binary(max_size=70)), max_size=3)


@given(st.lists(st.tuples(FIELDS, FIELDS, HEADERS), min_size=1, max_size=6))
def test_written_headers_are_kafka_pythons(rows):
    records = record_batches.Unwritten.of(*zip(*rows, strict=True))
    expected = built((n, 7, *row) for n, row in enumerate(rows))
    assert bytes(records.written(np.arange(len(rows)), 0)) == expected
    assert records.sizes().sum() >= len(expected)


@given(st.lists(st.none() | st.binary(max_size=40), max_size=6), st.integers(1, 1_000))
def test_keys_go_where_librdkafka_sends_them(keys, width):
    found = partitions_of(*record_batches.Unwritten.of(keys, keys).keys, width, -5)
    assert found.tolist() == [-5 if key is None else murmur2(key, width) for key in keys]


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2**31 - 1),
            st.integers(0, 2**42),
            FIELDS,
            FIELDS,
            st.lists(st.tuples(st.text(max_size=3), st.none() | st.binary(max_size=3)), max_size=2),
        ),
        max_size=6,
    )
)
def test_kafka_pythons_bytes_are_read(rows):
    times, offsets, keys, values, headers = record_batches.read(built(rows), len(rows))
    expected = [(offset, time - rows[0][1], key, value) for offset, time, key, value, _ in rows]
    assert list(zip(offsets, times, keys, values, strict=True)) == expected
    for name in {"absent", *(name for row in rows for name, _ in row[4])}:
        assert record_batches.header(headers, name) == [dict(row[4]).get(name) for row in rows]


@pytest.mark.parametrize("count", [1, 3, 2**31 - 1])
def test_a_wrong_count_is_an_error(count):
    with pytest.raises((ValueError, IndexError)):
        record_batches.read(built([(0, 0, b"k", b"v", []), (1, 0, b"k", b"v", [])]), count)
