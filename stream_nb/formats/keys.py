"""A key that a serializer wrapped around an id becomes that id, in plain text."""

from collections.abc import Collection, Sequence
from typing import Any

from stream_nb.columns.ids import id_key
from stream_nb.formats.json_events.envelopes import row_in


def key_field(names: Collection[str], id_field: str | None) -> str | None:
    """Which field of a key holds the id: its only one, or that with the id's name."""
    if len(names) == 1:
        return next(iter(names))
    name = (id_field or "").rpartition(".")[2]
    return name if name in names else None


def as_keys(ids: Sequence[Any]) -> list[bytes | None]:
    return [id_key(id) if isinstance(id, str | int | float) else None for id in ids]


def json_keys(keys: Sequence[bytes | None], id_field: str | None) -> list[bytes | None]:
    """Such as `{"id": 5}` or `"c-5"`, with or without Connect's schema. Any other stays."""
    ids = [_id_in(key, id_field) if key and key[0] in b'{"' else None for key in keys]
    return [plain or key for plain, key in zip(as_keys(ids), keys, strict=True)]


def _id_in(key: bytes, id_field: str | None) -> Any:
    try:
        value = row_in(key, "connect")
    except ValueError, RecursionError:
        return None
    return value.get(key_field(value, id_field)) if isinstance(value, dict) else value
