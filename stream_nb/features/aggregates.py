"""From a config to statistics, from events to rows of them, and from rows to features."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.codebook import Codebook
from stream_nb.columns.events import Events
from stream_nb.columns.rows import (
    MISSING,
    Codes,
    Examples,
    Floats,
    Ints,
    Kind,
    Mask,
    Rows,
    Schema,
    compact,
)
from stream_nb.columns.values import MAX_MAGNITUDE, Scalar, fold, is_missing
from stream_nb.config import Config
from stream_nb.config.durations import milliseconds
from stream_nb.config.features_config import Feature, last_of
from stream_nb.config.score_config import ScoreConfig
from stream_nb.features.merging import (
    EARLIEST,
    LAST,
    LATEST,
    MOMENTS,
    NEWEST,
    NO_COLUMN,
    SUM,
    WIDTHS,
    RowPlan,
)

DAY = 86_400_000

_KINDS = {
    "count": SUM,
    "sum": SUM,
    "mean": MOMENTS,
    "std": MOMENTS,
    "last": LAST,
    "since_last": LATEST,
    "since_first": EARLIEST,
}


class Statistic(NamedTuple):
    """Features that need the same one share it. Its `name` finds it in stored rows."""

    kind: int
    field: str | None = None
    reading: Kind | Literal["as given"] = "numeric"
    where: str = "{}"  # a filter in one spelling, or the key of a setting
    half_life: int = 0

    @property
    def name(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def is_text(self) -> bool:
        """Then its value is a code for a string."""
        return self.reading != "numeric"


class Aggregates:
    def __init__(self, config: Config, strings: Codebook[str]) -> None:
        self._fields, self._strings = config.event_fields, strings
        self._sources, self._schema = Schema(self._fields.features), config.feature_schema
        self.columns: dict[Statistic, int] = {}  # where each begins
        self._filters: dict[Statistic, int | None] = {}
        self.width = 0
        self._add(Statistic(LATEST))
        running, score = config.running_features, config.score or ScoreConfig()
        self._features = {
            name: (feature.aggregate, self._of(name, feature, feature.kind))
            for name, feature in running.items()
        }
        self._copied = {
            name: self._of(name, running.get(name) or last_of(field), "as given")
            if name in running or config.score
            else self._fields.copied.index(field)
            for name, field in config.copied_fields.items()
        }
        weight = config.events.weight if config.score else None
        self._weight = self._of("", last_of(weight), "numeric") if weight else None
        used = {statistic for _, statistic in self._features.values()}
        self._measures = [self.columns[each] for each in used if each.kind not in (LAST, EARLIEST)]
        classes = list(config.labels.when.values()) if config.labels else []
        times = (
            self._add(Statistic(EARLIEST)) if score.forget_after else NO_COLUMN,
            self._setting("score.stop"),
            self._setting("score.resume"),
            # With several classes, which label is the newest would matter too.
            self._setting("labelled")
            if len(classes) == 1 and not self._fields.label
            else NO_COLUMN,
        )
        ordered = sorted(self.columns, key=attrgetter("half_life"))
        self.plan = RowPlan(
            np.array([statistic.kind for statistic in ordered], np.int32),
            np.array([self.columns[statistic] for statistic in ordered], np.uint32),
            np.array([1 / s.half_life if s.half_life else 0.0 for s in ordered]),
            milliseconds(score.every),
            milliseconds(score.forget_after),
            {} in classes,
            *times,
        )
        self.text_columns = [at + 1 for each, at in self.columns.items() if each.is_text]
        self.blank = np.full(self.width, np.nan)
        self.blank[[at for each, at in self.columns.items() if each.kind in (SUM, MOMENTS)]] = 0

    def rows_of(self, events: Events) -> Floats:
        """The row that each event would make by itself."""
        columns, times = np.repeat(self.blank[:, None], len(events), 1), events.times.astype(float)
        for statistic, at in self.columns.items():
            if at == self.plan.labelled:
                continue
            matched = self._matched(events, self._filters[statistic])
            values = self._values(events, statistic, matched)
            if statistic.field:
                matched = matched & ~np.isnan(values)
            own: dict[int, list[Floats | float]] = {
                LATEST: [times],
                EARLIEST: [times],
                SUM: [values],
                LAST: [times, values],
                MOMENTS: [1.0, values, 0.0],
            }
            for column, value in enumerate(own[statistic.kind], at):
                columns[column] = np.where(matched, value, self.blank[column])
        return np.ascontiguousarray(columns.T)

    def are_activity(self, rows: Floats) -> Mask:
        """Which events' rows a feature counts or times, as opposed to changes of a profile."""
        if not self._measures:
            return np.ones(len(rows), np.bool_)
        return np.asarray((abs(rows[:, self._measures]) > 0).any(1))

    def examples(self, rows: Floats, times: Ints, own: Examples | None) -> Examples:
        """Unlabelled. Without `score`, plain features and the weight are the event's `own`."""
        schema = self._schema
        found = own.rows.conform(self._sources, schema) if own else Rows.blank(schema, len(rows))
        found.values = list(found.values)
        for name, (aggregate, statistic) in self._features.items():
            at = self.columns[statistic]
            if name in schema.numeric:
                value = _number(aggregate, statistic, rows[:, at:], rows[:, NEWEST], times)
                found.numbers[:, schema.numeric.index(name)] = value
            elif name in schema.text:
                found.texts[:, schema.text.index(name)] = self.strings_in(rows[:, at + 1])
            else:
                codes, names = self._coded(rows[:, at + 1])
                codes[codes != MISSING] += len(found.values)
                found.codes[:, schema.discrete.index(name)] = codes
                found.values += names
        weights = own.weights if own else None
        if self._weight:
            weights = np.nan_to_num(rows[:, self.columns[self._weight] + 1], nan=1)
        return Examples(found, np.full(len(rows), MISSING, np.int32), [], weights)

    def copied(self, rows: Floats, own: NDArray[np.object_] | None) -> NDArray[np.object_]:
        """A column for each of the config's `copied_fields`."""
        found = np.empty((len(rows), len(self._copied)), object)
        for place, source in enumerate(self._copied.values()):
            if isinstance(source, Statistic):
                codes, texts = self._coded(rows[:, self.columns[source] + 1])
                found[:, place] = np.array([*map(msgspec.json.decode, texts), None], object)[codes]
            elif own is not None:
                found[:, place] = own[:, source]
        return found

    def strings_in(self, column: Floats) -> NDArray[np.object_]:
        codes, names = self._coded(column)
        return np.array([*names, ""], object)[codes]

    def codes_of(self, strings: Iterable[str]) -> Floats:
        """The blank string is NaN."""
        code = self._strings.code
        return np.array([code(string) if string else np.nan for string in strings], float)

    def _coded(self, column: Floats) -> tuple[Codes, list[str]]:
        given = np.where(np.isnan(column), MISSING, column).astype(np.int32)
        items = self._strings.items
        if len(items) <= 4 * len(given):
            return compact(given, items)
        used, codes = np.unique(given, return_inverse=True)
        names = [items[code] for code in used.tolist() if code != MISSING]
        return (codes - (len(used) - len(names))).astype(np.int32), names

    def _values(self, events: Events, statistic: Statistic, matched: Mask) -> Floats:
        rows, field, sources = events.examples.rows, statistic.field, self._sources
        if field is None:
            return np.ones(1)
        if statistic.reading == "numeric":
            return rows.numbers[:, sources.numeric.index(field)]
        if statistic.reading in ("categorical", "binary"):
            given = np.where(matched, rows.codes[:, sources.discrete.index(field)], MISSING)
            codes, names = compact(given, rows.values)
            return np.append(self.codes_of(names), np.nan)[codes]
        values = np.full(len(rows), np.nan)
        if statistic.reading == "text":
            values[matched] = self.codes_of(rows.texts[matched, sources.text.index(field)])
        elif events.copied is not None:
            column = events.copied[matched, self._fields.copied.index(field)].tolist()
            values[matched] = self.codes_of(map(_as_json, column))
        return values

    def _matched(self, events: Events, place: int | None) -> Mask:
        if place is None or events.matches is None:
            return events.has_features
        return events.matches[:, place]

    def _of(self, name: str, feature: Feature, reading: Kind | Literal["as given"]) -> Statistic:
        assert feature.aggregate
        where = {field: sorted(set(map(fold, values))) for field, values in feature.where.items()}
        spelled = msgspec.json.encode(where, order="sorted").decode()
        kind, half_life = _KINDS[feature.aggregate], milliseconds(feature.half_life)
        statistic = Statistic(kind, feature.field, reading, spelled, half_life)
        self._add(statistic, f"features.{name}.where")
        return statistic

    def _setting(self, key: str) -> int:
        """It goes by its key, so that those who have stopped stay so when the filter changes."""
        if key.startswith("score.") and key not in self._fields.filters:
            return NO_COLUMN
        return self._add(Statistic(LATEST, where=key), key)

    def _add(self, statistic: Statistic, key: str = "") -> int:
        if statistic not in self.columns:
            keys = list(self._fields.filters)
            self._filters[statistic] = keys.index(key) if key in keys else None
            self.columns[statistic] = self.width
            self.width += WIDTHS[statistic.kind]
        return self.columns[statistic]


def _as_json(value: Scalar | None) -> str:
    return "" if is_missing(value) else msgspec.json.encode(value).decode()


def _number(
    aggregate: str | None, statistic: Statistic, columns: Floats, newest: Floats, times: Ints
) -> Floats:
    """`columns` begin with the statistic's."""
    if statistic.kind == SUM:
        decay = np.exp2((newest - times) / statistic.half_life) if statistic.half_life else 1
        return np.clip(columns[:, 0] * decay, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    if statistic.kind in (LATEST, EARLIEST):
        return (times - columns[:, 0]) / DAY
    return np.sqrt(columns[:, 2]) if aggregate == "std" else columns[:, 1]
