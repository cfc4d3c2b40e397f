"""The one rule for turning a value into a number, a category or a text, wherever it came from.

A value that will not do raises a ValueError. Its message follows the field's name, and never
holds the value.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from stream_nb.columns.rows import MISSING, Codes, Floats, Kind, Mask, compact, recode

Scalar = str | int | float | bool

MAX_CLASS_LENGTH = 128
MAX_MAGNITUDE = 1e100  # keeps sums of squares finite
TOO_LARGE = "has a magnitude over 1e100"
INVALID = -2  # in place of a code
TRUE, FALSE = "true", "false"
FLAGS = {TRUE: TRUE, "yes": TRUE, "1": TRUE, FALSE: FALSE, "no": FALSE, "0": FALSE}
MISSING_WORDS = frozenset({"", "?", "na", "nan", "null"})  # in a numeric or binary field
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
    return FLAGS.get(word, word)


def is_missing(value: Any) -> bool:
    """None, blank text, and the values that do not equal themselves: NaN, NaT and pandas' NA."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def too_large(numbers: Floats) -> Mask:
    return abs(numbers) > MAX_MAGNITUDE


def to_number(value: Any) -> float:
    """NaN is missing."""
    number = value if type(value) is float else _parse_number(value)
    if abs(number) > MAX_MAGNITUDE:
        raise ValueError(TOO_LARGE)
    return number


def _parse_number(value: Any) -> float:
    is_text = isinstance(value, str)
    if value.strip().lower() in MISSING_WORDS if is_text else is_missing(value):
        return math.nan
    if not (isinstance(value, bool) or (is_text and "_" in value)):  # Python reads 1_0 as 10
        try:
            with suppress(TypeError, ValueError):
                return float(value)
        except OverflowError:
            return math.inf
    raise ValueError(f"is {NOUNS.get(type(value), 'something else')}, not a number")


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


def to_class(value: Any) -> str:
    if len(name := spell(value)) > MAX_CLASS_LENGTH:
        raise ValueError(f"is over {MAX_CLASS_LENGTH} characters long")
    return name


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
