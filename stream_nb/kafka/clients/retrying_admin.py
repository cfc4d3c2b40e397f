"""The admin calls, the same for both clients: each is tried again while a broker fails over."""

import time
from collections.abc import Callable, Collection, Mapping

from stream_nb.kafka.protocols import (
    FAILOVER_SECONDS,
    KafkaFailure,
    Offsets,
    Partition,
    Refused,
    TopicInfo,
)

EARLIEST, LATEST = -2, -1  # Kafka's own codes, in place of a time
ATTEMPT_SECONDS = 2.0
TRIM_SECONDS = 0.5  # the leader trims at once, and then waits this long for its followers
_PAUSE_SECONDS = 0.1
DEFAULT_REPLICAS = "default.replication.factor"


class RetryingAdmin:
    """A client adds the methods that make one attempt. Every one is safe to repeat."""

    def __init__(self, seen: set[str]) -> None:
        """`seen` is shared by a client's connections: the topics that have been found."""
        self._seen = seen

    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        """One broker may not yet have heard of a topic that another has shown us."""
        wanted, deadline = set(topics), time.monotonic() + ATTEMPT_SECONDS
        while True:
            found = self._retry(lambda: self._describe(list(wanted))) if wanted else {}
            lost = (wanted & self._seen) - found.keys()
            if not lost or time.monotonic() > deadline:
                self._seen -= lost
                self._seen.update(found)
                return found
            time.sleep(_PAUSE_SECONDS)

    def default_replicas(self) -> int | None:
        try:
            value = self._retry(self._broker_settings).get(DEFAULT_REPLICAS)
        except Refused:
            return None
        return int(value) if value else None

    def create_topic(
        self, topic: str, partitions: int, replicas: int | None, settings: Mapping[str, str]
    ) -> None:
        self._retry(lambda: self._create(topic, partitions, replicas or -1, dict(settings)))

    def topic_settings(self, topic: str) -> dict[str, str]:
        return self._retry(lambda: self._topic_settings(topic))

    def first_offsets(self, partitions: Collection[Partition]) -> Offsets:
        return self._all_offsets(partitions, EARLIEST)

    def end_offsets(self, partitions: Collection[Partition], stable: bool = False) -> Offsets:
        return self._all_offsets(partitions, LATEST, stable)

    def offsets_at(self, partitions: Collection[Partition], milliseconds: int) -> Offsets:
        found = self._all_offsets(partitions, milliseconds)
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def trim(self, partition: Partition, offset: int) -> None:
        self._retry(lambda: self._trim(partition, offset))

    def _all_offsets(
        self, partitions: Collection[Partition], when: int, stable: bool = False
    ) -> Offsets:
        """Every partition answers, or the call fails."""
        found: Offsets = {}

        def ask() -> Offsets:
            answers = self._offsets([p for p in partitions if p not in found], when, stable)
            found.update({p: offset for p, offset in answers.items() if max(offset, when) >= 0})
            if missing := [partition for partition in partitions if partition not in found]:
                raise KafkaFailure(f"the leader of {missing[0]} does not tell its offsets")
            return found

        return self._retry(ask) if partitions else {}

    def _retry[T](self, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + FAILOVER_SECONDS
        while True:
            try:
                return attempt()
            except Exception as error:
                failure = error if isinstance(error, KafkaFailure) else self._translate(error)
                if not isinstance(failure, KafkaFailure) or time.monotonic() > deadline:
                    raise failure from None
            time.sleep(_PAUSE_SECONDS)
            self._refresh()

    def _translate(self, error: Exception) -> Exception:
        raise NotImplementedError

    def _refresh(self) -> None:
        """Forget which brokers lead, since they may have died. It never fails."""
        raise NotImplementedError

    def _describe(self, topics: list[str]) -> dict[str, TopicInfo]:
        raise NotImplementedError

    def _broker_settings(self) -> dict[str, str]:
        raise NotImplementedError

    def _create(self, topic: str, partitions: int, replicas: int, settings: dict[str, str]) -> None:
        raise NotImplementedError

    def _topic_settings(self, topic: str) -> dict[str, str]:
        raise NotImplementedError

    def _offsets(self, partitions: Collection[Partition], when: int, stable: bool) -> Offsets:
        """It may leave partitions out. -1 says that no record is that new."""
        raise NotImplementedError

    def _trim(self, partition: Partition, offset: int) -> None:
        raise NotImplementedError
