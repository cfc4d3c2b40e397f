"""The kind that suits a column, for `init`'s files and `learn_many`'s data frames alike."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from stream_nb.columns.amounts import parse_amount
from stream_nb.columns.rows import Kind
from stream_nb.columns.values import FLAGS, MISSING_WORDS, fold, is_placeholder
from stream_nb.model.tokenizers import is_unspaced

ENOUGH_ROWS = 20  # to tell a pattern from chance
MAX_CODES = 10  # a column of numbers with this few values is read as categories
MAX_STRAYS = 0.02  # the share of other text that a column of numbers may hold
UNSPACED_SENTENCE = 8  # characters of Chinese, say, that are more than a name

_ID_WORDS = {"id", "uuid", "guid", "uid", "rowid", "userid", "customerid"}
_CODE_WORDS = {"zip", "zipcode", "postcode", "code"}


def infer_kind(name: str, spelled: Counter[str], is_number: Callable[[str], bool]) -> Kind:
    """`spelled` counts the column's values as text, without the blank ones."""
    values = without_missing(spelled)
    numbers = Counter({value: count for value, count in values.items() if is_number(value)})
    rows = values.total()
    if all(fold(value) in FLAGS for value in values) and (numbers != values or rows >= ENOUGH_ROWS):
        return "binary" if are_flags(spelled) else "categorical"
    if rows - numbers.total() <= MAX_STRAYS * rows:
        recur = len(values) <= MAX_CODES and rows >= ENOUGH_ROWS * len(values)
        recur = recur and not any(map(_has_unit, numbers))
        return "categorical" if recur or are_codes(name, numbers) else "numeric"
    if is_varied(values) and share(values, is_sentence) > 0.3:
        return "text"
    if is_unique(values) and share(values, lambda v: " " in v or not v.isascii()) > 0.5:
        return "text"
    return "categorical"


def kind_of_items(name: str, items: Counter[str], is_number: Callable[[str], bool]) -> Kind:
    """For a column of lists."""
    return "text" if items and infer_kind(name, items, is_number) == "text" else "categorical"


def are_flags(spelled: Counter[str]) -> bool:
    """`unknown` beside yes and no says something, and N beside F is no synonym."""
    words = {fold(value) for value in spelled if not is_placeholder(value)}
    letters = {word for word in words if len(word) == 1 and word.isalpha()}
    return words <= FLAGS.keys() and (letters <= {"y", "n"} or letters <= {"t", "f"})


def _has_unit(number: str) -> bool:
    amount = parse_amount(number)
    return bool(amount and amount.unit)


def is_sentence(value: str) -> bool:
    if len(value) > 64 or len(value.split()) > 2:
        return True
    return len(value) >= UNSPACED_SENTENCE and not value.isascii() and is_unspaced(value)


def without_missing(spelled: Counter[str]) -> Counter[str]:
    return Counter({v: n for v, n in spelled.items() if v.lower() not in MISSING_WORDS})


def are_codes(name: str, numbers: Collection[str]) -> bool:
    """Whether these numbers name things, as ids and postcodes do."""
    return are_whole(numbers) and (
        named_like_an_id(name)
        or words_of(name)[-1] in _CODE_WORDS
        or any(re.fullmatch(r"0\d{3,}", number) for number in numbers)
    )


def are_whole(numbers: Collection[str]) -> bool:
    return all(re.fullmatch(r"\d{1,40}", fold(number)) for number in numbers)


def is_varied(values: Counter[str]) -> bool:
    return len(values) > 50 or len(values) > values.total() / 2


def is_unique(values: Counter[str]) -> bool:
    return values.total() >= ENOUGH_ROWS and len(values) > 0.95 * values.total()


def share(values: Counter[str], test: Callable[[str], object]) -> float:
    return sum(count for value, count in values.items() if test(value)) / values.total()


def words_of(name: str) -> list[str]:
    """`customerID` gives customer and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower()) or [""]


def named_like_an_id(name: str) -> bool:
    words = words_of(name)
    return words[-1] in _ID_WORDS or words[0] == "id"
