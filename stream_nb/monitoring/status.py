"""What a running service knows about itself, beyond the outcomes of its batches.

The loop replaces it whole, so another thread sees one consistent moment, of committed work.
"""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from stream_nb.clock import Clock
from stream_nb.model.feature_summary import FeatureSummary

ServiceState = Literal["connecting", "restoring", "running", "stopping"]


@dataclass(frozen=True)
class ModelStatus:
    version: int = 0
    last_learned: float | None = None  # epoch seconds
    reloads: int = 0  # from its log, the first load included
    foreign_examples: int = 0  # learned from other replicas
    vocabulary: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # held, evicted
    features: tuple[FeatureSummary, ...] = ()


class KeptSnapshot(msgspec.Struct, frozen=True):
    """An entry of the model's history, as it is stored."""

    id: str
    time: float  # epoch seconds
    examples: int
    log_loss: float | None  # of the recent labels
    cause: str  # the command that was about to replace the model, if any
    label: str  # what it predicts
    size: int
    start: int  # the offsets between which its pieces lie
    end: int = 0  # until they are all written

    @property
    def is_whole(self) -> bool:
        return self.end > 0


@dataclass(frozen=True)
class Status:
    state: ServiceState = "connecting"
    model: ModelStatus = ModelStatus()
    last_commit: float | None = None  # epoch seconds
    commits: int = 0
    partitions: int = 0  # assigned to this replica
    lag: int = 0  # unread records in those partitions
    expired_records: int = 0  # deleted from an input topic before they were read
    last_expired: float = 0  # when that was last found, in epoch seconds
    failures: int = 0  # times that it went back to what was committed
    customers: int = 0  # with running features
    schedule_time: float | None = None  # epoch seconds; in the partition that is furthest behind
    waiting: int = 0  # predictions that wait for a label
    label_clock_lag: float | None = None  # seconds by which labels trail events
    misaligned: bool = False  # events and labels are not partitioned alike
    registry_away: bool = False  # work waits for Schema Registry
    history: Sequence[KeptSnapshot] = ()  # oldest first
    history_failing: bool = False
    stuck_at: float = math.inf  # on the monotonic clock, unless the loop makes progress before
    clock: Clock = field(default=time, repr=False)

    @property
    def healthy(self) -> bool:
        return self.clock.monotonic() < self.stuck_at

    @property
    def ready(self) -> bool:
        return self.state == "running" and self.healthy and not self.registry_away
