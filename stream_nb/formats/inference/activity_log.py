"""The plan for an activity log: running features, a schedule, and labels from its events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stream_nb.columns.fields import Fields
from stream_nb.columns.values import fold
from stream_nb.errors import ConfigError
from stream_nb.formats.files.source import FileError
from stream_nb.formats.files.table import plain
from stream_nb.formats.inference.event_types import EventTypes, sort_types
from stream_nb.formats.inference.label_classes import with_default
from stream_nb.formats.inference.pace import (
    duration,
    forgetting_time,
    measure_pace,
    scoring_period,
)
from stream_nb.formats.inference.plan import Plan, Setting, counted
from stream_nb.formats.inference.roles import MAX_TYPES, recurs
from stream_nb.formats.inference.running_features import Proposal, of_types
from stream_nb.formats.inference.sample import Sample
from stream_nb.formats.inference.sampling import Request, check_numbers
from stream_nb.formats.inference.time_columns import time_settings
from stream_nb.formats.inference.timelines import read_timelines
from stream_nb.model.kind_inference import named_like_an_id


def has_only_label_rows(sample: Sample, id_field: str, time: str, type_field: str | None) -> bool:
    """Whether the label is on rows of its own, which share no field or type with the others."""
    labelled = sample.columns.get(sample.label or "", {}).keys()
    for name, column in sample.columns.items():
        inside = {fold(cell) for row, cell in column.items() if row in labelled}
        outside = {fold(cell) for row, cell in column.items() if row not in labelled}
        if name == type_field:
            if inside & outside:
                return False
        elif inside and outside and name not in (id_field, time):
            is_event_id = len(column) == sample.size and named_like_an_id(name)
            if len(inside | outside) > 1 and not (is_event_id and not recurs(column)):
                return False
    return True


def plan_log(
    request: Request, samples: Sequence[Sample], fields: Fields, classes: dict[str, int]
) -> Plan | None:
    """None if the first of `samples` is no log. The only feature of `fields` is the type, if any.

    `classes` are those of `fields.label`.
    """
    assert fields.id and fields.time
    type_field = next(iter(fields.features), None)
    timelines = [read_timelines(request, each.path, fields, request.columns) for each in samples]
    if not (pace := measure_pace(timelines[0])):
        return None
    counts = sum((each.types for each in timelines), Counter[str]())
    if len(counts) > 2 * MAX_TYPES:
        raise ConfigError(f"{type_field} has {len(counts):,} values, too many to be event types")
    label_types = {name for each in timelines for name in each.label_types}
    types = sort_types(type_field, counts, label_types, request.churn)
    if types.excluded and not types.activity:
        raise FileError(samples[0].path, "every event is churn or a campaign's; none is activity")
    for_silence = not (classes or types.churn)
    wait = pace.wait(for_silence)

    proposal = Proposal(types, *map(duration, pace.half_lives(wait)))
    proposal.add_counts()
    sample = _merged(samples)
    roles = fields.id, fields.time, fields.label, type_field
    names = [name for name in sample.columns if name not in roles]
    proposal.add_fields(sample, fields.id, fields.label, names)
    for each in samples:
        check_numbers(each, proposal.numbers)

    when = f"when the event happened; these span {duration(pace.span)}"
    events = {
        "id": Setting(fields.id, "the customer, and the key of their records"),
        **time_settings(fields.time, fields.time_format, when),
    }
    plan = Plan(sample, events, proposal.features, proposal.left_out | sample.unusable)
    plan.positive_class = "yes"
    plan.score = _score(types, wait, for_silence, duration(pace.usual_gap))
    plan.labels["wait"] = Setting(duration(wait), "a score is the risk of churn within this time")
    if fields.label:
        events["label"] = Setting(fields.label, "settles the customer's waiting predictions")
        with_default(plan, classes)
    elif for_silence:
        request.tell(
            f"Read as an activity log, with churn as {duration(wait)} of silence. If churn is a "
            "column, a file or a type of event, name it with --label, --labels or --churn."
        )
        note = f"of those who came back, 80% were never away for over {duration(pace.long_gap)}"
        plan.labels["wait"] = Setting(duration(wait), f"churn is this much silence; {note}")
        active = of_types(type_field, types.activity if types.excluded else [])
        note = "if a type of event means churn, give init --churn TYPE" if type_field else ""
        plan.labels |= {"when": Setting({"no": active}, note), "default": Setting("yes")}
        plan.classes = {"no": "came back", "yes": "stayed silent"}
    else:
        churn = of_types(type_field, types.churn)
        note = "if another type means churn, give init --churn TYPE"
        plan.labels |= {"when": Setting({"yes": churn}, note), "default": Setting("no")}
        plan.classes = {"no": "", "yes": counted(sum(counts[n] for n in types.churn), "event")}
    if types.contact:
        treated = of_types(type_field, types.contact)
        plan.labels["treated"] = Setting(treated, "if these are a campaign against churn", True)
        plan.labels["holdout"] = Setting(0.1, "and the share that it must leave alone", True)
    return plan


def _score(types: EventTypes, wait: int, for_silence: bool, gap: str) -> dict[str, Setting]:
    score = {"every": Setting(duration(scoring_period(wait)), f"visits are about {gap} apart")}
    if types.churn:
        score["stop"] = Setting(of_types(types.field, types.churn), "no scores after this")
    if types.churn and types.resume:
        score["resume"] = Setting(of_types(types.field, types.resume), "until this")
    forget = duration(forgetting_time(wait, for_silence))
    return score | {"forget_after": Setting(forget, "of silence; the customer is then deleted")}


def _merged(samples: Sequence[Sample]) -> Sample:
    """One after the other. A table's columns take the spelling of the files before it."""
    merged = replace(samples[0], total=0, size=0, columns={}, unusable={})
    for sample in samples:
        known = {plain(name): name for name in merged.columns} if sample.is_table else {}
        for name, cells in sample.columns.items():
            column = merged.columns.setdefault(known.get(plain(name), name), {})
            column.update((merged.size + row, cell) for row, cell in cells.items())
        merged.total += sample.total
        merged.size += sample.size
        merged.unusable |= sample.unusable
    return merged
