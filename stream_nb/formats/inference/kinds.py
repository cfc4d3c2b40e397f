"""What one column of a sample is: a feature of some kind, an id, a time, or of no use."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import Kind
from stream_nb.columns.times import to_milliseconds
from stream_nb.columns.values import FLAGS, MISSING_WORDS, fold
from stream_nb.formats.files.spelling import false_epoch, is_number
from stream_nb.formats.inference.sample import LIST, Sample

ENOUGH_ROWS = 20  # to tell a pattern from chance
MAX_CODES = 10  # a column of numbers with this few values is read as categories
MAX_STRAYS = 0.02  # the share of other text that a column of numbers may hold
BAD_NAME = "its name is empty or too long, or holds a quote, a backslash or a control character"

_ID_WORDS = {"id", "uuid", "guid", "uid", "rowid", "userid", "customerid"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "epoch"}
_CODE_WORDS = {"zip", "zipcode", "postcode", "code"}
_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{2,4}|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})"
    r"([ t]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_DRESSED_NUMBER = re.compile(r"[-(]?[$€£¥]?\s?-?\d[\d.,'\s]*(\s?[$€£¥%]| [a-zA-Z]{1,3})?\)?")


class Verdict(NamedTuple):
    role: Kind | Literal["id", "time", "unused"]
    note: str  # on a feature's values, or why the column is no feature


_TIME = Verdict("time", "is a time; an age or a weekday made from it may help")


def is_field_name(name: str) -> bool:
    return bool(re.fullmatch(r'[^"\\\x00-\x1f]{1,256}', name))


def words_of(name: str) -> list[str]:
    """`customerID` gives customer and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower()) or [""]


def named_like_an_id(name: str) -> bool:
    words = words_of(name)
    return words[-1] in _ID_WORDS or words[0] == "id"


def judge(name: str, sample: Sample) -> Verdict:
    if not is_field_name(name):
        return Verdict("unused", BAD_NAME)
    spelled = Counter(sample.columns[name].values())
    if LIST in spelled:
        return Verdict("unused", "holds lists")
    values = Counter({v: n for v, n in spelled.items() if v.lower() not in MISSING_WORDS})
    if not values:
        return Verdict("unused", "has no values")
    if all(fold(value) in FLAGS for value in values):
        if len({FLAGS[fold(value)] for value in values}) > 1:
            return Verdict("binary", "")
        return Verdict("unused", f"is always {_examples(values)}")
    if len(set(map(fold, spelled))) == 1 or (len(values) == 1 and is_number(min(values))):
        return Verdict("unused", f"is always {_examples(values)}")
    strays = Counter({v: n for v, n in values.items() if not is_number(v, sample.is_table)})
    if strays.total() <= MAX_STRAYS * values.total():
        return _of_numbers(name, values, strays, sample.total)
    return _of_words(name, values, strays, spelled)


def _of_numbers(name: str, values: Counter[str], strays: Counter[str], total: int) -> Verdict:
    numbers = [value for value in values if value not in strays]
    whole = sorted(int(v) for v in map(fold, numbers) if re.fullmatch(r"\d{1,40}", v))
    rows, last_word = values.total(), words_of(name)[-1]
    if last_word in _TIME_WORDS - {"time"} and false_epoch(numbers):
        return Verdict("unused", f"holds dates, as in {_examples(values, 1)}, but not in ISO 8601")
    if len(whole) == len(numbers):
        if named_like_an_id(name):
            return _of_names(name, values)
        if rows == len(values) >= ENOUGH_ROWS and whole[-1] - whole[0] < 1.1 * total:
            return Verdict("id", "counts the rows, so it tells only where a row stands in the file")
        if last_word in _CODE_WORDS or any(re.fullmatch(r"0\d{3,}", v) for v in numbers):
            return _of_names(name, values)
    if last_word in _TIME_WORDS and all(re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", v) for v in values):
        return _TIME
    if len(values) <= MAX_CODES and rows >= ENOUGH_ROWS * len(values):
        return Verdict("categorical", f"only {len(values)} values: {_examples(values)}")
    if strays:
        return Verdict("numeric", f"rows with {_examples(strays)} here will be rejected")
    return Verdict("numeric", "")


def _of_words(
    name: str, values: Counter[str], strays: Counter[str], spelled: Counter[str]
) -> Verdict:
    if _share(values, _DATE.fullmatch) >= 0.9:
        if NO_TIME in to_milliseconds(list(spelled)):
            return Verdict("unused", f"holds dates, as in {_examples(values, 1)}; not all ISO 8601")
        return _TIME
    varied = len(values) > 50 or len(values) > values.total() / 2
    if varied and not named_like_an_id(name) and _share(values, _is_almost_a_number) > 0.5:
        return Verdict("unused", f"holds numbers, but also {_examples(strays, 2)}; clean it first")
    if varied and _share(values, lambda value: len(value.split()) > 2 or len(value) > 64) > 0.3:
        return Verdict("text", "")
    if _is_unique(values) and _share(values, lambda v: " " in v or not v.isascii()) > 0.5:
        return Verdict("text", "")
    return _of_names(name, spelled)


def _of_names(name: str, values: Counter[str]) -> Verdict:
    if named_like_an_id(name) and (len(values) > 50 or len(values) > values.total() / 2):
        return Verdict("id", "is an id")
    if _is_unique(values):
        return Verdict("id", "differs in nearly every row, as an id does")
    note = f"{len(set(map(fold, values))):,} values"
    is_personal = len(values) > 50 or values.total() < 5 * len(values)  # a config gets shared
    return Verdict("categorical", note if is_personal else f"{note}: {_examples(values)}")


def _is_unique(values: Counter[str]) -> bool:
    return values.total() >= ENOUGH_ROWS and len(values) > 0.95 * values.total()


def _is_almost_a_number(value: str) -> bool:
    return is_number(value) or bool(_DRESSED_NUMBER.fullmatch(value))


def _share(values: Counter[str], test: Callable[[str], object]) -> float:
    return sum(count for value, count in values.items() if test(value)) / values.total()


def _examples(values: Counter[str], most: int = 3) -> str:
    shown = (value for value, _ in values.most_common(most))
    text = ", ".join(value if len(value) <= 30 else value[:27] + "..." for value in shown)
    return text + (", ..." if most == 3 < len(values) else "")
