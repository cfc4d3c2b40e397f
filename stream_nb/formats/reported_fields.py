"""The values that go with a score: those of `output.include` and `monitoring.segments`."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.events import Events
from stream_nb.config import Config
from stream_nb.model.scores import FIELDS, ID, TIME, VERSION, Details, Scores


class ReportedFields:
    def __init__(self, config: Config) -> None:
        self._names, self._copied = config.reported_fields, list(config.copied_fields)
        self._numeric = config.feature_schema.numeric

    def of(self, events: Events) -> NDArray[np.object_]:
        """A column for each. A missing number is NaN."""
        found = np.empty((len(events), len(self._names)), object)
        for place, name in enumerate(self._names if events else ()):
            if events.copied is not None and name in self._copied:
                found[:, place] = events.copied[:, self._copied.index(name)]
            else:
                found[:, place] = events.examples.rows.numbers[:, self._numeric.index(name)]
        return found

    def details(self, events: Events, scores: Scores) -> Details:
        found = np.empty((len(events), FIELDS + len(self._names)), object)
        found[:, ID], found[:, TIME] = np.array(events.ids, object), events.times
        found[:, VERSION], found[:, FIELDS:] = scores.versions, self.of(events)
        return found
