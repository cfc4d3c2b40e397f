"""What is read of a record."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from stream_nb.columns.filters import Filter
from stream_nb.columns.rows import Kind


class Fields(NamedTuple):
    """The fields of a record that are read. Without `id` and `time`, its key and timestamp are."""

    features: Mapping[str, Kind]
    label: str | None
    id: str | None = None
    time: str | None = None
    weight: str | None = None
    filters: Mapping[str, Filter] = {}  # by their key in the config
    label_filters: int = 0  # an event that matches one of the first so many is a label
    copied: tuple[str, ...] = ()  # are also kept as given
    activity: bool = False  # an event needs no feature, since it counts by its id and time
    time_format: str | None = None
    envelope: str | None = None
    classes: tuple[str, ...] = ()  # those declared, which may be named like a missing label
    may_be_anonymous: bool = False  # the id and the time may be absent

    @property
    def kinds(self) -> dict[str, Kind]:
        """Of the features, the weight and the fields that filters test."""
        kinds = dict(self.features)
        if self.weight:
            kinds.setdefault(self.weight, "numeric")
        for field_name in chain.from_iterable(self.filters.values()):
            kinds.setdefault(field_name, "categorical")
        return kinds
