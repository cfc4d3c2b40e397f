"""Snapshots that are kept for a while in a compacted topic, so that a mistake can be undone.

| Key        | Partition | Value                                   |
|------------|-----------|-----------------------------------------|
| `ID`       | The first | What the snapshot is: a `KeptSnapshot`  |
| `ID/PIECE` | The last  | A part of its bytes, compressed by zstd |

Nothing here is in a transaction, so a refusal cannot spoil the service's. Instead a snapshot is
listed before its pieces are written, and again once they are all there.
"""

import math
import secrets
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import closing, contextmanager

import msgspec

from stream_nb.clock import Clock
from stream_nb.columns.framing import Frame
from stream_nb.config import Config
from stream_nb.errors import FormatError, StreamNBError
from stream_nb.kafka.consuming import Heartbeat, read_to
from stream_nb.kafka.protocols import Admin, Client, Partition, Producer, Refused
from stream_nb.kafka.topics import COMPACTED, ensure_topic, replication_factor
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.monitoring.status import KeptSnapshot
from stream_nb.service.model_log.entries import PIECE_BYTES

HOUR, DAY = 3_600, 86_400
MAX_BYTES = 2 << 30  # of all that are kept, before compression

_FRAME = Frame("entry of the model's history", b"SNBH", 1)
_PIECES_IN_FLIGHT = 16


class History:
    def __init__(
        self,
        config: Config,
        client: Client,
        admin: Admin,
        clock: Clock,
        heartbeat: Heartbeat = lambda: None,
    ) -> None:
        self._config, self._topic = config, config.history_topic
        self._client, self._admin, self._clock, self._heartbeat = client, admin, clock, heartbeat

    def snapshots(self) -> list[KeptSnapshot]:
        """Oldest first."""
        with self._advising():
            return [each for each in self._listed() if each.is_whole]

    def create(self) -> None:
        admin, config = self._admin, self._config
        if not admin.describe([self._topic]):
            with self._advising():
                replicas = replication_factor(admin, config.kafka, config.input_topics)
                ensure_topic(admin, self._topic, 2, replicas, *COMPACTED)

    def keep(self, model: Model, label: str, cause: str, loss: float | None) -> list[KeptSnapshot]:
        """Also drops those that are due to go, and returns the rest, of which this is the last."""
        self.create()
        with self._advising():
            return self._keep(model, label, cause, loss)

    def fetch(self, kept: KeptSnapshot) -> bytes:
        partition, pieces = self._data_partition(), dict[bytes, bytes | None]()
        keys = _piece_keys(kept)
        first = self._admin.first_offsets([partition])[partition]
        for key, value in self._records(partition, max(first, kept.start), kept.end):
            if key.startswith(f"{kept.id}/".encode()):
                pieces[key] = value
        if not all(map(pieces.get, keys)):
            raise StreamNBError(f"the snapshot {kept.id} is no longer whole in {self._topic}")
        try:
            return b"".join(zstd.decompress(pieces.pop(key) or b"") for key in keys)
        except zstd.ZstdError:
            raise FormatError(f"the snapshot {kept.id} is damaged") from None

    @contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            raise Refused(
                f"{refusal}. Grant Create, Read and Write on the topic {self._topic}, "
                "or set model.history: 0"
            ) from None

    def _keep(self, model: Model, label: str, cause: str, loss: float | None) -> list[KeptSnapshot]:
        config, admin = self._config, self._admin
        earlier, place = self._listed(), self._data_partition()
        data, start = memoryview(snapshot.dumps(model)), admin.end_offsets([place])[place]
        facts = self._clock.time(), model.version, loss, cause, label, len(data), start
        new = KeptSnapshot(secrets.token_hex(4), *facts)
        with closing(self._client.producer(None)) as producer:
            self._list(producer, new)
            for n, key in enumerate(_piece_keys(new)):
                piece = zstd.compress(data[n * PIECE_BYTES : (n + 1) * PIECE_BYTES], 1)
                producer.send(self._topic, [key], [piece], place.number)
                if (n + 1) % _PIECES_IN_FLIGHT == 0:
                    producer.flush()
                    self._heartbeat()
            producer.flush()
            new = msgspec.structs.replace(new, end=admin.end_offsets([place])[place])
            self._list(producer, new)
            kept = worth_keeping([*earlier, new], config.model.history.total_seconds())
            for old in (each for each in earlier if each not in kept):
                keys = _piece_keys(old)
                producer.send(self._topic, keys, [None] * len(keys), place.number)
                producer.flush()
                producer.send(self._topic, [old.id.encode()], [None], 0)
            producer.flush()
        return [each for each in kept if each.is_whole]

    def _list(self, producer: Producer, kept: KeptSnapshot) -> None:
        value = _FRAME.seal(msgspec.msgpack.encode(kept))
        producer.send(self._topic, [kept.id.encode()], [value], 0)
        producer.flush()

    def _listed(self) -> list[KeptSnapshot]:
        if not self._admin.describe([self._topic]):
            return []
        partition = Partition(self._topic, 0)
        [first], [end] = (
            offsets([partition]).values()
            for offsets in (self._admin.first_offsets, self._admin.end_offsets)
        )
        newest = {k: v for k, v in self._records(partition, first, end) if b"/" not in k}
        try:
            bodies = map(_FRAME.open, filter(None, newest.values()))
            found = [msgspec.msgpack.decode(body, type=KeptSnapshot) for body in bodies]
        except msgspec.DecodeError:
            raise FormatError(f"an entry of {self._topic} is damaged") from None
        return sorted(found, key=lambda each: each.time)

    def _data_partition(self) -> Partition:
        return Partition(
            self._topic, self._admin.describe([self._topic])[self._topic].partitions - 1
        )

    def _records(
        self, partition: Partition, start: int, end: int
    ) -> Iterable[tuple[bytes, bytes | None]]:
        if start < end:
            with closing(self._client.consumer()) as consumer:
                consumer.assign({partition: start})
                for found in read_to(consumer, {partition: end}, self._heartbeat, self._clock):
                    yield from zip((k or b"" for k in found.keys), found.values, strict=True)


def worth_keeping(listed: list[KeptSnapshot], seconds: float) -> list[KeptSnapshot]:
    """All for two days; then those before a change, and each day's last. The newest always stays.

    Past `MAX_BYTES`, those go first that lie closest to a neighbour, for their age.
    """
    *older, newest = listed
    now, whole = newest.time, [each for each in older if each.is_whole]
    last_of_day = {each.time // DAY: each for each in whole if not each.cause}
    kept = [
        each
        for each in whole
        if each.time > now - seconds
        and (each.time > now - 2 * DAY or each.cause or each in last_of_day.values())
    ] + [newest]
    while len(kept) > 1 and sum(each.size for each in kept) > MAX_BYTES:
        gaps = [
            (bool(each.cause), (after.time - before) / (now - each.time + HOUR))
            for before, each, after in zip(
                [-math.inf, *(each.time for each in kept)], kept, kept[1:], strict=False
            )
        ]
        del kept[gaps.index(min(gaps))]
    return [each for each in older if not each.is_whole and each.time > now - HOUR] + kept


def _piece_keys(kept: KeptSnapshot) -> list[bytes]:
    return [f"{kept.id}/{n}".encode() for n in range(math.ceil(kept.size / PIECE_BYTES))]
