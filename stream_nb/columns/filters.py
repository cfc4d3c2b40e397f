"""Which events match a filter: every named field equals its value, or one of several.

A field that holds a list matches if any of its items does.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import not_

import numpy as np

from stream_nb.columns.lists import has_lists, items_of
from stream_nb.columns.rows import Mask, Rows, Schema
from stream_nb.columns.values import COERCE

Filter = Mapping[str, Sequence[str]]

TREATED = "labels.treated"  # the key of the filter for a campaign's events


class Filters:
    def __init__(self, filters: Iterable[Filter], schema: Schema) -> None:
        """Values compare as their field's kind does."""
        self._schema = schema
        self._filters = [
            [
                (field, frozenset(map(COERCE[schema.kinds[field]], values)))
                for field, values in each.items()
            ]
            for each in filters
        ]

    def match(self, rows: Rows) -> Mask:
        """(rows, filters)"""
        distinct = {test for each in self._filters for test in each}
        tests = {test: self._test(rows, *test) for test in distinct}
        matches = np.ones((len(self._filters), len(rows)), np.bool_)
        for matched, each in zip(matches, self._filters, strict=True):
            for test in each:
                matched &= tests[test]
        return matches.T

    def _test(self, rows: Rows, field: str, values: frozenset[str | float]) -> Mask:
        if field in self._schema.numeric:
            return np.isin(rows.numbers[:, self._schema.numeric.index(field)], list(values))
        found = map(values.__contains__, rows.values)
        if has_lists(rows.values):
            found = map(not_, map(values.isdisjoint, map(items_of, rows.values)))
        wanted = np.array([*found, False])
        return wanted.take(rows.codes[:, self._schema.discrete.index(field)], mode="wrap")
