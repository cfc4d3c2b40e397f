"""Event times: ISO 8601, or epoch seconds or milliseconds; and whether they are in order."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import Ints

_FIRST_MILLISECONDS = 1e11  # as seconds this is the year 5138; as milliseconds, 1973
_YEAR_10000 = 253_402_300_800_000
_LATE_RECORDS, _LATE_SHARE = 16, 0.1


def refusal(time_format: str | None) -> str:
    """Why a value gave NO_TIME. It follows the field's name."""
    return "is absent, or neither ISO 8601 nor epoch seconds or milliseconds"


def to_milliseconds(values: Sequence[str | float | None], time_format: str | None = None) -> Ints:
    """NO_TIME stands for what is absent or no time. A time without a zone is in UTC."""
    try:
        numbers = np.array(values, np.float64)
    except ValueError:
        try:
            return _from_iso(values)
        except (TypeError, ValueError):
            return np.array([_one(value) for value in values], np.int64)
    size = np.abs(numbers)
    numbers[size < _FIRST_MILLISECONDS] *= 1000
    return np.where(size < _YEAR_10000, numbers.round(), NO_TIME).astype(np.int64)


def is_disordered(times: Ints, reached: int, tolerance: int) -> bool:
    """Whether many of these times are further than `tolerance` behind those before them."""
    newest = np.maximum.accumulate(np.append(reached, np.minimum(times[:-1], times[1:])))
    late = np.count_nonzero(times < newest - tolerance)
    return bool(late >= max(_LATE_RECORDS, _LATE_SHARE * len(times)))


def _from_iso(texts: Sequence[str | float | None]) -> Ints:
    moments = map(_parse, texts)  # type: ignore[arg-type]
    seconds = [(m if m.tzinfo else m.replace(tzinfo=UTC)).timestamp() for m in moments]
    return np.array(np.rint(np.array(seconds) * 1000), np.int64)


def _parse(text: str) -> datetime:
    if text[:8].isdigit() and text[8:9] != "T":
        raise ValueError("digits alone are an epoch time, even where they could be a date")
    return datetime.fromisoformat(text)


def _one(value: str | float | None) -> int:
    try:
        return int(_from_iso([str(value).strip().upper()])[0])
    except ValueError:
        pass
    try:
        number = math.nan if value is None else float(value)
    except ValueError:
        return NO_TIME
    return int(to_milliseconds([number])[0])
