"""Looking up offsets, the same for both clients: every partition answers, or the call fails."""

import time
from collections.abc import Collection

from stream_nb.kafka.protocols import CALL_SECONDS, KafkaFailure, Offsets, Partition

EARLIEST, LATEST = -2, -1  # Kafka's own codes, in place of a time
ATTEMPT_SECONDS = 2.0


class OffsetLookup:
    def first_offsets(self, partitions: Collection[Partition]) -> Offsets:
        return self._all_answers(partitions, EARLIEST)

    def end_offsets(self, partitions: Collection[Partition], stable: bool = False) -> Offsets:
        return self._all_answers(partitions, LATEST, stable)

    def offsets_at(self, partitions: Collection[Partition], milliseconds: int) -> Offsets:
        found = self._all_answers(partitions, milliseconds)
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def _ask(self, partitions: Collection[Partition], when: int, stable: bool) -> Offsets:
        """One attempt, which may leave partitions out. -1 says that none is that new."""
        raise NotImplementedError

    def _all_answers(
        self, partitions: Collection[Partition], when: int, stable: bool = False
    ) -> Offsets:
        """A leader that moves does not answer for a while, so ask again."""
        found: Offsets = {}
        deadline = time.monotonic() + CALL_SECONDS
        while missing := [partition for partition in partitions if partition not in found]:
            if time.monotonic() > deadline:
                raise KafkaFailure(f"the leader of {missing[0]} does not tell its offsets")
            answers = self._ask(missing, when, stable)
            found |= {p: offset for p, offset in answers.items() if max(offset, when) >= 0}
            if len(found) < len(partitions):
                time.sleep(0.05)
        return found
