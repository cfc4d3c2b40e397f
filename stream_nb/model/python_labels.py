"""Between Python's labels and the model's classes, which are text."""

import re
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np

from stream_nb.columns.rows import MISSING, Codes, Floats
from stream_nb.columns.values import (
    FALSE,
    MAX_CLASS_LENGTH,
    TRUE,
    Scalar,
    fold,
    is_missing,
    spell,
    to_class,
)
from stream_nb.model.classes import Classes
from stream_nb.model.model import Model


class PythonLabels:
    """Each class as the label that Python gave for it. Probabilities come out in sorted order.

    Labels that are equal, such as True and 1 in a stored model, share one probability.
    """

    def __init__(self, by_code: Iterable[Any] = ()) -> None:
        self.by_code = list(by_code)
        self.codes = {label: code for code, label in enumerate(self.by_code)}
        try:
            self.in_order = sorted(self.codes)
        except TypeError:
            self.in_order = sorted(self.codes, key=str)
        self._zeros = dict.fromkeys(self.in_order, 0.0)

    @classmethod
    def of_stored(cls, model: Model) -> PythonLabels:
        """A class from a file or a topic has no type, so it gets the one that pandas would read."""
        given = list(model.class_values.values())
        read = [_read(name) for name in model.classes]
        if any(isinstance(label, str) for label in given + read):
            read = list(model.classes)
        codes = Classes(model.class_values).codes(model.classes)
        return cls(
            label if code == MISSING else given[code]
            for label, code in zip(read, codes, strict=True)
        )

    def storable(self, classes: list[str]) -> dict[str, Scalar]:
        """By class name, the labels whose type a snapshot can hold."""
        values = {name: _plain(label) for name, label in zip(classes, self.by_code, strict=True)}
        return {name: v if type(v) in get_args(Scalar) else name for name, v in values.items()}

    def as_dict(self, probabilities: list[float]) -> dict[Any, float]:
        found = self._zeros.copy()
        for label, probability in zip(self.by_code, probabilities, strict=True):
            found[label] += probability
        return found

    def as_columns(self, probabilities: Floats) -> Floats:
        columns = {label: column for column, label in enumerate(self.in_order)}
        found = np.zeros((len(probabilities), len(columns)))
        for code, label in enumerate(self.by_code):
            found[:, columns[label]] += probabilities[:, code]
        return found


def factorize(y: Any) -> tuple[Codes, list[Any]]:
    """From a series, an array or a list: each row's code or MISSING, and the codes' values."""
    if getattr(y, "ndim", 1) != 1:
        raise ValueError(f"y must have one dimension, but its shape is {y.shape}")
    if hasattr(y, "array"):
        codes, distinct = y.array.factorize()  # the series' own method also builds an index
        labels = distinct.tolist()
    else:
        places: dict[Any, int] = {}
        given = y.tolist() if isinstance(y, np.ndarray) else y
        given = given.to_pylist() if hasattr(given, "to_pylist") else given
        codes, labels = [places.setdefault(label, len(places)) for label in given], list(places)
    return np.asarray(codes, np.int32), labels


def is_label(label: Any, model: Model) -> bool:
    """A placeholder such as NA is none, unless the model has it as a class."""
    if is_missing(label):
        return False
    name = spell(label)[:MAX_CLASS_LENGTH]
    return bool(
        to_class(name) or to_class(name, {*map(fold, model.classes + model.settings.classes)})
    )


def _plain(label: Any) -> Any:
    """NumPy's scalars as Python's."""
    return label.item() if isinstance(label, np.generic) else label


def _read(name: str) -> Scalar:
    if fold(name) in (TRUE, FALSE):
        return fold(name) == TRUE
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name):
        return int(name)
    return float(name) if re.fullmatch(r"-?(0|[1-9][0-9]{0,8})\.[0-9]{1,6}", name) else name
