"""A copy of the model for another thread to score with. It never holds uncommitted work."""

import time

from stream_nb.engine.engine import Engine
from stream_nb.model.model import Model
from stream_nb.service.stores.state_store import Connection, StateStore

_COPY_SHARE = 0.02  # of the loop's time, at most


class CommittedModel(StateStore):
    """No copy is made until one is asked for. From then on it is renewed between transactions."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._is_wanted = engine, False
        self._copy: Model | None = None
        self._copied, self._next = (0, 0), 0.0

    def get(self) -> Model | None:
        """For one thread alone, since scoring uses the model's scratch space."""
        self._is_wanted = True
        return self._copy

    def maintain(self, connection: Connection) -> None:
        model, now = self._engine.model, connection.clock.monotonic()
        latest = self._engine.models_used, model.version
        is_due = now >= self._next or latest[0] != self._copied[0]
        if self._is_wanted and latest != self._copied and is_due:
            began = time.thread_time()
            self._copy, self._copied = model.copy(), latest
            self._next = now + (time.thread_time() - began) / _COPY_SHARE
