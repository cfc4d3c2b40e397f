"""Avro bodies become columns, as one block through Polars, or rows, through fastavro."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from io import BytesIO
from typing import Any

import fastavro
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_nb.columns import arrow
from stream_nb.columns.arrow import Array
from stream_nb.columns.events import picked
from stream_nb.columns.rows import Ints
from stream_nb.formats.connect_types import in_milliseconds
from stream_nb.formats.decoded import Fault, Faults
from stream_nb.formats.json_events.limits import MAX_NESTING
from stream_nb.formats.registry.avro.avro_types import AvroType, bare
from stream_nb.formats.registry.avro.bounds import Bounds
from stream_nb.formats.registry.readers import SOLE_FIELD, NeedsRows, as_array, groups

_MAX_TYPES = 5_000  # in a schema for Polars, which needs each named type written out at each use
_ONE_BYTE_BRANCHES = 64
_SYNC = bytes(16)


class AvroSchema:
    """A union at the top is the usual way to have several record types in one topic."""

    def __init__(self, root: AvroType) -> None:
        self._is_union = root.kind == "union" and len(root.children) <= _ONE_BYTE_BRANCHES
        branches = root.children.values() if self._is_union else [root]
        self._readers = {2 * n: AvroReader(branch) for n, branch in enumerate(branches)}

    def split(
        self, bodies: Sequence[bytes]
    ) -> Iterator[tuple[AvroReader | None, Ints, Sequence[bytes]]]:
        if not self._is_union:
            yield self._readers[0], np.arange(len(bodies)), bodies
            return
        for first, places in groups(np.array([body[0] if body else -1 for body in bodies])):
            yield self._readers.get(first), places, [body[1:] for body in picked(bodies, places)]


class AvroReader:
    def __init__(self, root: AvroType) -> None:
        if root.kind != "record" and not (root.kind == "array" and root.convert):  # or a map
            root = AvroType("record", {SOLE_FIELD: root})
        self._root, self._bounds = root, Bounds(root)
        self._schema = fastavro.parse_schema(bare(root, {}, expand=False))
        self.names = list(root.children)

    def is_record(self, name: str) -> bool:
        field = self._root.children.get(name)
        return field is not None and (field.optional or field).kind == "record"

    def rows(self, bodies: Sequence[bytes], faults: Faults) -> list[Any]:
        damaged = self._bounds.faults(bodies, b"".join(bodies))
        rows = []
        for at, body in enumerate(bodies):
            row = {}
            try:
                if at not in damaged:
                    row = self._root.read(fastavro.schemaless_reader(BytesIO(body), self._schema))
            except ValueError as error:
                damaged[at] = Fault("bad_body", str(error))
            rows.append(row)
        faults.update(damaged | faults)
        return rows

    def columns(
        self, bodies: Sequence[bytes], paths: Collection[str], faults: Faults
    ) -> dict[str, Array]:
        if not self._header:
            raise NeedsRows
        block, whole = b"".join(bodies), np.ones(len(bodies), np.bool_)
        if damaged := self._bounds.faults(bodies, block):
            faults.update(damaged | faults)
            whole[list(damaged)] = False
            block = b"".join(picked(bodies, np.flatnonzero(whole)))
        tops = [name for name in self.names if any(p.partition(".")[0] == name for p in paths)]
        if not (tops and whole.any()):
            return {}
        table = self._table(block, len(bodies) - len(damaged), tops)
        if damaged:
            table = table.take(arrow.wrap(whole.cumsum() - 1, whole))
        found = {}
        for path in paths:
            top, *keys = path.split(".")
            if top in tops:
                found[path] = _column(self._root.children[top], table[top].combine_chunks(), keys)
        return found

    @cached_property
    def _header(self) -> bytes | None:
        """That of an Avro file, which is all that Polars reads. None if Polars cannot be used."""
        if self._root.kind != "record" or not _suits_polars(self._root):
            return None
        schema = msgspec.json.encode(bare(self._root, {}, expand=True))
        return b"Obj\x01" + _encoded({"type": "map", "values": "bytes"}, {"avro.schema": schema})

    def _table(self, block: bytes, count: int, names: list[str]) -> Any:
        import polars

        parts = self._header or b"", _SYNC, _encoded("long", count), _encoded("long", len(block))
        file = BytesIO(b"".join([*parts, block, _SYNC]))
        try:
            return polars.read_avro(file, columns=names).to_arrow()
        except polars.exceptions.PolarsError, polars.exceptions.PanicException:
            raise NeedsRows from None


def warm_up() -> None:
    """Compile, and load Polars."""
    AvroReader(AvroType("int")).columns([b"\0"], [SOLE_FIELD], Faults())


def _column(avro: AvroType, array: Array, keys: list[str]) -> Array:
    avro = avro.optional or avro
    if keys and avro.kind == "record" and not avro.convert:
        if keys[0] not in avro.children:
            return pa.nulls(len(array))
        return _column(avro.children[keys[0]], pc.struct_field(array, [keys[0]]), keys[1:])
    if not keys and avro.is_plain:
        return array.cast("float64") if avro.kind == "float" else array
    if not keys and avro.symbols:
        return pa.DictionaryArray.from_arrays(array, list(avro.symbols))
    if not keys and avro.unit:
        times = in_milliseconds(arrow.view(array.cast("int64"), 0), avro.unit)
        return arrow.wrap(times, arrow.to_mask(array.is_valid())).cast(pa.timestamp("ms"))
    try:
        return as_array(list(map(avro.read, array.to_pylist())), keys)
    except ValueError:
        raise NeedsRows from None


def _suits_polars(root: AvroType) -> bool:
    """It has no unions but those with null, and no recursion.

    In an array, it would also fill in every field of a null record, which is one byte in the body.
    """
    pending = [(root, 0, False)]
    for _ in range(_MAX_TYPES):
        if not pending:
            return True
        avro, depth, in_array = pending.pop()
        inner = avro.optional or avro
        is_empty = inner.kind in ("record", "fixed") and not (inner.children or inner.size)
        if inner.kind in ("union", "null") or is_empty or depth > MAX_NESTING:
            return False
        if in_array and avro.optional and inner.kind in ("record", "fixed"):
            return False
        in_array |= inner.kind == "array"
        pending += [(child, depth + 1, in_array) for child in inner.children.values()]
    return False


def _encoded(schema: Any, value: Any) -> bytes:
    fastavro.schemaless_writer(out := BytesIO(), schema, value)
    return out.getvalue()
