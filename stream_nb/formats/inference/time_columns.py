"""Whether a column holds times, and the settings that read it."""

import re
from collections.abc import Collection

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.times import to_milliseconds
from stream_nb.errors import ConfigError
from stream_nb.formats.inference.column_names import names_a_moment, own_words
from stream_nb.formats.inference.plan import Setting
from stream_nb.formats.time_formats import NEARLY_ALL, TimeFormats, find_time_formats

_VERSION = re.compile(r"\d\.\d\d?\.\d\d?")
_NOTES = {"days": "days since 1970", "excel": "a spreadsheet's days, since 1900"}


def formats_of(name: str, cells: Collection[str]) -> TimeFormats | None:
    """None if it holds no times. Small numbers under a name such as `call_time` are durations."""
    if not names_a_moment(name) and any(map(_VERSION.fullmatch, cells)):  # 4.10.21 is no date
        return None
    found = find_time_formats(cells, names_a_moment(name) or "time" in name.lower())
    is_duration = "time" in own_words(name) or not names_a_moment(name)
    return None if found and is_duration and found.only in (*_NOTES, "%Y%m") else found


def ambiguity(found: TimeFormats) -> str:
    formats = " or ".join(f"'{each}'" for each in found.fitting)
    return f"day and month are ambiguous: the time_format may be {formats}"


def require_format(name: str, cells: list[str], given: str | None) -> str | None:
    """For the column that is `events.time`. `given` is the user's choice."""
    if given:
        unread = to_milliseconds(cells, given) == NO_TIME
        if unread.mean() > 1 - NEARLY_ALL:
            example = cells[int(unread.argmax())][:40]
            raise ConfigError(f"--time-format {given} does not fit {name}, such as {example!r}")
        return given
    found = find_time_formats(cells, numbers_too=True)
    if found and not found.is_ambiguous:
        return found.only
    why = ambiguity(found) if found else "the format is unknown"
    raise ConfigError(
        f"{name} holds times such as {cells[0][:40]!r}, but {why}. "
        "Give events.time_format with --time-format: a pattern, or a unit such as s or days"
    )


def time_settings(name: str, time_format: str | None, note: str) -> dict[str, Setting]:
    settings = {"time": Setting(name, note)}
    if time_format:
        settings["time_format"] = Setting(time_format, _NOTES.get(time_format, ""))
    return settings
