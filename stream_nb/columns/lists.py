"""A list in a categorical or text field. Its items are evidence, whatever their order.

In `Rows` a list is one string: `START`, then its distinct items, sorted, with `SEPARATOR` between
them. So whatever stores, joins or copies categories and texts does the same for lists.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any
from zlib import crc32

from stream_nb.columns.rows import Kind
from stream_nb.columns.values import COERCE, to_category, to_text

MAX_ITEMS = 1_000
SEPARATOR = "\x1f"
START = "\x1e" + SEPARATOR  # these are spaces to `strip`, so no category begins with them
EMPTY = "[]"  # having no add-ons says something, unlike not knowing which there are
NESTED = "has a list or an object inside its list"
LIST_KINDS = ("categorical", "text")


def coercion(kind: Kind, given: Iterable[Any]) -> Callable[[Any], Any]:
    """`COERCE[kind]`, extended to any lists among the values `given`. It is for one batch."""
    single = COERCE[kind]
    if kind not in LIST_KINDS or list not in set(map(type, given)):
        return single
    read_item = lru_cache(maxsize=None, typed=True)(_category if kind == "categorical" else _text)

    def coerce(value: Any) -> Any:
        if type(value) is not list:
            return single(value)
        if len(value) > MAX_ITEMS:
            raise ValueError(f"is a list of over {MAX_ITEMS:,} items")
        try:
            items = set(map(read_item, value))
        except TypeError:  # the cache takes no list or dict
            raise ValueError(NESTED) from None
        items.discard("")
        if len(items) == 1 and kind == "categorical":
            return items.pop()
        return START + SEPARATOR.join(sorted(items)) if items else EMPTY

    return coerce


def _category(item: Any) -> str:
    return to_category(item).replace(SEPARATOR, " ")


def _text(item: Any) -> str:
    return to_text(item).strip().replace(SEPARATOR, " ")


def has_lists(values: list[str]) -> bool:
    return START in "".join(values)


def items_of(value: str) -> list[str]:
    """A single value is its own one item."""
    return value[len(START) :].split(SEPARATOR) if value.startswith(START) else [value]


def one_item_each(values: list[str]) -> list[str]:
    """A sample of the items, for a histogram. Equal lists give the same one."""
    if not has_lists(values):
        return values
    return [
        items[crc32(value.encode(errors="replace")) % len(items)]
        for value, items in zip(values, map(items_of, values), strict=True)
    ]
