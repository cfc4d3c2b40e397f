"""A quick path for one row at a time, where the cost of calling the kernel outweighs its work."""

import math
import operator
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from stream_nb.columns.rows import MAX_WEIGHT, MIN_WEIGHT, MISSING, Rows
from stream_nb.columns.values import MAX_MAGNITUDE
from stream_nb.model.model import Model

EXAMPLE, QUERY = 0, 1


class NumericRows:
    """Reusable buffers for a model whose features are all numeric and whose classes stay the same.

    An example waits in the first row until a query fills the second, so one call serves both.
    Only one thread may use it at a time.
    """

    def __init__(self, model: Model, keys: list[Hashable]) -> None:
        self._model, self._pick = model, operator.itemgetter(*keys)
        labels, places = np.full(2, MISSING, np.int32), np.full(2, MISSING, np.int64)
        self._batch = model.batch(Rows.blank(model.schema, 2), labels, places)
        self._outputs = model.outputs(1, 0)
        self._rows = list(self._batch.numbers)
        self._probabilities = self._outputs.probabilities[0]
        self._waiting = False

    @classmethod
    def suiting(cls, model: Model, x: Mapping[Hashable, Any]) -> NumericRows | None:
        keys, schema = {str(key): key for key in x}, model.schema
        if (
            len(model.classes) > 1
            and len(keys) > 1
            and keys.keys() == {*schema.numeric} == {*schema.names}
        ):
            return cls(model, [keys[name] for name in schema.numeric])
        return None

    def learn(self, x: Mapping[Hashable, Any], label: int, weight: float) -> bool:
        """False, with nothing learned, if the row needs the general path."""
        self.flush()
        is_plain = MIN_WEIGHT <= weight <= MAX_WEIGHT and len(x) == len(self._rows[EXAMPLE])
        if is_plain and self._read(x, EXAMPLE):
            self._batch.weights[EXAMPLE], self._batch.labels[EXAMPLE] = weight, label
            self._waiting = True
        return self._waiting

    def score(self, x: Mapping[Hashable, Any]) -> list[float] | None:
        """None if the row needs the general path."""
        if not self._read(x, QUERY):
            return None
        self._run_rows(0)
        probabilities: list[float] = self._probabilities.tolist()
        return probabilities

    @property
    def predicted(self) -> int:
        """The class decided on by the last `score`."""
        return int(self._outputs.predicted[0])

    def flush(self) -> None:
        if self._waiting:
            self._run_rows(MISSING)

    def _run_rows(self, place: int) -> None:
        self._batch.places[QUERY] = place
        self._model.run_rows(self._batch, self._outputs)
        self._batch.labels[EXAMPLE], self._waiting = MISSING, False

    def _read(self, x: Mapping[Hashable, Any], row: int) -> bool:
        try:
            values = self._pick(x)
            if not math.hypot(*values) <= MAX_MAGNITUDE:  # also refuses NaN and text
                return False
        except KeyError, TypeError, OverflowError:
            return False
        self._rows[row][:] = values
        return len(self._model.classes) == len(self._probabilities)  # the kernel checks no bounds
