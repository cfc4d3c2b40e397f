"""The running features that `init` proposes for a log."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import get_args

from stream_nb.columns.rows import Kind
from stream_nb.columns.values import fold
from stream_nb.config import MAX_FEATURES
from stream_nb.formats.inference.event_types import EventTypes, describes_customer, names_churn
from stream_nb.formats.inference.kinds import ColumnRole, is_number, judge
from stream_nb.formats.inference.plan import Setting, Value, counted
from stream_nb.formats.inference.sample import Column, Sample
from stream_nb.model.kind_inference import (
    ENOUGH_ROWS,
    are_codes,
    without_missing,
    words_of,
)

_COMMON_TYPES = 12
_SEPARATE_TYPES = 3  # a number that more types carry is added up over all of them


def of_types(field: str | None, names: Collection[str]) -> dict[str, Value]:
    """A filter. Without names it matches every event."""
    if not (field and names):
        return {}
    return {field: list(names) if len(names) > 1 else next(iter(names))}


class Proposal:
    def __init__(self, types: EventTypes, short: str, long: str) -> None:
        """`short` and `long` are half-lives."""
        self._types, self._short, self._long = types, short, long
        self._all = list(types.activity) if types.excluded else []
        self.features: dict[str, Setting] = {}
        self.left_out: dict[str, str] = {}
        self.numbers: list[str] = []  # the fields that are read as such

    def add_counts(self) -> None:
        types = self._types
        self._add("events", "count", self._all)
        self._add("days_since_first", "since_first", self._all)
        self._add_recent("events", "event", self._all, "")
        if len(types.activity) > 1:
            for place, (name, count) in enumerate(types.activity.items()):
                if place < _COMMON_TYPES and count >= ENOUGH_ROWS:
                    self._add_recent(name, name, [name], counted(count, "event"))
                else:
                    self.left_out[f"{types.field} {name}"] = (
                        f"is rare, at {counted(count, 'event')}"
                    )
        for name in types.excluded:
            why = "is the campaign's doing" if name in types.contact else "is the outcome"
            self.left_out[f"{types.field} {name}"] = why

    def add_fields(
        self, sample: Sample, id_field: str, label: str | None, names: Collection[str]
    ) -> None:
        cells = sample.columns.get(self._types.field or "", {})
        row_types = {row: fold(cell) for row, cell in cells.items()}
        excluded = set(self._types.excluded)
        barred = {row for row, name in row_types.items() if name in excluded}
        barred.update(sample.columns.get(label or "", {}))
        for name in names:
            given = sample.columns[name]
            column = {row: cell for row, cell in given.items() if row not in barred}
            found = {row_types.get(row) for row in column}
            carriers = [each for each in self._types.activity if each in found]
            needs_filter = any(row_types.get(row) in excluded for row in given)
            role, note = _judge(name, replace(sample, columns={name: column}))
            if given and not (carriers if needs_filter else column):
                self.left_out[name] = "comes with the outcome or a campaign, not with activity"
            elif role not in get_args(Kind):
                self.left_out[name] = note
            elif len(self.features) + 2 * _SEPARATE_TYPES > MAX_FEATURES:
                self.left_out[name] = f"is past the limit of {MAX_FEATURES:,} features"
            elif role != "numeric" or _is_profile(column, sample.columns[id_field], carriers):
                where = carriers if needs_filter else []
                self._add(name, "last", where, note, field=name, kind=role)
            elif len(carriers) == len(self._types.activity) or (None in found and not needs_filter):
                self._add_amount(name, name, self._all if needs_filter else [], note)
            elif len(carriers) > _SEPARATE_TYPES:
                self._add_amount(name, name, carriers, note)
            else:
                for each in carriers:
                    self._add_amount(f"{each}_{name}", name, [each], note)
            if role == "numeric" and name not in self.left_out:
                self.numbers.append(name)

    def _add_recent(self, plural: str, singular: str, types: list[str], note: str) -> None:
        self._add(f"{plural}_{self._short}", "count", types, note, half_life=self._short)
        self._add(f"{plural}_{self._long}", "count", types, half_life=self._long)
        self._add(f"days_since_{singular}", "since_last", types)

    def _add_amount(self, name: str, field: str, types: list[str], note: str) -> None:
        self._add(f"{name}_sum", "sum", types, note, field=field, half_life=self._long)
        self._add(f"{name}_mean", "mean", types, field=field)

    def _add(
        self, name: str, aggregate: str, types: list[str], note: str = "", **keys: str
    ) -> None:
        name = stem = "_".join(words_of(name))[:100] or "feature"
        copies = 1
        while name in self.features:
            copies += 1
            name = f"{stem}_{copies}"
        feature: dict[str, Value] = {"aggregate": aggregate, **keys}
        if where := of_types(self._types.field, types):
            feature["where"] = where
        self.features[name] = Setting(feature, note)


def _judge(name: str, sample: Sample) -> ColumnRole:
    """As in a table, but a price is an amount even if there are only three of them."""
    if names_churn(name):
        return ColumnRole("unused", "is named like the outcome")
    verdict = judge(name, sample)
    if verdict.role == "categorical":
        values = without_missing(Counter(sample.columns[name].values()))
        if all(is_number(v, sample.is_table) for v in values) and not are_codes(name, values):
            return ColumnRole("numeric", "")
    return verdict


def _is_profile(column: Column, ids: Column, carriers: list[str]) -> bool:
    """Whether a number describes the customer, as an age does, so that its sum means nothing."""
    if carriers and all(map(describes_customer, carriers)):
        return True
    customers = len({ids.get(row) for row in column})
    repeats = len(column) - customers
    changes = len({(ids.get(row), cell) for row, cell in column.items()}) - customers
    if repeats < ENOUGH_ROWS:
        return not carriers
    return changes <= 0.05 * repeats
