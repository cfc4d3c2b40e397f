"""What the log says about the input, without flooding."""

import logging

from stream_nb.clock import Clock
from stream_nb.config import Config
from stream_nb.engine.outcome import Outcome

log = logging.getLogger(__name__)

_REJECTION_SECONDS = 60.0
_FIRST_CHECK = 1_000  # events; then again at each tenfold


class InputWarnings:
    def __init__(self, config: Config, clock: Clock) -> None:
        self._topic, self._now = config.rejected_topic, clock.monotonic
        self._next_rejection, self._events, self._next_check = 0.0, 0, _FIRST_CHECK
        self._unmatched = list(config.filters)

    def note(self, outcome: Outcome) -> None:
        if (rejections := outcome.batch.rejections) and self._now() >= self._next_rejection:
            self._next_rejection = self._now() + _REJECTION_SECONDS
            log.warning(
                "Rejected a record: %s. See the topic %s", rejections[0].detail, self._topic
            )
        self._events += len(outcome.batch.events)
        self._unmatched = [key for key in self._unmatched if not outcome.matches[key]]
        if self._unmatched and self._events >= self._next_check:
            self._next_check = 10 * self._events
            keys = ", ".join(self._unmatched)
            log.warning("None of %s events has matched %s", f"{self._events:,}", keys)
