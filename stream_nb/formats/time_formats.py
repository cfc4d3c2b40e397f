"""The `events.time_format` that a column of times needs. One value often cannot tell."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import Ints
from stream_nb.columns.times import UNITS, to_milliseconds

NEARLY_ALL = 0.9
_MAX_CELLS, _FIRST_CELLS = 2_000, 30
_MAX_RIVALS = 0.01  # the share of cells that only another format may read
_YEAR_1990, _YEAR_2050 = 631_152_000_000, 2_524_608_000_000

_ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d/%b/%y", "%y/%b/%d")
_OF_TEXT = [order.replace("/", mark) for order in _ORDERS for mark in "/-. "]
_OF_TEXT += ["%d%b%y", "%b %d, %y", "%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y"]
_OF_DIGITS = ["%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d%H%M%S%f"]
_OF_NAMED_NUMBERS = ["%d%m%Y", "%m%d%Y", "%Y%m", "days", "excel"]


class TimeFormats(NamedTuple):
    fitting: list[str | None]  # None if no format is needed. With several, the column is ambiguous

    @property
    def is_ambiguous(self) -> bool:
        return len(self.fitting) > 1

    @property
    def only(self) -> str | None:
        return self.fitting[0] if len(self.fitting) == 1 else None


def find_time_formats(cells: Iterable[str], numbers_too: bool = False) -> TimeFormats | None:
    """None if the cells are no times.

    Any number could be a time, so but for dates such as 20270131 they count only with
    `numbers_too`, and only from 1990 to 2050.
    """
    distinct = list(dict.fromkeys(filter(None, cells)))
    distinct = distinct[:: 1 + len(distinct) // _MAX_CELLS]
    is_number = np.array([cell.replace(".", "", 1).isdigit() for cell in distinct], np.bool_)
    if distinct and not is_number.any() and NO_TIME not in to_milliseconds(distinct):
        return TimeFormats([None])
    candidates: list[str | None] = [None, *_OF_TEXT]
    if is_number.any():  # 2027013109 is an epoch time as well, but hardly a column of such
        candidates = [*_OF_DIGITS, None, *(_OF_NAMED_NUMBERS if numbers_too else ())]

    def read(time_format: str | None, step: int = 1) -> Ints:
        times = to_milliseconds(distinct[::step], time_format)
        is_likely = (times >= _YEAR_1990) & (times < _YEAR_2050)
        is_likely &= numbers_too or time_format is not None
        return np.where(is_likely | ~is_number[::step], times, NO_TIME)

    step = 1 + len(distinct) // _FIRST_CELLS
    readings = {each: read(each) for each in candidates if (read(each, step) != NO_TIME).any()}
    counts = {each: np.count_nonzero(times != NO_TIME) for each, times in readings.items()}
    if not counts:
        return None
    best = max(counts, key=lambda each: (counts[each], each in _OF_DIGITS and is_number.all()))
    if is_number.any() and counts.get(None, 0) > NEARLY_ALL * counts[best] and not is_number.all():
        best = None
    rivals = [each for each in readings if each != best and _is_rival(readings, each, best)]
    read_by_any = np.any([readings[each] != NO_TIME for each in (best, *rivals)], 0)
    if read_by_any.mean() < NEARLY_ALL:
        return None
    return TimeFormats(_by_place_of_year([best, *rivals], readings))


def _is_rival(readings: dict[str | None, Ints], other: str | None, best: str | None) -> bool:
    """Whether it reads the same cells as other times, or reads many that the best cannot."""
    if not (best and other) or {best, other} & {*UNITS, *_OF_DIGITS}:
        return False
    theirs, ours = readings[other], readings[best]
    is_read = theirs != NO_TIME
    if is_read[ours != NO_TIME].all():
        return bool((theirs != ours).any())
    return bool((is_read & (ours == NO_TIME)).mean() > _MAX_RIVALS)


def _by_place_of_year(
    fitting: list[str | None], readings: dict[str | None, Ints]
) -> list[str | None]:
    """26/01/31 may begin or end with its year. Days taken for years spread over decades."""
    first = [each for each in fitting if each and each.startswith("%y")]
    last = [each for each in fitting if each not in first]
    if not (first and last):
        return fitting
    spans = [np.ptp(times[times != NO_TIME]) for times in (readings[first[0]], readings[last[0]])]
    if 3 * min(spans) > max(spans):
        return fitting
    return list(first) if spans[0] < spans[1] else last
