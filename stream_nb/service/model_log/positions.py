"""What the model log records besides the model: what it predicts, and how far the input is read."""

from typing import NamedTuple

from msgspec import Struct, field

from stream_nb.errors import ConfigError
from stream_nb.kafka.protocols import Partition


class Target(Struct, frozen=True):
    label: str | None
    classes: list[str]

    def check_label(self, label: str | None, topic: str) -> None:
        if label and self.label and label != self.label:
            raise ConfigError(
                f"the model in {topic} predicts {self.label!r}, but events.label is {label!r}. "
                "Give this config a name of its own. If the field was only renamed, run "
                "`stream-nb model export` and then `model import` with this config."
            )


class Position(NamedTuple):
    """The next record to read in one input partition."""

    topic: str
    number: int
    topic_id: str
    offset: int

    @property
    def partition(self) -> Partition:
        return Partition(self.topic, self.number)


class MonitorState(Struct, frozen=True):
    partitions: list[int]  # of the input, which it watched
    is_alarmed: bool
    data: bytes


class Progress(Struct, omit_defaults=True):
    """In an entry, only what has changed. In a snapshot, all of it."""

    target: Target | None = None
    positions: list[Position] = field(default_factory=list)
    topic_times: dict[str, int] = field(default_factory=dict)  # see `ScheduleTracker.own_times`
    outputs: list[str] = field(default_factory=list)  # the topics that this name has written to
    resent: dict[str, int] = field(default_factory=dict)  # offsets of rejected records, by reason
    monitors: list[MonitorState] = field(default_factory=list)  # oldest first
