"""What one column of a sample is: a feature of some kind, an id, a time, or of no use."""

import re
from collections import Counter
from functools import partial
from typing import Literal, NamedTuple

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import Kind
from stream_nb.columns.times import to_milliseconds
from stream_nb.columns.values import FLAGS, fold, meaning
from stream_nb.formats.files.spelling import false_epoch, is_number
from stream_nb.formats.inference.sample import LIST, Sample
from stream_nb.model.kind_inference import (
    ENOUGH_ROWS,
    MAX_STRAYS,
    are_codes,
    are_whole,
    infer_kind,
    is_unique,
    is_varied,
    named_like_an_id,
    share,
    without_missing,
    words_of,
)

BAD_NAME = "its name is empty or too long, or holds a quote, a backslash or a control character"

TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "epoch"}
EVENT_TIME_WORDS = {"event", "observed", "occurred", "scored", "time", "timestamp", "ts"}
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


def judge(name: str, sample: Sample) -> Verdict:
    if not is_field_name(name):
        return Verdict("unused", BAD_NAME)
    spelled = Counter(sample.columns[name].values())
    if LIST in spelled:
        return Verdict("unused", "holds lists")
    values = without_missing(spelled)
    if not values:
        return Verdict("unused", "has no values")
    if _is_constant(values, spelled):
        return Verdict("unused", f"is always {_examples(values)}")
    kind = infer_kind(name, spelled, partial(is_number, in_table=sample.is_table))
    if kind == "binary":
        return Verdict(kind, "")
    strays = Counter({v: n for v, n in values.items() if not is_number(v, sample.is_table)})
    if strays.total() <= MAX_STRAYS * values.total():
        return _of_numbers(name, kind, values, strays, sample.total)
    return _of_words(name, kind, values, strays, spelled)


def _is_constant(values: Counter[str], spelled: Counter[str]) -> bool:
    """Words such as NA are missing among flags and numbers, but a category elsewhere."""
    first = next(iter(values))
    telling = values if fold(first) in FLAGS or is_number(first) else spelled
    return len(set(map(meaning, telling))) == 1


def _of_numbers(
    name: str, kind: Kind, values: Counter[str], strays: Counter[str], total: int
) -> Verdict:
    numbers = [value for value in values if value not in strays]
    rows, last_word = values.total(), words_of(name)[-1]
    if last_word in TIME_WORDS - {"time"} and false_epoch(numbers):
        return Verdict("unused", f"holds dates, as in {_examples(values, 1)}, but not in ISO 8601")
    if rows == len(values) >= ENOUGH_ROWS and are_whole(numbers) and not named_like_an_id(name):
        whole = [int(fold(number)) for number in numbers]
        if max(whole) - min(whole) < 1.1 * total:
            return Verdict("id", "counts the rows, so it tells only where a row stands in the file")
    if are_codes(name, numbers):
        return _of_names(name, kind, values)
    if last_word in TIME_WORDS and all(re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", v) for v in values):
        return _TIME
    if kind == "categorical":
        return Verdict(kind, f"only {len(values)} values: {_examples(values)}")
    return Verdict(kind, f"rows with {_examples(strays)} here will be rejected" if strays else "")


def _of_words(
    name: str, kind: Kind, values: Counter[str], strays: Counter[str], spelled: Counter[str]
) -> Verdict:
    if share(values, _DATE.fullmatch) >= 0.9:
        if NO_TIME in to_milliseconds(list(spelled)):
            return Verdict("unused", f"holds dates, as in {_examples(values, 1)}; not all ISO 8601")
        return _TIME
    if (
        is_varied(values)
        and not named_like_an_id(name)
        and share(values, _is_almost_a_number) > 0.5
    ):
        return Verdict("unused", f"holds numbers, but also {_examples(strays, 2)}; clean it first")
    return Verdict(kind, "") if kind == "text" else _of_names(name, kind, spelled)


def _of_names(name: str, kind: Kind, values: Counter[str]) -> Verdict:
    if named_like_an_id(name) and is_varied(values):
        return Verdict("id", "is an id")
    if is_unique(values):
        return Verdict("id", "differs in nearly every row, as an id does")
    note = f"{len(set(map(fold, values))):,} values"
    is_personal = len(values) > 50 or values.total() < 5 * len(values)  # a config gets shared
    return Verdict(kind, note if is_personal else f"{note}: {_examples(values)}")


def _is_almost_a_number(value: str) -> bool:
    return is_number(value) or bool(_DRESSED_NUMBER.fullmatch(value))


def _examples(values: Counter[str], most: int = 3) -> str:
    shown = (value for value, _ in values.most_common(most))
    text = ", ".join(value if len(value) <= 30 else value[:27] + "..." for value in shown)
    return text + (", ..." if most == 3 < len(values) else "")
