"""Which labels may enter, and how their classes are spelled."""

from dataclasses import replace

import numpy as np

from stream_nb.config import ModelConfig
from stream_nb.events.batch import Events, Rejection
from stream_nb.model.names import fold
from stream_nb.model.rows import MISSING, Examples, recode


class ClassGate:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._spellings = {fold(name): name for name in config.classes}

    def admit(self, events: Events, learned: list[str], rejections: list[Rejection]) -> Events:
        """Reject labels that are undeclared or one class too many, and respell the others.

        `learned` holds the model's classes, which other replicas may have added to.
        """
        if not self._config.classes:
            self._spellings.update((fold(name), name) for name in learned)
        labels, names = events.examples.labels, events.examples.names
        folded = [fold(name) for name in names]
        if not self._config.classes and not all(name in self._spellings for name in folded):
            codes, first = np.unique(labels, return_index=True)
            for code in codes[np.argsort(first)].tolist():
                if code != MISSING and len(self._spellings) < self._config.max_classes:
                    self._spellings.setdefault(folded[code], names[code])
        admitted = list(dict.fromkeys(filter(None, map(self._spellings.get, folded))))
        place = {fold(name): code for code, name in enumerate(admitted)}
        respelled = recode(labels, [place.get(name, MISSING) for name in folded])
        events = replace(events, examples=Examples(events.examples.rows, respelled, admitted))
        refused = (labels != MISSING) & (respelled == MISSING)
        if self._config.classes:
            detail = "the label is not in model.classes"
            return events.reject(refused, "unknown_class", detail, rejections)
        detail = f"the label is a new class, past model.max_classes ({self._config.max_classes})"
        return events.reject(refused, "too_many_classes", detail, rejections)
