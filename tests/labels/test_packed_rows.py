"""The compiled reader of waiting rows, against msgspec."""

from contextlib import closing, suppress
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from msgspec import msgpack

from stream_nb.columns.rows import Schema
from stream_nb.errors import FormatError
from stream_nb.labels.join.packed_rows import in_chunks, unpack_rows
from stream_nb.labels.join.row_store import Chunk, RowStore

SCHEMA = Schema({"x": "numeric", "plan": "categorical", "note": "text"})
TEXTS = st.text(max_size=4) | st.sampled_from([31, 32, 255, 256, 70_000]).map("a".__mul__)
ROWS = st.lists(st.tuples(st.floats(-1e9, 1e9), TEXTS, TEXTS), min_size=1, max_size=20)


def packed(x, plan, note):
    return msgpack.encode([np.array([x, -x], "<f8").tobytes(), plan, note])


def read(rows):
    found, extra = unpack_rows(in_chunks([msgpack.encode(rows)], np.array([len(rows)])), SCHEMA, 1)
    plans = [[*found.values, ""][code] for code in found.codes[:, 0]]
    return list(zip(found.numbers[:, 0], plans, found.texts[:, 0], strict=True)), extra[:, 0]


@given(ROWS)
def test_rows_come_back_as_they_were(rows):
    found, extra = read([packed(*row) for row in rows])
    assert (found, extra.tolist()) == (rows, [-x for x, *_ in rows])


@given(st.integers(0, 30), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_row_is_refused_or_read_as_msgspec_reads_it(at, cut, put):
    whole = packed(1.5, "basic", "a note")
    row = whole[:at] + put + whole[at + cut :]
    with suppress(FormatError):
        [first, (_, *texts), last], _ = read([whole, row, whole])
        assert first == last == (1.5, "basic", "a note")
        assert texts == msgpack.decode(row)[1:]


@given(st.lists(st.integers(0, 4_999), max_size=150))
def test_the_store_gives_rows_in_the_order_asked_for(serials):
    chunks = [Chunk(serial, 8, serial // 1_000, 0) for serial in range(0, 5_000, 8)]
    rows = [[b"%d" % n for n in range(chunk.serial, chunk.serial + 8)] for chunk in chunks]
    with TemporaryDirectory() as folder, closing(RowStore(folder)) as store:
        store.add(chunks, list(map(msgpack.encode, rows)))
        schemas, (data, starts, sizes) = store.rows(np.array(serials, np.int64))
    found = [int(data[at : at + size].tobytes()) for at, size in zip(starts, sizes, strict=True)]
    assert (found, schemas.tolist()) == (serials, [serial // 1_000 for serial in serials])
