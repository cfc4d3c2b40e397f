"""Dates and times in text. Nothing is guessed: what could mean two moments raises a ValueError."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

# Hours east of UTC. CST, CDT, IST, BST and AST are absent, since each names several zones.
_ZONES = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "WET"), 0),
    **{"WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2},
    **{"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])(\d\d?)(?::?([0-5]\d))?(?: ?[\[(A-Z]\D*)?", re.I)
_DATE_AND_CLOCK = re.compile(
    r"(?P<date>.+?)(?:,? (?:at )?|[T:_])(?P<hour>\d\d?)"
    r"(?:[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d+))?)?"
    r"|(?= ?[AP]M))(?: ?(?P<half>[AP])\.?M\b\.?)? ?(?P<zone>[-+A-Z\[].*?)??(?P<year> \d{4})?",
    re.IGNORECASE,
)
_ISO_MARKS = {"T:", " :"}  # before and after the hour; most times are settled by these
_NOT_ISO = re.compile(r"\d{8}(?![T ])|\d{4}-\d\d-\d\d([^T ]|.\d\d[.,])", re.IGNORECASE)
_ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b")
_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %B %Y", "%B %d %Y", "%Y %B %d")
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%e": "%d"}
_EXAMPLE = datetime(2027, 11, 23, 19, 47, 38, tzinfo=UTC)


def read_iso(text: str) -> datetime:
    """Python alone would take 20270131 for a date, and misread the hour in `2027-01-31 09.30`."""
    if text[10:14:3] not in _ISO_MARKS and _NOT_ISO.match(text):
        raise ValueError("not ISO 8601")
    return datetime.fromisoformat(text)


def read_moment(text: str, pattern: str | None = None) -> datetime:
    """By the pattern, or else if the text can mean one moment only.

    A pattern for the date alone also reads that date followed by a time of day and a zone.
    """
    text = " ".join(text.split())
    if pattern and _has_clock(pattern):
        with suppress(ValueError):
            return _by_pattern(text, pattern)
    if not (parts := _DATE_AND_CLOCK.fullmatch(text)):
        return _day(text, pattern) or read_iso(text.upper())
    if not (day := _day(parts["date"] + (parts["year"] or ""), pattern)):
        return read_iso(text.upper())
    return (day + _time_of_day(parts)).replace(tzinfo=_zone(parts["zone"] or "UTC"))


def check_pattern(pattern: str) -> None:
    """A pattern must give the year, and skip no unit above the smallest one that it gives."""
    lacking = "lacks the year, the month (%m), the day, or the hour (%H, or %I and %p)"
    if re.search("%[de]", full := _expanded(pattern)) and not re.search("%[YyG]", full):
        raise ValueError(lacking)
    try:
        found = _by_pattern(_EXAMPLE.strftime(_expanded(pattern)), pattern).timetuple()[:6]
    except ValueError, re.error:
        raise ValueError("has a directive that is unknown or repeated") from None
    wanted, defaults = _EXAMPLE.timetuple()[:6], (0, 1, 1, 0, 0, 0)
    if not any(found == wanted[:n] + defaults[n:] for n in range(1, 7)):
        raise ValueError(lacking)


@cache
def _has_clock(pattern: str) -> bool:
    return bool(re.search("%[HIXcZz]", _expanded(pattern)))


@cache
def _expanded(pattern: str) -> str:
    """Without the shorthands that strftime has and strptime lacks."""
    return re.sub("%-?(.)", lambda found: _SHORTHANDS.get(f"%{found[1]}", f"%{found[1]}"), pattern)


def _by_pattern(text: str, pattern: str) -> datetime:
    pattern = _expanded(pattern)
    if "%f" in pattern:
        text = re.sub(r"(?<=[.,]\d{6})\d+", "", text)
    if text.isdigit():  # strptime would take 2027111 for a day in January or November
        digits = len(_EXAMPLE.strftime(pattern))
        if len(text) == digits - 1 and not pattern.startswith("%Y"):
            text = f"0{text}"  # as a number, it has lost its first zero
        if len(text) != digits:
            raise ValueError("too few digits")
    if "%Z" in pattern and "%z" not in pattern:  # strptime would read the name, and ignore it
        for name in re.findall(r"[A-Za-z][\w/+-]*", text):
            with suppress(ValueError):
                moment = datetime.strptime(text.replace(name, "UTC"), pattern)
                return moment.replace(tzinfo=_zone(name))
        raise ValueError("no zone")
    return datetime.strptime(text, pattern)


@lru_cache(8_192)  # strptime is slow, and a stream has few dates
def _day(text: str, pattern: str | None) -> datetime | None:
    if pattern:
        with suppress(ValueError):
            return _by_pattern(text, pattern)
    words = re.findall(r"\d+|[^\W\d年月日]+", _ORNAMENTS.sub("", text.lower()))
    if len(words) == 3 and any(len(word) == 4 and word.isdigit() for word in words):
        for each in _DATES:
            with suppress(ValueError):
                return datetime.strptime(" ".join(words), each)
    return None


def _time_of_day(parts: re.Match[str]) -> timedelta:
    hour, minute, second = int(parts["hour"]), int(parts["minute"] or 0), int(parts["second"] or 0)
    half = (parts["half"] or "").upper()
    if (hour, minute, second) > (24, 0, 0) or (half and hour > 12):
        raise ValueError("no such hour")
    if half:
        hour = hour % 12 + 12 * (half == "P")
    microseconds = int((parts["fraction"] or "")[:6].ljust(6, "0"))
    return timedelta(0, 3_600 * hour + 60 * minute + second, microseconds)


@lru_cache(1_024)
def _zone(name: str) -> tzinfo:
    """An offset settles it, whatever name follows."""
    if offset := _OFFSET.fullmatch(name):
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    if (hours := _ZONES.get(name.upper().partition("[")[0])) is not None:
        return timezone(timedelta(hours=hours))
    from zoneinfo import ZoneInfo

    if (name := name.strip("[]")) not in _regions():
        raise ValueError("no such zone")
    return ZoneInfo(name)


@cache
def _regions() -> frozenset[str]:
    """Such as Europe/Paris. No other text of an event may be looked up as a file."""
    from zoneinfo import available_timezones

    return frozenset(name for name in available_timezones() if "/" in name)
