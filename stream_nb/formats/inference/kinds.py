"""What one column of a sample is: a feature of some kind, an id, a time, or of no use."""

import re
from collections import Counter
from functools import partial
from typing import Literal, NamedTuple

from stream_nb.columns.amounts import parse_amount
from stream_nb.columns.lists import has_lists, items_of
from stream_nb.columns.rows import Kind
from stream_nb.columns.values import FLAGS, fold, is_placeholder, meaning, to_number
from stream_nb.formats.inference.column_names import names_an_id, own_words
from stream_nb.formats.inference.personal import find_personal
from stream_nb.formats.inference.sample import LIST, Sample
from stream_nb.formats.inference.time_columns import ambiguity, formats_of
from stream_nb.model.kind_inference import (
    ENOUGH_ROWS,
    MAX_STRAYS,
    are_codes,
    are_whole,
    infer_kind,
    is_unique,
    is_varied,
    share,
    without_missing,
)

BAD_NAME = "its name is empty or too long, or holds a quote, a backslash or a control character"

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_WITH_A_UNIT = re.compile(r"[-(<>~]?[$€£¥]?\s?-?\d[\d.,'\s]*([$€£¥%kKM]| [a-zA-Z]{1,3})?\)?")
_DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?\b|\d\d?([-/.])\d\d?\2\d{4}\b")
_AMOUNTS = re.compile("amount|balance|revenue|income|salary|price|value|sales|bytes|total|count")


class ColumnRole(NamedTuple):
    role: Kind | Literal["id", "time", "unused"]
    note: str  # on a feature's values, or why the column is no feature


def is_field_name(name: str) -> bool:
    return bool(re.fullmatch(r'[^"\\\x00-\x1f]{1,256}', name))


def is_number(cell: str, in_table: bool = True) -> bool:
    """A table's column can show its decimal mark. In JSON each value must be clear by itself."""
    if not (_PLAIN_NUMBER.fullmatch(cell) or parse_amount(cell)):
        return False
    try:
        return in_table or to_number(cell) is not None
    except ValueError:
        return False


def judge(name: str, sample: Sample) -> ColumnRole:
    if not is_field_name(name):
        return ColumnRole("unused", BAD_NAME)
    spelled = Counter(sample.columns[name].values())
    if LIST in spelled:
        return ColumnRole("unused", "holds lists of objects or of lists, or very long ones")
    if has_lists(list(spelled)):
        return _of_lists(name, spelled)
    values = without_missing(spelled)
    if not values:
        return ColumnRole("unused", "has no values")
    if _is_constant(values, spelled):
        return ColumnRole("unused", f"is always {_examples(values)}")
    if found := formats_of(name, values):
        if found.is_ambiguous:
            return ColumnRole("unused", f"holds dates, but {ambiguity(found)}; see --time-format")
        return ColumnRole("time", "is a time; an age or a weekday made from it may help")
    if name.startswith("__"):
        return ColumnRole(
            "unused", "describes the record, as Debezium's fields do, not the customer"
        )
    if personal := find_personal(name, values):
        return ColumnRole("unused", f"holds {personal}, which a model should not store")
    kind = infer_kind(name, spelled, partial(is_number, in_table=sample.is_table))
    if kind == "binary":
        return (
            ColumnRole(kind, "") if _are_flags(spelled) else _of_names(name, "categorical", spelled)
        )
    strays = Counter({v: n for v, n in values.items() if not is_number(v, sample.is_table)})
    if strays.total() <= MAX_STRAYS * values.total():
        return _of_numbers(name, kind, values, strays, sample)
    return _of_words(name, kind, values, strays, spelled)


def _are_flags(spelled: Counter[str]) -> bool:
    """`unknown` beside yes and no says something, and N beside F is no synonym."""
    words = {fold(value) for value in spelled if not is_placeholder(value)}
    letters = {word for word in words if len(word) == 1 and word.isalpha()}
    return words <= FLAGS.keys() and (letters <= {"y", "n"} or letters <= {"t", "f"})


