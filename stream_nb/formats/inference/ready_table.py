"""The plan for a table of ready-made features, with its labels in it or in a second file."""

from itertools import groupby
from typing import get_args

import numpy as np

from stream_nb.columns.batch import MAX_ID_LENGTH, NO_TIME
from stream_nb.columns.fields import Fields
from stream_nb.columns.lists import has_lists
from stream_nb.columns.rows import Kind
from stream_nb.columns.times import to_milliseconds
from stream_nb.columns.values import meaning
from stream_nb.config import MAX_FEATURES
from stream_nb.formats.connect_types import CHANGED_AT
from stream_nb.formats.files.source import FileError
from stream_nb.formats.inference import kinds
from stream_nb.formats.inference.column_names import (
    EVENT_TIME_WORDS,
    names_a_customer,
    names_an_id,
    own_words,
)
from stream_nb.formats.inference.kinds import ColumnRole
from stream_nb.formats.inference.label_classes import set_classes, with_default, with_placeholders
from stream_nb.formats.inference.leaks import find_leak
from stream_nb.formats.inference.model_scores import find_score
from stream_nb.formats.inference.pace import duration, label_delays
from stream_nb.formats.inference.plan import Plan, Setting
from stream_nb.formats.inference.sample import Column, Sample
from stream_nb.formats.inference.sampling import Request, check_numbers
from stream_nb.formats.inference.time_columns import formats_of, time_settings
from stream_nb.formats.inference.timelines import read_timelines

_OWN_TIMES = ("date", "datetime", CHANGED_AT)


def plan_table(sample: Sample, given: Fields) -> Plan:
    """`given` has the label, and any id and time that the user named."""
    label, id_field, time, time_format = given.label, given.id, given.time, given.time_format
    assert label
    classes = with_placeholders(sample)
    known, cells = set(map(meaning, classes)), sample.columns.get(label, {})
    labels = {row: name for row, cell in cells.items() if (name := meaning(cell)) in known}
    names = [name for name in sample.columns if name not in (label, id_field, time)]
    verdicts = {name: _judge(name, sample, label, labels) for name in names}
    id_field = id_field or _choose_id(sample, verdicts)
    if not time:
        time, time_format = _choose_time(sample, verdicts)
    for name, (role, note) in verdicts.items():
        if role in ("id", "time") and len(sample.columns[name]) < sample.size:
            verdicts[name] = ColumnRole(
                "unused", f"{note} (some rows lack it, so not events.{role})"
            )
    plan = _with_features(sample, {n: v for n, v in verdicts.items() if n not in (id_field, time)})
    plan.events["label"] = Setting(label, "an event that has it is scored, then learned")
    if id_field:
        plan.events["id"] = Setting(id_field, "copied into each prediction")
    else:
        plan.events["id"] = Setting(
            None, "default: the record's key; in a file, the row number", True
        )
    if time:
        plan.events |= time_settings(time, time_format, "when the event happened")
    set_classes(plan, classes)
    plan.placeholders = sorted({cell for cell in cells.values() if meaning(cell) not in known})
    runs = len(list(groupby(labels.values())))
    plan.is_sorted = 1 < runs <= min(2 * len(plan.classes), len(labels) / 10)
    return plan


