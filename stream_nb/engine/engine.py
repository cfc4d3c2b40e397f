"""The one path from records to predictions and learning, shared by `run` and `replay`."""

import numpy as np

from stream_nb.config import Config
from stream_nb.engine.classes import ClassGate
from stream_nb.engine.outcome import Judged, Outcome
from stream_nb.events.batch import Events, Records
from stream_nb.events.decoder import Decoder
from stream_nb.model.model import Model
from stream_nb.model.names import fold
from stream_nb.model.rows import MISSING, Examples, recode
from stream_nb.model.scores import Scores


class Engine:
    def __init__(self, config: Config, model: Model | None = None) -> None:
        self._config = config
        self._decoder = Decoder(config)
        self.use(model or Model(config.feature_schema, config.model.settings))

    def use(self, model: Model) -> None:
        """Carry on with another model, as after a reload."""
        self.model = model
        self._gate = ClassGate(self._config.model)

    def process(self, records: Records) -> Outcome:
        events, rejections, tombstones = self._decoder.decode(records)
        events = events.reject(
            ~events.has_features,
            "label_without_features",
            "the event has a label but no features; set labels.wait to join such labels by id",
            rejections,
        )
        events = self._gate.admit(events, self.model.classes, rejections)
        examples = events.examples
        if not self._config.model.learn:
            examples = Examples(examples.rows, np.full_like(examples.labels, MISSING), [])
        scores = self.model.run(examples, reasons=self._config.output.reasons)
        labelled = examples.labels != MISSING
        learned = examples if labelled.all() else examples.take(np.flatnonzero(labelled))
        judged = judge(events, scores)
        return Outcome(
            len(records), events, scores, judged, learned, sorted(rejections), len(tombstones)
        )


def judge(events: Events, scores: Scores) -> Judged:
    """Pair the labels that came with their features with the scores just served."""
    place = {fold(name): code for code, name in enumerate(scores.classes)}
    examples = events.examples
    actual = recode(examples.labels, [place.get(fold(name), MISSING) for name in examples.names])
    index = np.flatnonzero((actual != MISSING) & (actual < scores.known) & (scores.known > 1))
    return Judged(
        scores.classes,
        actual[index],
        scores.predicted[index],
        scores.probabilities.take(index, 0),
        events.positions[index],
    )
