"""Which columns of a log say who an event is about, when it happened, and its type."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from stream_nb.columns.lists import has_lists
from stream_nb.columns.values import fold
from stream_nb.formats.inference.column_names import (
    EVENT_TIME_WORDS,
    TIME_WORDS,
    names_a_customer,
    names_an_id,
    own_words,
)
from stream_nb.formats.inference.kinds import is_field_name, is_number
from stream_nb.formats.inference.sample import LIST, Column, Sample
from stream_nb.formats.inference.time_columns import formats_of
from stream_nb.formats.time_formats import NEARLY_ALL
from stream_nb.model.kind_inference import ENOUGH_ROWS, words_of

MAX_TYPES = 500
_TYPE_WORDS = {"type", "event", "eventtype", "eventname", "action", "activity", "kind"}


def is_header_name(cell: str) -> bool:
    words = words_of(cell)
    is_known = words[-1] in TIME_WORDS or names_an_id(cell) or names_a_customer(cell)
    return is_known and len(words) <= 3 and all(map(str.isalpha, words))


def find_id(sample: Sample, names: Collection[str]) -> str | None:
    """The customer's, not the event's or the product's: by its name, or else the first to recur."""
    filled = _filled(sample, names)
    ids = [name for name in filled if names_an_id(name)]
    recurring = [name for name in ids if recurs(sample.columns[name])]
    customers = sorted(filter(names_a_customer, filled), key=lambda name: name not in ids)
    return next(iter(customers + recurring + ids), None)


def find_time(sample: Sample, names: Collection[str], id_field: str) -> str | None:
    """By its name, or else the one that varies most for a customer, as a birth date does not."""
    ids = sample.columns[id_field]

    def rank(name: str) -> tuple[bool, int]:
        moments = {(ids.get(row), cell) for row, cell in sample.columns[name].items()}
        return own_words(name)[0] in EVENT_TIME_WORDS, len(moments)

    times = [
        n
        for n in _filled(sample, names)
        if n != id_field and formats_of(n, sample.columns[n].values())
    ]
    return max(times, key=rank, default=None)


def find_type(sample: Sample, taken: Collection[str | None], churn: Sequence[str]) -> str | None:
    """By its name, by a type that the user named, or as it settles which fields a row has."""
    values = {
        name: set(map(fold, set(cells.values())))
        for name, cells in sample.columns.items()
        if name not in taken and is_field_name(name) and 2 * len(cells) > sample.size
    }
    names = [name for name in values if len(values[name]) <= MAX_TYPES]
    names = [name for name in names if not _holds_lists(sample.columns[name])]
    return next(
        chain(
            (name for name in names if values[name].intersection(map(fold, churn))),
            filter(_names_a_type, names),
            (
                name
                for name in _filled(sample, names)
                if not all(map(is_number, values[name])) and _settles_fields(name, sample)
            ),
        ),
        None,
    )


def is_sparse(sample: Sample) -> bool:
    """Whether rows have few fields besides an id, a time and a type, or each only some of them."""
    gaps = sum(len(cells) < NEARLY_ALL * sample.size for cells in sample.columns.values())
    return 2 * gaps >= len(sample.columns) - 3


def recurs(column: Column) -> bool:
    return len(set(column.values())) < 0.99 * len(column)


def _holds_lists(column: Column) -> bool:
    return LIST in column.values() or has_lists(list(column.values()))


def _names_a_type(name: str) -> bool:
    """`event_name` does, and `payment_type` does not."""
    words = set(own_words(name))
    return bool(words & _TYPE_WORDS) and words <= _TYPE_WORDS | {"name"}


def _filled(sample: Sample, names: Collection[str]) -> list[str]:
    least = NEARLY_ALL * sample.size
    return [name for name in names if is_field_name(name) and len(sample.columns[name]) >= least]


def _settles_fields(name: str, sample: Sample) -> bool:
    types = sample.columns[name]
    rows = Counter(types.values())
    if len(rows) * ENOUGH_ROWS > len(types):
        return False
    return any(
        len(cells) >= NEARLY_ALL * sum(rows[each] for each in {types.get(r, "") for r in cells})
        for cells in sample.columns.values()
        if ENOUGH_ROWS <= len(cells) < NEARLY_ALL * len(types)
    )
