"""What a batch changes in `output.latest_topic`, which holds each id's newest score."""

from collections.abc import Sequence
from itertools import compress
from operator import itemgetter

import numpy as np

from stream_nb.columns.events import Events, picked
from stream_nb.columns.ids import id_key
from stream_nb.columns.rows import Mask
from stream_nb.columns.values import meaning
from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome
from stream_nb.features.customers import Customers

_STOP = "score.stop"


class LatestScores:
    def __init__(self, config: Config, customers: Customers | None) -> None:
        self._customers, self._keyed = customers, config.events.id is None
        filters, self._positive = list(config.filters), meaning(config.positive_class)
        self._stop = filters.index(_STOP) if _STOP in filters else None
        self._implied = list(config.labels.when) if config.labels else []

    def changes(
        self, outcome: Outcome, published: Mask, values: Sequence[bytes]
    ) -> dict[bytes, bytes | None]:
        """Call before the engine's next batch. `values` are the predictions that are published."""
        batch, scored = outcome.batch, outcome.scored
        keys = list(compress(self._keys(scored, outcome.keys), published))
        entries = list(zip(scored.positions[published].tolist(), keys, values, strict=True))
        given = picked(batch.keys, batch.events.positions) if batch.keys else []
        ending = np.flatnonzero(self._ending(batch.events))
        events = batch.events.take(ending)
        ended = self._keys(events, given and picked(given, ending))
        removed = [(at, batch.keys[at], None) for at in batch.tombstones if batch.keys]
        if self._stop is None:
            removed += [(at, key, None) for at, key in zip(events.positions, ended, strict=True)]
        ordered = sorted([*entries, *removed], key=itemgetter(0)) if removed else entries
        changes: dict[bytes, bytes | None] = {key: value for _, key, value in ordered if key}
        if customers := self._customers:
            # The schedule trails the events, so a score may follow its customer's stop.
            doubtful = [*filter(None, [*keys, *ended]), *customers.freed()]
            changes |= dict.fromkeys(customers.absent(doubtful))
        return changes

    def _keys(self, events: Events, given: Sequence[bytes | None]) -> Sequence[bytes | None]:
        return given if self._keyed else list(map(id_key, events.ids))

    def _ending(self, events: Events) -> Mask:
        """Without `score.stop`, a customer is gone once a positive label says so, by itself."""
        if self._stop is not None and events.matches is not None:
            return events.matches[:, self._stop]
        ending = self._are_positive(events.examples.names)[events.examples.labels]
        ending &= ~events.has_features
        if events.implied is not None:
            ending |= self._are_positive(self._implied)[events.implied]
        return ending

    def _are_positive(self, names: list[str]) -> Mask:
        """MISSING indexes the last."""
        return np.array([*(meaning(name) == self._positive for name in names), False])
