"""Quality for each value of the fields in `monitoring.segments`."""

from typing import Any

import numpy as np

from stream_nb.columns.rows import Ints
from stream_nb.columns.values import MAX_CLASS_LENGTH, to_category
from stream_nb.config import Config
from stream_nb.model.scores import FIELDS, Evaluations
from stream_nb.monitoring.class_index import OTHER, ClassIndex
from stream_nb.monitoring.figures import Figures
from stream_nb.monitoring.quality import AUC_WINDOW, Quality

MAX_VALUES = 30  # of a field; any later ones share `OTHER`
NO_VALUE = "(missing)"


class Segments:
    def __init__(self, config: Config, class_index: ClassIndex) -> None:
        self._class_index, reported = class_index, config.reported_fields
        self._columns = {name: FIELDS + reported.index(name) for name in config.monitoring.segments}
        self.qualities: dict[str, dict[str, Quality]] = {name: {} for name in self._columns}
        self._mix = np.zeros(class_index.capacity)  # not read

    def add(self, evaluations: Evaluations) -> None:
        if evaluations.details is None or not evaluations:
            return
        for field, column in self._columns.items():
            qualities = self.qualities[field]
            codes = self._codes(qualities, evaluations.details[:, column].tolist())
            for code, quality in enumerate(qualities.values()):
                own, start = evaluations.take(np.flatnonzero(codes == code)), 0
                while start < len(own):
                    stop = min(len(own), start + AUC_WINDOW - quality.evaluated % AUC_WINDOW)
                    quality.add(own, start, start := stop, self._mix)

    def figures(self, positive_class: str | None) -> dict[str, dict[str, Figures]]:
        return {
            field: {value: quality.figures(positive_class) for value, quality in own.items()}
            for field, own in self.qualities.items()
        }

    def _codes(self, qualities: dict[str, Quality], values: list[Any]) -> Ints:
        """Values match as categories do."""
        spelled = [str(value) if value is not None and value == value else "" for value in values]
        places, codes = {name: place for place, name in enumerate(qualities)}, {}
        for text in dict.fromkeys(spelled):
            name = to_category(text)[:MAX_CLASS_LENGTH] or NO_VALUE
            if name not in places and len(places) >= MAX_VALUES and name != NO_VALUE:
                name = OTHER
            if name not in places:
                places[name], qualities[name] = len(places), Quality(self._class_index)
            codes[text] = places[name]
        return np.fromiter(map(codes.__getitem__, spelled), np.int64, len(spelled))
