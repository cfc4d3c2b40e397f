"""Spans of time, as in `30d`, and moments."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(ms|[smhdw])|0", str(value).strip())
    if not match:
        raise ValueError("write a number and a unit (ms, s, m, h, d or w), as in 30d")
    return timedelta(seconds=min(float(match[1] or 0) * _UNITS[match[2] or "s"], 1e12))


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration, json_schema_input_type=str),
    Field(le=timedelta(days=3_650)),
]


Span = Annotated[Duration, Field(ge=timedelta(milliseconds=1))]


def parse_moment(value: Any, other_words: str = "") -> datetime:
    """A time without a zone is in UTC."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"write {other_words}a time such as 2027-01-31T00:00:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _moment(value: Any) -> datetime:
    return parse_moment(value)


Moment = Annotated[datetime, BeforeValidator(_moment)]


def milliseconds(span: timedelta | None) -> int:
    """0 for None."""
    return span // timedelta(milliseconds=1) if span else 0
