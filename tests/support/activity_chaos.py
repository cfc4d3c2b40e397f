"""`Chaos` on raw activity: each event must be applied once, and each due score published once."""

import json
import time

from tests.support.activity import (
    ACTIVITY,
    DAY,
    START,
    assert_each_due_score_once,
    assert_features,
    nth_event,
)
from tests.support.chaos import PATIENCE, Chaos
from tests.support.cluster import merged, until
from tests.support.traffic import TICK, Feed, Watcher

CUSTOMERS, PER_DAY = 150, 3_000
STEP = PER_DAY // 2  # the most that one partition runs ahead of another


class ActivityFeed(Feed):
    def event(self, number):
        return nth_event(number, CUSTOMERS, PER_DAY)

    def _send_events(self):
        """Each step is delivered before the next, so that no partition falls far behind."""
        began = time.monotonic()
        while not self._done.wait(TICK):
            stop = min(int((time.monotonic() - began) * self.rate), self.count + STEP)
            self.send(map(self.event, range(self.count, stop)))
            self.count = stop


class ActivityWatcher(Watcher):
    def _number(self, message):
        return (json.loads(message.value())["time"] - START) * PER_DAY // DAY


class ActivityChaos(Chaos):
    feed_class, watcher_class = ActivityFeed, ActivityWatcher

    def settings(self):
        return merged(super().settings(), ACTIVITY)

    def audit(self):
        self.recover()
        self._watcher.stop()
        self._feed.finish()
        events = list(map(self._feed.event, range(self._feed.count)))
        until(lambda: not sum(self._metrics("consumer_lag_records")), PATIENCE, 0.5)
        served = self.deployment.predictions()
        assert_each_due_score_once(served, events, events[-PER_DAY // 2]["at"])
        # A count never forgets, so the last scores show any event that was lost or repeated.
        newest = {each["id"]: each for each in served}
        assert_features([*newest.values(), *served[:: len(served) // 200]], events)
        assert all(replica.get("/healthz") for replica in self.replicas)
        return len(events)
