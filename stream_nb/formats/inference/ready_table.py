"""The plan for a table of ready-made features, with its labels in it or in a second file."""

from itertools import groupby
from typing import get_args

import numpy as np

from stream_nb.columns.batch import MAX_ID_LENGTH
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import Kind
from stream_nb.columns.times import to_milliseconds
from stream_nb.columns.values import meaning
from stream_nb.config import MAX_FEATURES
from stream_nb.formats.files.source import FileError
from stream_nb.formats.inference import kinds
from stream_nb.formats.inference.kinds import Verdict
from stream_nb.formats.inference.label_classes import placeholders, set_classes, with_default
from stream_nb.formats.inference.leaks import find_leak
from stream_nb.formats.inference.pace import duration, label_delays
from stream_nb.formats.inference.plan import Plan, Setting
from stream_nb.formats.inference.sample import Sample
from stream_nb.formats.inference.sampling import Request, check_numbers
from stream_nb.formats.inference.timelines import read_timelines
from stream_nb.model.kind_inference import named_like_an_id, words_of


def plan_table(sample: Sample, label: str, id_field: str | None, time: str | None) -> Plan:
    no_class = placeholders(sample.classes, 2)
    cells = sample.columns.get(label, {})
    labels = {row: meaning(cell) for row, cell in cells.items() if cell not in no_class}
    verdicts = {}
    for name, column in sample.columns.items():
        if name not in (label, id_field, time):
            verdict = kinds.judge(name, sample)
            leak = find_leak(column, labels, verdict.role == "numeric")
            verdicts[name] = Verdict("unused", leak) if leak else verdict
    id_field = id_field or _choose_id(sample, verdicts)
    time = time or _choose_time(sample, verdicts)
    for name, (role, note) in verdicts.items():
        if role in ("id", "time") and len(sample.columns[name]) < sample.size:
            verdicts[name] = Verdict("unused", f"{note} (some rows lack it, so not events.{role})")
    plan = _with_features(sample, {n: v for n, v in verdicts.items() if n not in (id_field, time)})
    plan.events["label"] = Setting(label, "an event that has it is scored, then learned")
    if id_field:
        plan.events["id"] = Setting(id_field, "copied into each prediction")
    else:
        plan.events["id"] = Setting(
            None, "default: the record's key; in a file, the row number", True
        )
    if time:
        plan.events["time"] = Setting(time, "when the event happened")
    set_classes(plan, sample.classes)
    runs = len(list(groupby(labels.values())))
    plan.is_sorted = 1 < runs <= min(2 * len(plan.classes), len(labels) / 10)
    return plan


def plan_late_labels(request: Request, sample: Sample, labels: Sample, fields: Fields) -> Plan:
    assert fields.id and fields.time and fields.label
    names = [name for name in sample.columns if name not in (fields.id, fields.time, fields.label)]
    plan = _with_features(sample, {name: kinds.judge(name, sample) for name in names})
    plan.events = {
        "label": Setting(fields.label, "settles the waiting predictions of its id"),
        "id": Setting(fields.id, "matches labels to predictions"),
        "time": Setting(fields.time, "when the event or the label happened"),
    }
    keys = Fields({}, None, fields.id, fields.time)
    delays = label_delays(
        read_timelines(request, sample.path, keys, request.columns),
        read_timelines(request, labels.path, keys, None),
    )
    if not len(delays):
        problem = f"no label follows a row of {sample.path} with the same {fields.id}"
        raise FileError(labels.path, problem)
    half, most = map(duration, np.quantile(delays, [0.5, 0.99], method="higher"))
    note = f"99% of labels came this soon after their id's latest row, and half within {half}"
    plan.labels["wait"] = Setting(most, note)
    with_default(plan, labels.classes)
    return plan


def _with_features(sample: Sample, verdicts: dict[str, Verdict]) -> Plan:
    usable = [name for name, verdict in verdicts.items() if verdict.role in get_args(Kind)]
    for name in usable[MAX_FEATURES:]:
        verdicts[name] = Verdict("unused", f"is past the limit of {MAX_FEATURES:,} features")
    features = {name: Setting(*verdicts.pop(name)) for name in usable[:MAX_FEATURES]}
    left_out = {name: verdict.note for name, verdict in verdicts.items()} | sample.unusable
    if not features:
        reasons = "".join(f"\n  {name}: {why}" for name, why in list(left_out.items())[:25])
        raise FileError(sample.path, f"no column can be a feature{reasons}")
    check_numbers(sample, [name for name in features if features[name].value == "numeric"])
    return Plan(sample, {}, features, left_out)


def _complete(sample: Sample, verdicts: dict[str, Verdict], role: str) -> list[str]:
    """A row without its id or time is rejected, so only a column without gaps will do."""
    names = [name for name, verdict in verdicts.items() if verdict.role == role]
    return [name for name in names if len(sample.columns[name]) == sample.size]


def _choose_id(sample: Sample, verdicts: dict[str, Verdict]) -> str | None:
    """An id is copied into predictions, so a column that is merely unique must come first."""
    first = next(iter(sample.columns))
    names = [
        name
        for name in _complete(sample, verdicts, "id")
        if (named_like_an_id(name) or name == first)
        and max(map(len, sample.columns[name].values())) <= MAX_ID_LENGTH
    ]
    return min(names, key=lambda name: not named_like_an_id(name), default=None)


def _choose_time(sample: Sample, verdicts: dict[str, Verdict]) -> str | None:
    """The event's own time goes by such a name, or runs in order. A birth date does neither."""
    names = _complete(sample, verdicts, "time")
    named = [name for name in names if words_of(name.split(".")[-1])[0] in kinds.EVENT_TIME_WORDS]
    times = {name: to_milliseconds(list(sample.columns[name].values())) for name in names}
    ordered = [name for name in names if (np.diff(times[name]) >= 0).all()]
    return next(iter(named + ordered), None)