def plan_late_labels(request: Request, sample: Sample, labels: Sample, fields: Fields) -> Plan:
    """`labels` is `sample` itself if they are in one file, on rows of their own."""
    assert fields.id and fields.time and fields.label
    names = [name for name in sample.columns if name not in (fields.id, fields.time, fields.label)]
    plan = _with_features(sample, {name: kinds.judge(name, sample) for name in names})
    plan.events = {
        "label": Setting(fields.label, "settles the waiting predictions of its id"),
        "id": Setting(fields.id, "matches labels to predictions"),
        **time_settings(fields.time, fields.time_format, "when the event or the label happened"),
    }
    keys = fields._replace(features={}, label=None)
    if labels is sample:  # then a row to be scored follows itself, with no delay
        scored = read_timelines(request, sample.path, fields._replace(features={}), request.columns)
        delays = label_delays(scored, read_timelines(request, sample.path, keys, request.columns))
        delays = delays[delays > 0]
    else:
        scored = read_timelines(request, sample.path, keys, request.columns)
        delays = label_delays(scored, read_timelines(request, labels.path, keys, None))
    if not len(delays):
        problem = f"no label follows a row of {sample.path} with the same {fields.id}"
        raise FileError(labels.path, problem)
    half, most = map(duration, np.quantile(delays, [0.5, 0.99], method="higher"))
    note = f"99% of labels came this soon after their id's latest row, and half within {half}"
    plan.labels["wait"] = Setting(most, note)
    with_default(plan, labels.classes)
    return plan


def _judge(name: str, sample: Sample, label: str, labels: Column) -> ColumnRole:
    verdict, column = kinds.judge(name, sample), sample.columns[name]
    is_measured = verdict.role == "numeric" or has_lists(list(column.values()))
    if leak := find_leak(column, labels, is_measured):
        return ColumnRole("unused", f"gives the label away: {leak}")
    if verdict.role in get_args(Kind) and (
        why := find_score(name, column, label, labels, sample.columns)
    ):
        return ColumnRole("unused", why)
    return verdict


def _with_features(sample: Sample, verdicts: dict[str, ColumnRole]) -> Plan:
    usable = [name for name, verdict in verdicts.items() if verdict.role in get_args(Kind)]
    for name in usable[MAX_FEATURES:]:
        verdicts[name] = ColumnRole("unused", f"is past the limit of {MAX_FEATURES:,} features")
    features = {name: Setting(*verdicts.pop(name)) for name in usable[:MAX_FEATURES]}
    left_out = {name: verdict.note for name, verdict in verdicts.items()} | sample.unusable
    if not features:
        reasons = "".join(f"\n  {name}: {why}" for name, why in list(left_out.items())[:25])
        raise FileError(sample.path, f"no column can be a feature{reasons}")
    check_numbers(sample, [name for name in features if features[name].value == "numeric"])
    return Plan(sample, {}, features, left_out)


def _complete(sample: Sample, verdicts: dict[str, ColumnRole], role: str) -> list[str]:
    """A row without its id or time is rejected, so only a column without gaps will do."""
    names = [name for name, verdict in verdicts.items() if verdict.role == role]
    return [name for name in names if len(sample.columns[name]) == sample.size]


def _choose_id(sample: Sample, verdicts: dict[str, ColumnRole]) -> str | None:
    """An id is copied into predictions, so a column that is merely unique must come first."""
    first = next(iter(sample.columns))
    names = [
        name
        for name in _complete(sample, verdicts, "id")
        if (names_an_id(name) or name == first)
        and max(map(len, sample.columns[name].values())) <= MAX_ID_LENGTH
    ]
    return min(
        names, key=lambda name: (not names_a_customer(name), not names_an_id(name)), default=None
    )


def _choose_time(sample: Sample, verdicts: dict[str, ColumnRole]) -> tuple[str | None, str | None]:
    """The event's own time goes by such a name, or runs in order. A birth date does neither."""
    named, ordered = [], []
    for name in _complete(sample, verdicts, "time"):
        cells = list(sample.columns[name].values())
        found = formats_of(name, cells)
        times = to_milliseconds(cells, time_format := found.only if found else None)
        if NO_TIME in times:
            verdicts[name] = ColumnRole("unused", "is a time, but not in every row")
        elif own_words(name)[0] in EVENT_TIME_WORDS or name.lower() in _OWN_TIMES:
            named.append((name, time_format))
        elif (np.diff(times) >= 0).all():
            ordered.append((name, time_format))
    return next(iter(named + ordered), (None, None))
