"""How far a partition's activity and labels have come, in event time.

The main topic is the one with the most activity of late. Its time alone drives the schedule, so a
stall there makes nobody look silent, and another topic may be quiet for as long as it likes.
"""

from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import FOREVER, NEVER
from stream_nb.columns.jit import step
from stream_nb.columns.rows import Floats, Ints
from stream_nb.features.merging import RowPlan

ACTIVITY_HALF_LIFE = 30 * 86_400_000
_LONE_STEP = 100  # times the gap between two records of one id, at most

EVENTS, LABELS = range(2)
LAST_TIME, LAST_ID, REACHED = range(3)

# The names of `Clocks.times`, as they are stored, and what they begin as.
TIMES = {
    "swept": FOREVER,  # scores before this time are made, and at it those for hashes below `tie`
    "tie": 0,
    "started": 0,  # until then, `swept` is the oldest event's time
    "own": NEVER,  # the main topic's time
    "elsewhere": NEVER,  # its time in other partitions, once that counts here
    "limit": FOREVER,  # the schedule is held here
    "weighed": NEVER,  # `activity` is decayed to this time
    "width": 0,  # the input's partition count, in the service
}
SWEPT, TIE, STARTED, OWN, ELSEWHERE, LIMIT, WEIGHED, WIDTH = range(len(TIMES))


class Clocks(NamedTuple):
    times: Ints
    feeds: Ints  # (topics, [EVENTS, LABELS], [LAST_TIME, LAST_ID, REACHED])
    activity: Floats  # (topics,); a decayed count of the events of known customers

    @classmethod
    def blank(cls, topics: int) -> Clocks:
        return cls(np.array(list(TIMES.values())), np.full((topics, 2, 3), NEVER), np.zeros(topics))

    def copy(self) -> Clocks:
        return Clocks(self.times.copy(), self.feeds.copy(), self.activity.copy())

    def main_topics(self) -> list[int]:
        """None while it is unknown; several in a tie."""
        most = self.activity.max()
        known = most > 0 or len(self.activity) == 1
        return np.flatnonzero((self.activity == most) & known).tolist()

    @property
    def schedule_time(self) -> int:
        return int(min(max(self.times[OWN], self.times[ELSEWHERE]), self.times[LIMIT]))


@step
def schedule_time(clocks: Clocks) -> int:
    time: int = min(max(clocks.times[OWN], clocks.times[ELSEWHERE]), clocks.times[LIMIT])
    return time


@step
def corroborate(feed: Ints, when: int, who: int) -> None:
    """It takes two records in a row to reach a time, so that one wrong date moves nothing.

    A burst from one id with a wrong clock does not count as two.
    """
    last, who = feed[LAST_TIME], who & 0xFFFF  # too few bits to identify anyone
    both, alone = min(last, when), who == feed[LAST_ID] and feed[REACHED] != NEVER
    if not alone or both - feed[REACHED] <= _LONE_STEP * abs(when - last):
        feed[REACHED] = max(feed[REACHED], both)
    feed[LAST_TIME], feed[LAST_ID] = when, who


@step
def note_event(clocks: Clocks, topic: int, when: int, who: int, is_activity: bool) -> None:
    times, feeds, activity = clocks
    corroborate(feeds[topic, EVENTS], when, who)
    reached = feeds[topic, EVENTS, REACHED]
    if len(activity) == 1:
        times[OWN] = reached
        return
    if reached > times[WEIGHED]:
        decay = np.exp2((times[WEIGHED] - reached) / ACTIVITY_HALF_LIFE)
        times[WEIGHED] = reached
        for other in range(len(activity)):
            activity[other] *= decay
    activity[topic] += is_activity
    most = 0.0
    for other in range(len(activity)):
        if activity[other] > most:
            most, times[OWN] = activity[other], feeds[other, EVENTS, REACHED]


@step
def labels_until(plan: RowPlan, clocks: Clocks) -> int:
    """Every topic that has carried a label has come this far with them, and so has the schedule."""
    until = schedule_time(clocks) if plan.silence else FOREVER
    for topic in range(0 if plan.silence else len(clocks.feeds)):
        if clocks.feeds[topic, LABELS, LAST_TIME] != NEVER:
            until = min(until, clocks.feeds[topic, LABELS, REACHED])
    if until == FOREVER or (plan.every and not clocks.times[STARTED]):
        return NEVER
    return min(until, clocks.times[SWEPT]) if plan.every else until
