"""A waiting prediction as bytes that depend on no other row.

A row is a MessagePack array. Its first item holds little-endian doubles: the numeric features,
each class's probability and the predicted class's place. The other features follow as text,
where "" is missing. The row's `Layout` names them all.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import count
from typing import Generic, TypeVar

import msgspec
import numpy as np

from stream_nb.engine.lessons import Served
from stream_nb.model.rows import MISSING, Kind, Rows, Schema

T = TypeVar("T", bound=Hashable)

_encode = msgspec.msgpack.Encoder().encode
_ARRAY = b"\xdd"  # MessagePack's header of an array, before its 32-bit length


class Layout(msgspec.Struct, frozen=True):
    features: tuple[tuple[str, Kind], ...]
    classes: tuple[str, ...]


class Codebook(Generic[T]):
    """Numbers things for this process. The numbers never reach the changelog."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self._codes: dict[T, int] = {}

    def code(self, item: T) -> int:
        code = self._codes.setdefault(item, len(self.items))
        if code == len(self.items):
            self.items.append(item)
        return code


def pack(rows: Rows, served: Served) -> list[bytes]:
    doubles = np.column_stack([rows.numbers, served.probabilities, served.predicted])
    doubles = np.ascontiguousarray(doubles, "<f8")
    fixed = doubles.view(f"V{8 * doubles.shape[1]}").ravel().tolist()
    categories = np.array([*rows.values, ""], object)[rows.codes.T].tolist()
    return list(map(_encode, zip(fixed, *categories, *rows.texts.T.tolist(), strict=True)))


def unpack(packed: Sequence[bytes], layout: Layout, schema: Schema) -> tuple[Rows, Served]:
    """Read rows of one layout, and match their features to `schema` by name."""
    old, n = Schema(dict(layout.features)), len(packed)
    width = 1 + len(old.discrete) + len(old.text)
    header = len(_encode([None] * width)) - width  # without it, the rows make one flat array
    flat = [_ARRAY, (n * width).to_bytes(4), *[row[header:] for row in packed]]
    items = msgspec.msgpack.decode(b"".join(flat))
    doubles = np.frombuffer(b"".join(items[::width]), "<f8").reshape(n, -1)
    values: dict[str, int] = defaultdict(count().__next__, {"": MISSING})
    rows = Rows.blank(old, n)
    rows.numbers[:] = doubles[:, : len(old.numeric)]
    for column in range(len(old.discrete)):
        found = map(values.__getitem__, items[1 + column :: width])
        rows.codes[:, column] = np.fromiter(found, np.int32, n)
    rows.values = list(values)[1:]
    for column in range(len(old.text)):
        rows.texts[:, column] = items[1 + len(old.discrete) + column :: width]
    probabilities = doubles[:, len(old.numeric) : -1]
    served = Served(list(layout.classes), probabilities, doubles[:, -1].astype(np.int32))
    return rows.conform(old, schema), served
