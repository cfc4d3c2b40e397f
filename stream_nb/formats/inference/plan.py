"""What `init` has decided, before it is written out."""

from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.formats.inference.sample import Sample

Value = str | float | list[str] | dict[str, "Value"]


class DurationText(str):
    """Such as 30d, which needs no quotes."""


class Setting(NamedTuple):
    value: Value | None
    note: str = ""
    is_suggestion: bool = False  # it is written as a comment


@dataclass(slots=True)
class Plan:
    sample: Sample
    events: dict[str, Setting]
    features: dict[str, Setting]
    left_out: dict[str, str]  # with the reason
    classes: dict[str, str] = field(default_factory=dict)  # with a note
    positive_class: str | None = None  # counts if there are two
    score: dict[str, Setting] = field(default_factory=dict)
    labels: dict[str, Setting] = field(default_factory=dict)
    placeholders: list[str] = field(default_factory=list)  # labels that stand for no class
    is_sorted: bool = False  # by class


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
