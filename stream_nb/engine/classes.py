"""Which labels may enter, and how their classes are spelled."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stream_nb.config import ModelConfig
from stream_nb.events.batch import Events, Rejection
from stream_nb.model.names import fold
from stream_nb.model.rows import MISSING, Codes, Examples, recode


class ClassGate:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._spellings = {fold(name): name for name in config.classes}

    def know(self, learned: Iterable[str], promised: Iterable[str]) -> None:
        """Count the model's classes, which other replicas add to, and those it is yet to learn."""
        if not self._config.classes:
            self._spellings.update((fold(name), name) for name in learned)
            self._add(promised)

    def admit(self, events: Events, rejections: list[Rejection]) -> Events:
        """Reject labels that are undeclared or one class too many, and respell the others."""
        labels, names = events.examples.labels, events.examples.names
        if not self._config.classes and not all(fold(name) in self._spellings for name in names):
            codes, first = np.unique(labels, return_index=True)
            self._add(names[code] for code in codes[np.argsort(first)].tolist() if code != MISSING)
        respelled, admitted = self.respell(labels, names)
        events = replace(events, examples=Examples(events.examples.rows, respelled, admitted))
        refused = (labels != MISSING) & (respelled == MISSING)
        if self._config.classes:
            detail = "the label is not in model.classes"
            return events.reject(refused, "unknown_class", detail, rejections)
        detail = f"the label is a new class, past model.max_classes ({self._config.max_classes})"
        return events.reject(refused, "too_many_classes", detail, rejections)

    def respell(self, labels: Codes, names: list[str]) -> tuple[Codes, list[str]]:
        """Spell each label as its class. One that is no class becomes MISSING."""
        folded = [fold(name) for name in names]
        admitted = list(dict.fromkeys(filter(None, map(self._spellings.get, folded))))
        place = {fold(name): code for code, name in enumerate(admitted)}
        return recode(labels, [place.get(name, MISSING) for name in folded]), admitted

    def _add(self, names: Iterable[str]) -> None:
        for name in names:
            if len(self._spellings) < self._config.max_classes:
                self._spellings.setdefault(fold(name), name)