def _is_constant(values: Counter[str], spelled: Counter[str]) -> bool:
    """Words such as NA are missing among flags and numbers, but a category elsewhere."""
    first = next(iter(values))
    telling = values if _are_flags(spelled) or is_number(first) else spelled
    return len(set(map(meaning, telling))) == 1


def _of_lists(name: str, lists: Counter[str]) -> ColumnRole:
    items = Counter(item for each in lists.elements() for item in items_of(each) if item)
    if len(items) < 2 and len(lists) < 2:
        return ColumnRole("unused", "is always the same list")
    if personal := find_personal(name, items):
        return ColumnRole("unused", f"holds {personal}, which a model should not store")
    if infer_kind(name, items, is_number) == "text":
        return ColumnRole("text", "lists of texts")
    if is_unique(items):
        return ColumnRole("unused", "holds lists whose items hardly ever recur")
    return ColumnRole("categorical", f"lists of {len(items):,} items, each of which is evidence")


def _of_numbers(
    name: str, kind: Kind, values: Counter[str], strays: Counter[str], sample: Sample
) -> ColumnRole:
    numbers = [value for value in values if value not in strays]
    if len(values) > 1 and are_whole(numbers) and not strays:
        if names_an_id(name) and is_varied(values):
            return ColumnRole("id", "is an id")
        if values.total() == len(values) >= ENOUGH_ROWS and (why := _as_id(name, numbers, sample)):
            return ColumnRole("id", why)
    if are_codes(name, numbers):
        return _of_names(name, kind, values)
    dressed = (parse_amount(number) for number in numbers if not _PLAIN_NUMBER.fullmatch(number))
    if len(units := {amount.unit for amount in dressed if amount and amount.unit}) > 1:
        return ColumnRole("unused", f"mixes {' and '.join(sorted(units))}; convert it to one unit")
    if kind == "categorical" and not units:
        return ColumnRole(kind, f"only {len(values)} values: {_examples(values)}")
    note = f"rows with {_examples(strays)} here will be rejected" if strays else ""
    return ColumnRole("numeric", note)


def _as_id(name: str, numbers: list[str], sample: Sample) -> str | None:
    """Of whole numbers that all differ. Amounts vary in length, and issued numbers do not."""
    whole = [int(fold(number)) for number in numbers]
    if max(whole) - min(whole) < 1.1 * sample.total:
        return "counts the rows, so it tells only where a row stands in the file"
    least = 6 if name == next(iter(sample.columns)) else 8
    is_issued = len(str(min(whole))) == len(str(max(whole))) >= least
    if is_issued and not _AMOUNTS.search("".join(own_words(name))):
        return "is a different long number in every row, as an id is"
    return None


def _of_words(
    name: str, kind: Kind, values: Counter[str], strays: Counter[str], spelled: Counter[str]
) -> ColumnRole:
    if is_varied(values) and not names_an_id(name) and share(values, _is_almost_a_number) > 0.5:
        return ColumnRole(
            "unused", f"holds numbers, but also {_examples(strays, 2)}; clean it first"
        )
    if share(values, _DATE.match) >= 0.9:
        return ColumnRole("unused", f"holds dates, as in {_examples(values, 1)}, in no one format")
    return ColumnRole(kind, "") if kind == "text" else _of_names(name, kind, spelled)


def _of_names(name: str, kind: Kind, values: Counter[str]) -> ColumnRole:
    if names_an_id(name) and is_varied(values):
        return ColumnRole("id", "is an id")
    if is_unique(values):
        return ColumnRole("id", "differs in nearly every row, as an id does")
    note = f"{len(set(map(fold, values))):,} values"
    is_personal = len(values) > 50 or values.total() < 5 * len(values)  # a config gets shared
    return ColumnRole(kind, note if is_personal else f"{note}: {_examples(values)}")


def _is_almost_a_number(value: str) -> bool:
    return is_number(value) or bool(_WITH_A_UNIT.fullmatch(value))


def _examples(values: Counter[str], most: int = 3) -> str:
    shown = (value for value, _ in values.most_common(most))
    text = ", ".join(value if len(value) <= 30 else value[:27] + "..." for value in shown)
    return text + (", ..." if most == 3 < len(values) else "")
