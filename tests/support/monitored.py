"""An engine with a monitor behind it, fed from columns of values."""

import msgspec
import numpy as np

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.monitoring.monitor import Monitor
from tests.support.events import process


class Monitored:
    """The label is the field `y`."""

    def __init__(self, features, **sections):
        self.config = Config(
            **{"events": {"label": "y"}, "http": {"port": 0}, **sections}, features=features
        )
        self.engine, self.monitor = (
            Engine(self.config),
            Monitor(self.config),
        )

    def feed(self, columns, batch=4_000):
        """Returns the outcomes."""
        rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
        values = [msgspec.json.encode(dict(zip(columns, row, strict=True))) for row in rows]
        cuts = range(0, len(values), batch)
        return [self.send(values[start : start + batch]) for start in cuts]

    def send(self, values):
        outcome = process(self.config, self.engine, values)
        self.monitor.record(outcome)
        return outcome

    def alarms(self):
        """The event numbers of every alarm, by feature or by kind."""
        return {
            feature or kind: [alarm.event for alarm in drift.alarms]
            for kind, feature, drift in self.monitor.measurements().drifts()
            if drift.alarms
        }


def labelled(random, n, classes=("no", "yes"), shares=None, gap=1.5):
    """Events whose feature `x` is a bell curve around a place of its own for each class."""
    codes = random.choice(len(classes), n, p=shares)
    return {"x": random.normal(gap * codes), "y": np.array(classes, object)[codes]}
