"""Event times, as numbers or as text; and whether they are in order.

A value's time depends on that value and `time_format` alone, never on the rest of its batch.
"""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.dates import read_iso, read_moment
from stream_nb.columns.rows import Floats, Ints

_DAY = 86_400_000
UNITS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6, "days": _DAY, "excel": _DAY}  # in ms
_EXCEL_1970 = 25_569  # spreadsheets count days from 30 December 1899

# A number without a unit is read in the one that puts it between these. Any other may be a count
# of days, a year, or a date such as 20270131 or 202701310930.
_YEAR_1980, _YEAR_2286 = 315_532_800_000, 10**13
_YEAR_1, _YEAR_10000 = -62_135_596_800_000, 253_402_300_800_000
_EPOCH, _EPOCH_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_MAX_LENGTH = 100
_LATE_RECORDS, _LATE_SHARE = 16, 0.1


def refusal(time_format: str | None) -> str:
    """Why a value gave NO_TIME. It follows the field's name."""
    if time_format:
        return f"is absent, or does not fit events.time_format, which is {time_format}"
    return (
        "is absent, no time, or ambiguous. A small number, a date such as 03/04/2027 or a zone "
        "such as CST needs events.time_format: a unit such as s or days, or a pattern such as "
        "%d/%m/%Y"
    )


def to_milliseconds(values: Sequence[str | float | None], time_format: str | None = None) -> Ints:
    """NO_TIME stands for what is absent or no time. A time without a zone is in UTC."""
    if time_format and time_format not in UNITS:
        found = {value: _from_text(value, time_format) for value in set(values)}
        return np.fromiter(map(found.__getitem__, values), np.int64, len(values))
    try:
        return _from_numbers(np.array(values, np.float64), values, time_format)
    except TypeError, ValueError, OverflowError:
        times = np.fromiter(map(_from_iso, values), np.int64, len(values))
    if len(places := np.flatnonzero(times == NO_TIME)):
        rest = [values[at] for at in places.tolist()]
        numbers = np.array(list(map(_number, rest)))
        times[places] = _from_numbers(numbers, rest, time_format)
        texts = places[np.isnan(numbers)].tolist()
        found = {value: _from_text(value, None) for value in {values[at] for at in texts}}
        times[texts] = [found[values[at]] for at in texts]
    return times


def is_disordered(times: Ints, reached: int, tolerance: int) -> bool:
    """Whether many of these times are further than `tolerance` behind those before them."""
    newest = np.maximum.accumulate(np.append(reached, np.minimum(times[:-1], times[1:])))
    late = np.count_nonzero(times < newest - tolerance)
    return bool(late >= max(_LATE_RECORDS, _LATE_SHARE * len(times)))


def _from_numbers(numbers: Floats, given: Sequence[Any], unit: str | None) -> Ints:
    """What is finer than a millisecond is cut off, after allowing for the error of a float."""
    numbers = numbers.clip(-1e30, 1e30)
    if unit:
        scale: Any = UNITS[unit]
        first, end = _YEAR_1, _YEAR_10000
    else:
        scale = np.array([1e3, 1, 1e-3, 1e-6]).take(np.searchsorted([1e11, 1e14, 1e17], numbers))
        first, end = _YEAR_1980, _YEAR_2286
    if unit == "excel":
        numbers -= _EXCEL_1970
    exact = numbers * scale
    times = np.floor(exact + (0.5 if unit in ("days", "excel") else 0.0005))
    is_time = (times >= first) & (times < end)
    if (is_fine := is_time & (scale < 1)).any():  # these have more digits than a float holds
        places = np.flatnonzero(is_fine & (abs(exact - exact.round()) < 0.01))
        parts = np.rint(1 / np.broadcast_to(scale, len(times))[places]).astype(np.int64)
        for at, part in zip(places.tolist(), parts.tolist(), strict=True):
            if (digits := str(given[at]).strip()).isdecimal():
                times[at] = int(digits) // part
    return np.where(is_time, times, NO_TIME).astype(np.int64)


def _number(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan


def _from_iso(value: Any) -> int:
    try:
        return _since_epoch(read_iso(value))
    except TypeError, ValueError:
        return NO_TIME


def _from_text(value: Any, pattern: str | None) -> int:
    text = str(value).removesuffix(".0") if _number(value) > 0 else str(value)
    try:
        return _since_epoch(read_moment(text, pattern)) if len(text) <= _MAX_LENGTH else NO_TIME
    except ValueError, OverflowError:
        return NO_TIME


def _since_epoch(moment: datetime) -> int:
    return (moment - (_EPOCH_UTC if moment.tzinfo else _EPOCH)) // _MILLISECOND
