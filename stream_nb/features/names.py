"""A customer's id and record key as one string, for the scores that no record brings."""

from collections.abc import Sequence
from typing import Any

import msgspec

from stream_nb.columns.batch import key_id
from stream_nb.columns.events import EventId
from stream_nb.columns.ids import id_key

# Ordinary text is its own name. Any other begins with one of these.
_JSON, _KEY = "\x01", "\x02"


def names_of(ids: Sequence[EventId], keys: Sequence[bytes | None] | None) -> Sequence[str]:
    """Give `keys` where they are the ids."""
    names: list[Any] = list(ids)
    if (
        set(map(type, names)) == {str}
        and min(names) >= " "
        and not (keys and "\\" in "".join(names))
    ):
        return names
    if keys:
        return [_KEY + (key or b"").decode("latin-1") for key in keys]
    return [_JSON + msgspec.json.encode(id).decode() for id in ids]


def identities(names: list[str]) -> tuple[Sequence[EventId], Sequence[bytes]]:
    """Ids, and record keys."""
    if min(names, default=" ") >= " ":
        return names, list(map(str.encode, names))
    ids, keys = zip(*map(_identity, names), strict=True)
    return ids, keys


def _identity(name: str) -> tuple[EventId, bytes]:
    if name.startswith(_KEY):
        key = name[1:].encode("latin-1")
        return key_id(key), key
    id = msgspec.json.decode(name[1:]) if name.startswith(_JSON) else name
    return id, id_key(id)
