"""Times in every spelling. Expected values are from `datetime`'s own arithmetic."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.times import refusal, to_milliseconds
from stream_nb.config.events_config import EventsConfig


def ms(*parts):
    return round(datetime(*parts, tzinfo=UTC).timestamp() * 1000)


def one(value, time_format=None):
    return to_milliseconds([value], time_format)[0]


MORNING, MIDNIGHT = ms(2026, 3, 1, 9, 5), ms(2026, 3, 1)
MORNINGS = [
    *("2026-03-01T09:05:00Z", "2026-03-01t09:05:00z", " 2026-03-01  9:05 ", "2026/3/1 9:05:00"),
    *("2026-03-01 09:05:00 UTC", "2026-03-01 09:05:00.000000000 GMT", "20260301 09:05"),
    *("2026-03-01 09.05", "2026-03-01_09:05:00", "01-MAR-2026 09.05.00.000000 AM"),
    *("2026-03-01 10:05 Europe/Paris", "2026-03-01T10:05+01:00[Europe/Paris]"),
    *("2026-03-01T09:05Z[UTC]", "2026-03-01 10:05:00 +0100 CET", "2026-03-01 11:05 GMT+2"),
    *("2026-03-01 14:35 UTC+05:30", "2026-03-01 04:05 EST", "2026-03-01 3:05 -06"),
    *(
        "Sun, 01 Mar 2026 10:05:00 +0100",
        "Sun Mar  1 09:05:00 2026",
        "Sun Mar 01 10:05:00 CET 2026",
    ),
    *("Sun Mar 01 09:05:00 +0000 2026", "01/Mar/2026:09:05:00 +0000", "01MAR2026:09:05:00"),
    *("March 1st, 2026 at 9:05 a.m.", "Mar 1, 2026, 9:05\u202fAM", "1 March 2026 6:05 PM JST"),
    *("Sun Mar 01 2026 10:05:00 GMT+0100 (Central European Standard Time)", "2026年3月1日 9:05"),
    *(MORNING // 1000, MORNING / 1000, MORNING, str(MORNING), MORNING * 1000, MORNING * 10**6),
]
AMBIGUOUS = [
    *("03/04/2027", "31/01/2027", "01/31/2027 10:00", "1.2.2027", "01-Mar-26", "27/01/03", "1/2/3"),
    *("2026-03-01 10:00 CST", "2026-03-01 10:00 IST", "2026-03-01 10:00 Mars/Olympus"),
    *(0, -5, 20_454, "46418.5", 2027, 202_701, 20_270_131, 202_701_310_930, "20270131093000"),
]
NO_TIMES = [None, "", "soon", "NaN", "inf", 1e308, 10**400, "2026-02-30", "2026/13/01", "10:00"]
NO_TIMES += ["2026-03-01+02:00", "2026-03-01-13-15"]
NO_TIMES += ["March 2026", "1 March", "2026-03-01 25:00", "2026-03-01 13:00 AM", "9" * 1_000]


@pytest.mark.parametrize("value", MORNINGS)
def test_what_can_mean_one_moment_only_is_read(value):
    assert one(value) == MORNING


@pytest.mark.parametrize("value", AMBIGUOUS + NO_TIMES, ids=lambda value: str(value)[:30])
def test_anything_else_is_refused(value):
    assert one(value) == NO_TIME
    assert "events.time_format" in refusal(None)


def test_noon_midnight_and_summer_time():
    assert one("2026/03/01 12:00 AM") == one("2026-02-28 24:00") == MIDNIGHT
    assert one("Mar 1 2026 12 PM") == ms(2026, 3, 1, 12)
    assert one("Sept 1, 2026 12:00 America/New_York") == ms(2026, 9, 1, 16)


@pytest.mark.parametrize(
    ("time_format", "value", "expected"),
    [
        ("s", 5, 5_000),
        ("s", "-1.5", -1_500),
        ("s", MORNING, NO_TIME),
        ("ms", 5, 5),
        ("us", 5_999, 5),
        ("ns", "5999999", 5),
        ("days", 20_454, ms(2026, 1, 1)),
        ("excel", 36_526.395833333, ms(2000, 1, 1, 9, 30)),
        ("%Y%m%d", 19_970_101, ms(1997, 1, 1)),
        ("%Y%m%d", 19_970_101.0, ms(1997, 1, 1)),
        ("%Y%m%d", 1_997_111, NO_TIME),
        ("%Y%m%d", MORNING, NO_TIME),
        ("%d%m%Y", 1_032_026, MIDNIGHT),
        ("%Y%m", "202603", MIDNIGHT),
        ("%d/%m/%Y", "1/3/2026", MIDNIGHT),
        ("%d/%m/%Y", "01/03/2026 10:05 AM CET", MORNING),
        ("%d/%m/%Y", "01/13/2026", NO_TIME),
        ("%m/%d/%y %I:%M %p", "3/1/26 9:05 AM", MORNING),
        ("%-d.%-m.%Y %T.%f", "1.3.2026 09:05:00.123456789", MORNING + 123),
        ("%d/%m/%Y %H:%M %Z", "01/03/2026 10:05 Europe/Paris", MORNING),
        ("%d/%m/%Y %H:%M %Z", "01/03/2026 10:05 CST", NO_TIME),
        ("%F %R CST%z", "2026-03-01 03:05 CST-0600", MORNING),
        ("%Y-%d-%m", "2026-01-03", MIDNIGHT),
    ],
)
def test_a_format_says_what_a_value_means(time_format, value, expected):
    assert one(value, EventsConfig(time_format=time_format).time_format) == expected


@pytest.mark.parametrize("time_format", ["s", "days", "%Y%m%d", "%d/%m/%Y %H:%M"])
def test_iso_8601_is_read_under_any_format(time_format):
    times = to_milliseconds(["2026-03-01T09:05:00Z", "2026-03-01", None], time_format)
    assert times.tolist() == [MORNING, MIDNIGHT, NO_TIME]


@pytest.mark.parametrize(
    "time_format", ["", "sec", "yyyy-MM-dd", "%d/%m", "%Y-%M-%d", "%F %I:%M", "%Y %Q", "%Y%m%m"]
)
def test_a_format_that_would_misread_is_refused(time_format):
    with pytest.raises(ValidationError, match="strftime pattern such as"):
        EventsConfig(time_format=time_format)


@given(st.integers(ms(1980, 1, 1), ms(2200, 1, 1)), st.sampled_from([0, 1, 500_000, 999_999]))
def test_no_unit_or_spelling_loses_the_millisecond(time, nanoseconds):
    fine = time * 10**6 + nanoseconds
    moment = datetime(1970, 1, 1) + timedelta(microseconds=fine // 1000)
    values = [time, time / 1000, fine // 1000, fine, str(fine), moment.isoformat()]
    values.append(moment.strftime("%a, %d %B %Y %I:%M:%S.%f %p"))
    assert {one(value) for value in values} == {time}


@given(
    st.lists(st.sampled_from(MORNINGS + AMBIGUOUS + NO_TIMES) | st.text() | st.floats()),
    st.sampled_from([None, "s", "ns", "excel", "%d/%m/%Y", "%Y%m%d%H%M"]),
)
def test_a_time_does_not_depend_on_its_batch(values, time_format):
    alone = [one(value, time_format) for value in values]
    assert to_milliseconds(values, time_format).tolist() == alone
