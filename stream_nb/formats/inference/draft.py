"""A plan, written out as a commented config."""

import re
from collections.abc import Iterator

import yaml

from stream_nb.columns.values import TRUE, meaning
from stream_nb.formats.inference.infer import Inference
from stream_nb.model.settings import DEFAULTS

_NOTE_COLUMN = 36


def draft(plan: Inference, name: str, command: str) -> str:
    """`name` names the service, and `command` is the replay that tries the config."""
    name = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-") or "stream-nb"
    sample = plan.sample
    basis = f"{sample.total:,} rows"
    if sample.size < sample.total:
        basis = f"{sample.size:,} of {basis}"
    lines = [
        _comment(f"Inferred from {basis}. Check the features, save this as config.yaml, then:"),
        _comment(f"  {command}"),
        "",
        _line(f"name: {_scalar(name)}", "the consumer group, and the prefix of its own topics"),
        "",
        _line("kafka:", "for run, send and tail; replay needs none of it"),
        "  bootstrap_servers: localhost:9092",
        f"  input_topics: [{name}-events]",
        f"  output_topic: {name}-predictions",
        "",
        *_events(plan),
        "",
        *_features(plan),
        "",
        *_model(plan),
    ]
    return "\n".join(lines) + "\n"


def _events(plan: Inference) -> Iterator[str]:
    yield "events:"
    yield _line(f"  label: {_scalar(plan.label)}", "an event that has it is scored, then learned")
    if plan.id:
        yield _line(f"  id: {_scalar(plan.id)}", "copied into each prediction")
    else:
        yield _line("  # id:", "default: the record's key; in a file, the row number")
    if plan.time:
        yield _line(f"  time: {_scalar(plan.time)}", "when the event happened")


def _features(plan: Inference) -> Iterator[str]:
    yield "# Delete any feature that is not yet known when the prediction is needed."
    yield _line("features:", "numeric, categorical, binary or text")
    for name, (kind, note) in plan.features.items():
        yield _line(f"  {_scalar(name)}: {kind}", note)
    if plan.left_out:
        yield "  # Left out:"
    for name, why in plan.left_out.items():
        yield "  " + _comment(f"  {name}: {why}")


def _model(plan: Inference) -> Iterator[str]:
    classes = plan.classes
    if len(classes) < 2:
        yield _comment(
            f"The file has one class only, {min(classes)}. Others are found as they come."
        )
        return
    yield "model:"
    yield _line("  classes:", "any other label is rejected; delete the list to allow new ones")
    for name, count in classes.items():
        yield _line(f"    - {_scalar(name)}", f"{count:,} row{'s' * (count != 1)}")
    for name in plan.placeholders:
        yield "    " + _comment(f"Rows labelled {name} are rejected. If that is a class, add it.")
    if len(classes) == 2:
        positive = min(classes, key=lambda name: (meaning(name) != TRUE, classes[name]))
        yield f"  positive_class: {_scalar(positive)}"
        yield _line(f"  threshold: {DEFAULTS.threshold}", "predict it from this probability up")
    if len(classes) > DEFAULTS.max_classes:
        yield f"  max_classes: {len(classes)}"


def _scalar(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_]([\w .-]*\w)?", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 20).rstrip("\n")


def _line(setting: str, note: str) -> str:
    return f"{setting:<{_NOTE_COLUMN}}  {_comment(note)}" if note else setting


def _comment(text: str) -> str:
    """A line break or a control character in the file's text must not end the comment."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)
