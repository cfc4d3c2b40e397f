"""Which columns of a log say who an event is about, when it happened, and its type."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.times import to_milliseconds
from stream_nb.columns.values import fold
from stream_nb.formats.files.spelling import is_number
from stream_nb.formats.inference.kinds import EVENT_TIME_WORDS, TIME_WORDS, is_field_name
from stream_nb.formats.inference.sample import LIST, Column, Sample
from stream_nb.model.kind_inference import ENOUGH_ROWS, named_like_an_id, words_of

MAX_TYPES = 500
_NEARLY_ALL = 0.9
_CUSTOMERS = {"customer", "cust", "user", "account", "member", "subscriber", "client", "player"}
_CUSTOMER_IDS = _CUSTOMERS | {f"{word}id" for word in _CUSTOMERS}
_TYPE_WORDS = {"type", "event", "eventtype", "eventname", "action", "activity", "kind"}
_EPOCH_1990, _EPOCH_2100 = 631_152_000_000, 4_102_444_800_000


def is_header_name(cell: str) -> bool:
    words = words_of(cell)
    is_known = words[-1] in TIME_WORDS or named_like_an_id(cell) or _names_a_customer(cell)
    return is_known and len(words) <= 3 and all(map(str.isalpha, words))


def find_id(sample: Sample, names: Collection[str]) -> str | None:
    """The customer's, not the event's or the product's: by its name, or else the first to recur."""
    filled = _filled(sample, names)
    ids = [name for name in filled if named_like_an_id(name)]
    recurring = [name for name in ids if recurs(sample.columns[name])]
    customers = sorted(filter(_names_a_customer, filled), key=lambda name: name not in ids)
    return next(iter(customers + recurring + ids), None)


def find_time(sample: Sample, names: Collection[str], id_field: str) -> str | None:
    """By its name, or else the one that varies most for a customer, as a birth date does not."""
    ids = sample.columns[id_field]

    def rank(name: str) -> tuple[bool, int]:
        moments = {(ids.get(row), cell) for row, cell in sample.columns[name].items()}
        return _own_words(name)[0] in EVENT_TIME_WORDS, len(moments)

    times = [n for n in _filled(sample, names) if n != id_field and _holds_times(n, sample)]
    return max(times, key=rank, default=None)


def find_type(sample: Sample, taken: Collection[str | None], churn: Sequence[str]) -> str | None:
    """By its name, by a type that the user named, or as it settles which fields a row has."""
    values = {
        name: set(map(fold, set(cells.values())))
        for name, cells in sample.columns.items()
        if name not in taken and is_field_name(name) and 2 * len(cells) > sample.size
    }
    names = [name for name in values if len(values[name]) <= MAX_TYPES and LIST not in values[name]]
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
    gaps = sum(len(cells) < _NEARLY_ALL * sample.size for cells in sample.columns.values())
    return 2 * gaps >= len(sample.columns) - 3


def recurs(column: Column) -> bool:
    return len(set(column.values())) < 0.99 * len(column)


def _own_words(name: str) -> list[str]:
    return words_of(name.rpartition(".")[2])


def _names_a_customer(name: str) -> bool:
    words = [word for word in words_of(name) if word not in ("id", "uuid", "key", "no", "number")]
    return bool(words) and words[-1] in _CUSTOMER_IDS


def _names_a_type(name: str) -> bool:
    """`event_name` does, and `payment_type` does not."""
    words = set(_own_words(name))
    return bool(words & _TYPE_WORDS) and words <= _TYPE_WORDS | {"name"}


def _filled(sample: Sample, names: Collection[str]) -> list[str]:
    least = _NEARLY_ALL * sample.size
    return [name for name in names if is_field_name(name) and len(sample.columns[name]) >= least]


def _holds_times(name: str, sample: Sample) -> bool:
    cells = list(sample.columns[name].values())[:: 1 + sample.size // 1_000]
    times = to_milliseconds(cells)
    is_time = times != NO_TIME
    if any(map(is_number, cells)):
        is_named = _own_words(name)[-1] in TIME_WORDS | {"ms"} or "time" in name.lower()
        is_time = (times > _EPOCH_1990) & (times < _EPOCH_2100) & is_named
    return bool(is_time.mean() >= _NEARLY_ALL)


def _settles_fields(name: str, sample: Sample) -> bool:
    types = sample.columns[name]
    rows = Counter(types.values())
    if len(rows) * ENOUGH_ROWS > len(types):
        return False
    return any(
        len(cells) >= _NEARLY_ALL * sum(rows[each] for each in {types.get(r, "") for r in cells})
        for cells in sample.columns.values()
        if ENOUGH_ROWS <= len(cells) < _NEARLY_ALL * len(types)
    )
