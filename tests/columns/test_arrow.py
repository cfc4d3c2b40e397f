import math
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.columns import arrow
from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.values import to_number

MOMENT = datetime(2027, 1, 31, 9, 30, tzinfo=UTC)
COLUMNS = [
    (pa.array(["a", None, "a"]), ["a", None, "a"]),
    (pa.array(["a", None], pa.string_view()), ["a", None]),
    (pa.chunked_array([["a"], [None, "b"]], pa.large_string()), ["a", None, "b"]),
    (pa.array(["x", "a", None, "a"]).dictionary_encode()[1:], ["a", None, "a"]),
    (pa.array([2**63 - 1, None]), [2**63 - 1, None]),
    (pa.array([0.1, math.nan, None], pa.float32()), [0.1, None, None]),
    (pa.array([True, None, False]), [True, None, False]),
    (pa.array([Decimal("1.10"), Decimal(2**62 + 1), None]), [1.1, 2**62 + 1, None]),
    (pa.array([date(2027, 1, 31), None]), ["2027-01-31", None]),
    (pa.array([MOMENT, None], pa.timestamp("ns", "Asia/Tokyo")), ["2027-01-31T09:30:00Z", None]),
    (pa.array([b"a", b"\xff", None]), ["a", "ff", None]),
    (pa.nulls(2), [None, None]),
    (pa.array([["x"], ["a", "b"], None, []])[1:], [["a", "b"], None, []]),
    (pa.array([{"a": date(2027, 1, 31)}, None]), [{"a": "2027-01-31"}, None]),
    (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), [str(uuid.UUID(int=1))]),
    (pa.array([], pa.string()), []),
]


@pytest.mark.parametrize(("array", "expected"), COLUMNS)
def test_values_and_codes_of_every_type(array, expected):
    assert arrow.to_list(array) == expected
    scalars = ["taken"]
    codes = arrow.to_codes(array, scalars)
    found = [None if code < 0 else scalars[code] for code in codes]
    assert [list(v) if isinstance(v, tuple) else v for v in found] == expected


@pytest.mark.parametrize("kind", ["int8", "uint64", "float32", "string", pa.decimal128(22, 2)])
def test_numbers_of_every_type(kind):
    numbers, bad, _ = arrow.to_numbers(pa.array([9, 3, None]).cast(kind)[1:])
    np.testing.assert_array_equal(numbers, [3, math.nan])
    assert not bad.any()


@given(
    st.lists(st.none() | st.floats(-1e9, 1e9).map(str) | st.text("01.,-+e_ naNA?%x", max_size=4))
)
def test_text_is_a_number_by_the_one_rule(cells):
    numbers, bad, problem = arrow.to_numbers(pa.array(cells, pa.string()))
    for cell, number, is_bad in zip(cells, numbers, bad, strict=True):
        try:
            np.testing.assert_equal(number, to_number(cell))
            assert not is_bad
        except ValueError:
            assert is_bad and problem


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "America/Lima"])
def test_timestamps_are_milliseconds(unit, zone):
    moments = [MOMENT, MOMENT - timedelta(days=36_500)]
    times = arrow.to_times(pa.array([*moments, None], pa.timestamp(unit, zone)))
    assert times.tolist() == [*(m.timestamp() * 1000 for m in moments), NO_TIME]


def test_a_date_is_its_midnight_and_other_types_are_no_times():
    assert arrow.to_times(pa.array([date(1970, 1, 3)])).tolist() == [2 * 86_400_000]
    assert arrow.to_times(pa.array([5])) is None


def test_a_dotted_path_finds_the_field_of_a_struct():
    table = pa.table({"a": [{"b": {"c": 1}}, None], "x.y": [3, 4]})
    assert arrow.to_list(arrow.find(table, "a.b.c")) == [1, None]
    assert arrow.to_list(arrow.find(table, "x.y")) == [3, 4]
    assert [arrow.find(table, path) for path in ("a.c", "a.b.c.d", "z")] == [None] * 3
