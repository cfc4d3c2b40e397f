"""What is made of a schema, whatever its format. A body is a record without its framing."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from stream_nb.columns.arrow import Array
from stream_nb.columns.rows import Ints
from stream_nb.formats.connect_types import Milliseconds
from stream_nb.formats.decoded import Faults

SOLE_FIELD = "value"  # where the schema is not a record's, as a key's may not be


class BodyReader(Protocol):
    """Reads one record type. A damaged body adds a fault, and keeps its place."""

    @property
    def names(self) -> Sequence[str]:
        """Of the fields at the top."""

    def is_record(self, name: str) -> bool:
        """Whether that field holds fields of its own."""

    def rows(self, bodies: Sequence[bytes], faults: Faults) -> list[Any]:
        """Whole records, as JSON would hold them. A date or a timestamp is `Milliseconds`."""

    def columns(
        self, bodies: Sequence[bytes], paths: Collection[str], faults: Faults
    ) -> dict[str, Array]:
        """The same values, far quicker. Raises `NeedsRows` where they do not fit in Arrow."""


class RecordTypes(Protocol):
    """A schema may hold several record types. Each body then begins by saying which it is."""

    def split(
        self, bodies: Sequence[bytes]
    ) -> Iterator[tuple[BodyReader | None, Ints, Sequence[bytes]]]:
        """Each type's reader, places and remaining bodies. None where the schema lacks the type."""


class NeedsRows(Exception):
    """These records can only be read one at a time."""


def as_array(values: list[Any], keys: Sequence[str] = ()) -> Array:
    """`keys` lead on from each value, into maps."""
    for key in keys:
        values = [value.get(key) if type(value) is dict else None for value in values]
    first = next((value for value in values if value is not None), None)
    if isinstance(first, dict):
        raise NeedsRows
    try:
        if type(first) is Milliseconds:
            return pa.array(values, pa.timestamp("ms"))
        return pa.array(values)
    except pa.ArrowException, OverflowError:
        raise NeedsRows from None


def groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct label, with its places."""
    if (labels == labels[:1]).all():
        yield from ((label, np.arange(len(labels))) for label in labels[:1].tolist())
        return
    order = labels.argsort(kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    yield from zip(distinct.tolist(), np.split(order, starts[1:]), strict=True)


def spelled(data: bytes) -> str:
    """Bytes that are no decimal. They may be an id, so no two are spelled alike."""
    return "0x" + data.hex()
