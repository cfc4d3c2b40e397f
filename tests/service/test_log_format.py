"""The model log's records, without a broker."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.columns.packing import pack_columns, unpack_columns
from stream_nb.columns.rows import MISSING, Examples, Rows, Schema
from stream_nb.errors import FormatError
from stream_nb.labels.watermark.reports import LabelReport
from stream_nb.service.model_log import entries
from stream_nb.service.model_log.entries import (
    Assembler,
    ImportEntry,
    ReportsEntry,
    SnapshotEntry,
    to_records,
)

# Written once, in format 1. Every later release must read these bytes.
RECORDS = msgspec.msgpack.decode((Path(__file__).parent / "fixtures/log-1.msgpack").read_bytes())
KINDS = {"x": "numeric", "plan": "categorical", "app": "binary", "note": "text"}


def test_records_of_format_1_still_open():
    learned, noted, saved, imported = (Assembler().add(record, 9) for record in RECORDS)
    assert (learned.writer, learned.sequence, learned.end) == ("w", 1, 10)
    assert (learned.entry.mode, learned.entry.features) == ("adaptive", KINDS)
    examples = unpack_columns(learned.entry.examples, Schema(KINDS), Schema(KINDS))
    rows = examples.rows
    np.testing.assert_array_equal(rows.numbers, [[1.5], [np.nan]])
    names = [[[*rows.values, None][code] for code in row] for row in rows.codes]
    assert names == [["gold", "true"], [None, "false"]]
    assert rows.texts.tolist() == [["Café closed"], [""]]
    assert [examples.names[code] for code in examples.labels] == ["Yes", "no"]
    notes = {2: LabelReport(1_798_761_600_000, frozenset({"keyed"}), None)}
    assert noted.entry == ReportsEntry(notes)
    assert (saved.entry, imported.entry) == (
        SnapshotEntry(3, 7, notes, b"model"),
        ImportEntry(b"model"),
    )


@given(st.permutations(["a"] * 3 + ["b"] * 3))
def test_interleaved_pieces_are_put_together(turns):
    models = {writer: writer.encode() * (2 * entries.PIECE_BYTES + 1) for writer in "ab"}
    pieces = {writer: to_records(ImportEntry(model), writer, 1) for writer, model in models.items()}
    records = [next(pieces[writer]) for writer in turns]
    assert max(map(len, records)) < entries.PIECE_BYTES + 200
    for skipped in (0, 1):  # a reader may begin in the middle of an entry
        assembler = Assembler()
        found = filter(None, (assembler.add(record, 0) for record in records[skipped:]))
        whole = {writer: model for writer, model in models.items() if writer not in turns[:skipped]}
        assert {logged.writer: logged.entry.model for logged in found} == whole
        assert not assembler.unfinished


@given(st.integers(0, len(RECORDS[0]) - 1), st.integers(1, 255))
def test_an_altered_or_short_record_is_refused(at, flip):
    altered = bytearray(RECORDS[0])
    altered[at] ^= flip
    for record in (bytes(altered), RECORDS[0][:at]):
        with pytest.raises(FormatError, match="offset 4"):
            Assembler().add(record, 4)


@pytest.mark.parametrize("distinct", [1, 128, 129, 40_000])
def test_codes_survive_at_each_width_and_unused_names_stay_out(distinct):
    schema = Schema({"plan": "categorical"})
    rows = Rows.blank(schema, distinct + 1)
    rows.codes[1:, 0] = range(1, distinct + 1)
    rows.values = ["unlabelled-secret", *map(str, range(distinct))]
    packed = pack_columns(Examples(rows, np.zeros(len(rows), np.int32), ["a"]))
    read = unpack_columns(packed, schema, schema).rows
    assert read.codes[0, 0] == MISSING and b"secret" not in packed
    assert [read.values[code] for code in read.codes[1:, 0]] == rows.values[1:]
