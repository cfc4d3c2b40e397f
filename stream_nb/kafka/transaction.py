"""One stretch of work. Its predictions, rejections, examples and offsets commit together."""

import time

from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome
from stream_nb.events.batch import Records, Rejection
from stream_nb.events.encoder import encode
from stream_nb.events.limits import MAX_EVENT_BYTES, MAX_ID_LENGTH
from stream_nb.kafka.model_log.log import ModelLog
from stream_nb.kafka.port import Assignment, Batch, Headers, Offsets, Partition, Writer
from stream_nb.model.rows import Examples


class Transaction:
    def __init__(self, config: Config, writer: Writer) -> None:
        self._config, self._writer = config, writer
        self.outcomes: list[Outcome] = []
        self.began = time.monotonic()
        writer.begin()

    def add(self, batch: Batch, records: Records, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        keys = records.keys or []
        if len(outcome.scored):
            if len(outcome.scored) < len(keys):
                keys = list(map(keys.__getitem__, outcome.scored.positions.tolist()))
            predictions = encode(outcome.scored, outcome.scores)
            self._writer.send(self._config.output_topic, keys, predictions)
        if outcome.rejections:
            self._reject(batch, records, outcome.rejections)

    def commit(self, model_log: ModelLog, offsets: Offsets, assignment: Assignment) -> None:
        """Offsets go with every commit, moved or not: they are what fences a deposed replica."""
        if learned := [outcome.learned for outcome in self.outcomes if len(outcome.learned)]:
            model_log.write_examples(self._writer, Examples.concat(learned))
        self._writer.send_offsets(offsets, assignment)
        self._writer.commit()

    def _reject(self, batch: Batch, records: Records, rejections: list[Rejection]) -> None:
        """Copies are cut to the limits, or one huge record would fail every commit."""
        positions = [rejection.position for rejection in rejections]
        keys = records.keys or []
        self._writer.send(
            self._config.rejected_topic,
            [(key := keys[at]) and key[:MAX_ID_LENGTH] for at in positions],
            [(records.values[at] or b"")[:MAX_EVENT_BYTES] for at in positions],
            headers=list(map(_headers, rejections, batch.places(positions))),
        )


def _headers(rejection: Rejection, place: tuple[Partition, int]) -> Headers:
    (topic, number), offset = place
    return [
        ("reason", rejection.reason.encode()),
        ("detail", rejection.detail.encode()),
        ("topic", topic.encode()),
        ("partition", b"%d" % number),
        ("offset", b"%d" % offset),
    ]
