"""What a running service knows about itself, beyond the outcomes of its batches."""

from collections.abc import Callable
from dataclasses import dataclass, field

from stream_nb.model.summary import FeatureSummary


@dataclass
class Status:
    """Written by the service loop and read by the HTTP threads."""

    ready: bool = False  # restored and connected
    model_version: int = 0
    last_learned: float | None = None  # epoch seconds
    last_commit: float | None = None  # epoch seconds
    commits: int = 0
    reloads: int = 0  # of the model from its log, the first one included
    foreign_examples: int = 0  # learned from other replicas
    partitions: int = 0  # assigned to this replica
    lag: int = 0  # unread records in those partitions
    expired_records: int = 0  # deleted from an input topic before they were read
    waiting: int = 0  # predictions that wait for a label
    label_clock_lag: float | None = None  # seconds by which labels trail events
    misaligned: bool = False  # events and labels are not partitioned alike
    vocabulary: dict[str, tuple[int, int]] = field(default_factory=dict)  # held, evicted
    describe: Callable[[], list[FeatureSummary]] = list  # safe to call from any thread
