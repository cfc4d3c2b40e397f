"""The msgspec struct that a config asks for, and where each of its fields goes."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from stream_nb.columns.batch import MAX_ID_LENGTH
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import Schema
from stream_nb.formats.connect_types import OPERATION
from stream_nb.formats.objects.lenient import list_fields
from stream_nb.formats.objects.unpack import SKIP, Leaves, header_size

_Int = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]  # the most that MessagePack holds
_SCALAR = str | _Int | float | bool | None
_ID = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)] | _Int | float | None
_TYPES = {"numeric": float | None, "categorical": _SCALAR, "binary": _SCALAR, "text": str | None}
_LIST = list[_SCALAR]

_Tree = dict[str, "str | _Tree"]  # a JSON key leads to a path of the config, or to more keys


class EventStruct:
    """A dotted path has two leaves: the flat key `"a.b"`, and `b` inside the object `a`."""

    def __init__(self, events: Fields) -> None:
        schema = Schema(events.kinds)
        self._types: dict[str, Any] = {
            **dict.fromkeys(events.copied, _SCALAR),
            **({OPERATION: _SCALAR} if events.envelope == "debezium" else {}),
            **{path: _ID for path in (events.id, events.time) if path},
            **({events.label: _SCALAR} if events.label else {}),
            **{path: _TYPES[kind] for path, kind in schema.kinds.items()},
        }
        for path in list_fields(events):
            self._types[path] |= _LIST
        self._leaves: list[tuple[str, str]] = []  # (path, attribute), in the struct's order
        tree = self._tree()
        self.struct = self._define(tree, "")
        self.flat = {path: attribute for path, attribute in self._leaves if "." not in attribute}
        self.leaves = Leaves(
            np.fromiter(_gaps(tree, 0), np.int32),
            self._columns(schema.numeric),
            self._columns((*schema.discrete, *filter(None, [events.label]))),
        )

    def column(self, structs: Sequence[Any], path: str) -> list[Any]:
        """One field of every struct, as Python objects."""
        flat, *nested = (
            map(attrgetter(attribute), structs) for leaf, attribute in self._leaves if leaf == path
        )
        if not nested:
            return list(flat)
        return [a if b is None else b for a, b in zip(flat, nested[0], strict=True)]

    def _tree(self) -> _Tree:
        tree: _Tree = {path: path for path in self._types}
        for path in self._types:
            *parents, key = path.split(".")
            if parents and not any(prefix in self._types for prefix in _prefixes(parents)):
                node: Any = tree
                for parent in parents:
                    node = node.setdefault(parent, {})
                node[key] = path
        return tree

    def _define(self, tree: _Tree, prefix: str) -> type[msgspec.Struct]:
        fields: list[tuple[str, Any, Any]] = []
        for key, child in tree.items():
            attribute = f"f{len(fields):x}"
            if isinstance(child, str):
                self._leaves.append((child, prefix + attribute))
                fields.append(
                    (attribute, self._types[child], msgspec.field(default=None, name=key))
                )
            else:
                inner = self._define(child, f"{prefix}{attribute}.")
                fields.append((attribute, inner, msgspec.field(default=inner(), name=key)))
        return msgspec.defstruct("Event", fields, frozen=True, gc=False)

    def _columns(self, paths: Sequence[str]) -> Any:
        place = {path: column for column, path in enumerate(paths)}
        return np.array([place.get(path, SKIP) for path, _ in self._leaves], np.int32)


def _gaps(tree: _Tree, gap: int) -> Iterator[int]:
    """For each leaf, the bytes of MessagePack between the leaf before and its value."""
    gap += header_size(len(tree))
    for key, child in tree.items():
        gap += len(msgspec.msgpack.encode(key))
        yield from [gap] if isinstance(child, str) else _gaps(child, gap)
        gap = 0


def _prefixes(parts: list[str]) -> Iterator[str]:
    return (".".join(parts[:end]) for end in range(1, len(parts) + 1))
