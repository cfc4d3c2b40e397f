"""What replicas tell each other about labels, through the model log."""

import msgspec

from stream_nb.columns.batch import NEVER

Facts = frozenset[str]  # of how records are keyed; see `partitioning`


class LabelReport(msgspec.Struct, frozen=True, omit_defaults=True):
    """From the owner of one partition. The field names are part of the stored format."""

    label_time: int | None = None  # the newest that is corroborated
    event_keying: Facts | None = None
    label_keying: Facts | None = None
    last_label: int = NEVER
    stated: int = NEVER
    in_history: bool = False  # it is amid a merged backlog, which it trusts
    # As in `Delivery`:
    gapless_until: int = NEVER
    disordered_at: float = 0.0
    overdue_at: float = 0.0


Reports = dict[int, LabelReport]  # by partition
