"""A plan, written out as a commented config."""

import re
from collections.abc import Collection, Iterator, Sequence

import yaml

from stream_nb.config import Cluster
from stream_nb.formats.inference.plan import DurationText, Plan, Setting, Value
from stream_nb.model.settings import DEFAULTS

_NOTE_COLUMN = 36


def draft(
    plan: Plan, name: str, command: str, cluster: Cluster | None = None, topics: Sequence[str] = ()
) -> str:
    """`name` names the service, and `command` tries the config."""
    name = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-") or "stream-nb"
    sample = plan.sample
    basis = f"{sample.total:,} rows"
    if sample.size < sample.total:
        basis = f"{sample.size:,} of {basis}"
    lines = [
        _comment(f"Inferred from {basis}. Check the features, save this as config.yaml, then:"),
        _comment(f"  {command}"),
        "",
        _line(f"name: {_scalar(name)}", "the consumer group; scores go to NAME-predictions"),
        "",
        *_cluster(cluster or Cluster(), name, topics),
    ]
    for section in (
        _section("events", plan.events),
        _features(plan),
        _section("score", plan.score),
        _section("labels", plan.labels),
        _model(plan),
        _output(plan),
    ):
        if more := list(section):
            lines += ["", *more]
    return "\n".join(lines) + "\n"


def _cluster(cluster: Cluster, name: str, topics: Sequence[str]) -> Iterator[str]:
    """Properties may be secrets, so they are only named."""
    kafka, registry = cluster.kafka, cluster.schema_registry
    yield _line("kafka:", "for run, send and tail; replay needs none of it")
    yield f"  bootstrap_servers: {_scalar(kafka.bootstrap_servers)}"
    if "client" in kafka.model_fields_set:
        yield f"  client: {kafka.client}"
    yield f"  input_topics: {_flow(list(topics) or [f'{name}-events'])}"
    yield from _properties(kafka.properties)
    if registry:
        yield from ("", "schema_registry:", f"  url: {_scalar(registry.url)}")
        yield from _properties(registry.properties)


def _properties(names: Collection[str]) -> Iterator[str]:
    if names:
        yield "  " + _comment(f"Add these properties, here or by environment: {', '.join(names)}")


def _section(name: str, settings: dict[str, Setting], note: str = "") -> Iterator[str]:
    if settings:
        yield _line(f"{name}:", note)
    for key, (value, why, is_suggestion) in settings.items():
        text = f"{_scalar(key)}:" if value is None else f"{_scalar(key)}: {_flow(value)}"
        yield _line(f"  {_comment(text) if is_suggestion else text}", why)


def _features(plan: Plan) -> Iterator[str]:
    if plan.score:
        yield "# Delete any feature whose field was filled in after the time of its event."
        note = "for each customer; an event that is half_life old weighs half"
    else:
        yield "# Delete any feature that is not yet known when the prediction is needed."
        note = "numeric, categorical, binary or text"
    yield from _section("features", plan.features, note)
    if plan.left_out:
        yield "  # Left out:"
    for name, why in plan.left_out.items():
        yield "  " + _comment(f"  {name}: {why}")


def _model(plan: Plan) -> Iterator[str]:
    classes = plan.classes
    if len(classes) < 2:
        yield _comment(
            f"The file has one class only, {min(classes)}. Others are found as they come."
        )
        return
    yield "model:"
    yield _line("  classes:", "any other label is rejected; delete the list to allow new ones")
    for name, note in classes.items():
        yield _line(f"    - {_scalar(name)}", note)
    for name in plan.placeholders:
        yield "    " + _comment(
            f"Rows labelled {name} count as unlabelled. If that is a class, add it."
        )
    if len(classes) == 2 and plan.positive_class:
        yield f"  positive_class: {_scalar(plan.positive_class)}"
        yield _line(f"  threshold: {DEFAULTS.threshold}", "predict it from this probability up")
    if len(classes) > DEFAULTS.max_classes:
        yield f"  max_classes: {len(classes)}"


def _output(plan: Plan) -> Iterator[str]:
    if len(plan.classes) == 2 and plan.positive_class:
        yield "output:"
        yield _line("  reasons: 3", "the features that raise a score most")
        yield _line("  reasons_for: positive", "")
        yield _line(
            "  # latest_topic: latest-scores", "each id's newest score, for `stream-nb top`"
        )


def _flow(value: Value) -> str:
    """On one line."""
    if isinstance(value, DurationText):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_scalar, value)) + "]"
    return _scalar(value) if isinstance(value, str) else str(value)


def _scalar(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_]([\w .-]*\w)?(:\d+)?", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 20).rstrip("\n")


def _line(setting: str, note: str) -> str:
    return f"{setting:<{_NOTE_COLUMN}}  {_comment(note)}" if note else setting


def _comment(text: str) -> str:
    """A line break or a control character in the file's text must not end the comment."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)
