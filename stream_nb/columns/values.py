"""The one rule for turning a value into a number, a category or a text, wherever it came from.

A value that will not do raises a ValueError. Its message follows the field's name, and never
holds the value.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Collection
from typing import Any

from stream_nb.columns.amounts import read_amount
from stream_nb.columns.rows import MISSING, Codes, Floats, Kind, Mask, compact, recode

Scalar = str | int | float | bool

MAX_CLASS_LENGTH = 128
MAX_MAGNITUDE = 1e100  # keeps sums of squares finite
TOO_LARGE = "has a magnitude over 1e100"
INVALID = -2  # in place of a code
TRUE, FALSE = "true", "false"
_SAME_CLASS = {TRUE: TRUE, "yes": TRUE, "1": TRUE, FALSE: FALSE, "no": FALSE, "0": FALSE}
# As classes these stay apart from true and false: F may be a grade, and N a direction.
FLAGS = _SAME_CLASS | {"y": TRUE, "t": TRUE, "on": TRUE, "n": FALSE, "f": FALSE, "off": FALSE}

# In lower case. As a category each is a value of its own, since NA may be North America.
_NO_LABEL = frozenset(
    {"", "?", ".", "na", "n/a", "n.a.", "<na>", "nan", "null", "(null)", "\\n"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
# In a numeric or binary field. The further ones may well be classes, as in "none, mild, severe".
MISSING_WORDS = _NO_LABEL | {
    "none",
    "nil",
    "nat",
    "missing",
    "unknown",
    "-",
    "--",
    "\u2013",
    "\u2014",
}
NOUNS = {list: "a list", dict: "an object", bool: "true or false", str: "text"}

_WHOLE = re.compile(r"-?\d+\.0+")  # other zeros stay: version "1.10" is not "1.1"


def spell(value: Scalar) -> str:
    """Write a JSON scalar as text, keeping its case: `1.0` and `"1.0"` both give `1`."""
    if isinstance(value, bool):
        return TRUE if value else FALSE
    text = str(value).strip()
    if text.endswith("0") and _WHOLE.fullmatch(text):
        return text.partition(".")[0]
    return text


def fold(value: Scalar) -> str:
    """The form in which names are compared: no case, outer spaces or JSON type."""
    return unicodedata.normalize("NFC", spell(value).casefold())


def meaning(name: Scalar) -> str:
    """The form in which classes are compared: as in `fold`, and true, yes and 1 are one word."""
    word = fold(name)
    return _SAME_CLASS.get(word, word)


def is_missing(value: Any) -> bool:
    """None, blank text, and the values that do not equal themselves: NaN, NaT and pandas' NA."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def is_placeholder(text: str) -> bool:
    """Whether it is how some program writes a missing value. `None` is, and `none` is not."""
    return text == "None" or text.lower() in _NO_LABEL


def too_large(numbers: Floats) -> Mask:
    return abs(numbers) > MAX_MAGNITUDE


def to_number(value: Any, mark: str | None = None) -> float:
    """NaN is missing. `mark` is the decimal mark, where a table's column has shown it."""
    number = value if type(value) is float else _parse_number(value, mark)
    if abs(number) > MAX_MAGNITUDE:
        raise ValueError(TOO_LARGE)
    return number


def _parse_number(value: Any, mark: str | None) -> float:
    if isinstance(value, str):
        return _parse_text(value, mark)
    if is_missing(value):
        return math.nan
    try:
        if not isinstance(value, bool):
            return float(value)
    except OverflowError:
        return math.inf
    except TypeError, ValueError:
        pass
    raise ValueError(f"is {NOUNS.get(type(value), 'something else')}, not a number")


def _parse_text(text: str, mark: str | None) -> float:
    if text.strip().lower() in MISSING_WORDS:
        return math.nan
    if "_" not in text and not (mark == "," and "." in text):  # Python reads 1_0 as 10
        try:
            return float(text.replace(",", ".") if mark == "," else text)
        except ValueError:
            pass
    return read_amount(text, mark)


def to_category(value: Any) -> str:
    """The empty text is missing, here and below."""
    return "" if is_missing(value) else fold(value)


def to_flag(value: Any) -> str:
    word = to_category(value)
    if word not in FLAGS and word not in MISSING_WORDS:
        raise ValueError("is not true/false, yes/no or 1/0")
    return FLAGS.get(word, "")


def to_text(value: Any) -> str:
    return "" if is_missing(value) else value if isinstance(value, str) else spell(value)


def to_class(value: Any, declared: Collection[str] = ()) -> str:
    """NA and the like are no label, unless they are among the `declared` classes, folded."""
    if len(name := spell(value)) > MAX_CLASS_LENGTH:
        raise ValueError(f"is over {MAX_CLASS_LENGTH} characters long")
    return "" if is_placeholder(name) and fold(name) not in declared else name


def coerce_codes(
    codes: Codes, given: list[Any], coerce: Callable[[Any], str], names: list[str]
) -> tuple[Codes, str]:
    """Coerce each distinct value once, and add it to `names`. Also say why any code is INVALID."""
    codes, used = compact(codes, given)
    table, problem = [], ""
    for value in used:
        try:
            table.append(len(names) if (name := coerce(value)) else MISSING)
            names.append(name)
        except ValueError as error:
            table.append(INVALID)
            problem = str(error)
    return recode(codes, table), problem


COERCE: dict[Kind, Callable[[Any], Any]] = {
    "numeric": to_number,
    "categorical": to_category,
    "binary": to_flag,
    "text": to_text,
}
