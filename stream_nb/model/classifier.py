"""The model as a River classifier."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from river import base

from stream_nb.columns.rows import MISSING, Codes, Examples, Kind, Rows, Schema
from stream_nb.columns.values import Scalar, is_missing, spell
from stream_nb.model import snapshot
from stream_nb.model.classes import Classes
from stream_nb.model.model import Model
from stream_nb.model.python_values import first_present, kind_of, row_of, rows_of
from stream_nb.model.scores import Scores
from stream_nb.model.settings import DEFAULTS, Mode, Settings
from stream_nb.model.single import NumericRows

Features = dict[Hashable, Any]


@dataclass(frozen=True)
class Explanation:
    """`base` plus the `reasons` is the log of P(`prediction`) / P(`runner_up`)."""

    prediction: Any
    runner_up: Any
    reasons: dict[str, float]  # by feature or pair of features, largest size first
    base: float
    words: dict[str, list[str]]  # by text feature: its strongest words


class NaiveBayes(base.Classifier):
    """Online Naive Bayes over numeric, categorical, binary and text features.

    Parameters
    ----------
    mode
        `adaptive` weighs each piece of evidence and forgets, which gives better probabilities.
        `textbook` equals scikit-learn's Naive Bayes.
    kinds
        The kinds of some or all features, by name. Any other takes its kind from its first value:
        a bool is binary, a number numeric, and anything else categorical.
    alpha
        Textbook mode: added to every count. More of it trusts rare values less.
    var_smoothing
        Textbook mode: the share of the largest variance that is added to each.
    priors
        Textbook mode: fixed probabilities by class, in place of the learned ones.
    max_classes, max_categories, max_words
        Limits on memory. A further class raises a ValueError; rare categories and words make way.

    Examples
    --------
    >>> model = NaiveBayes(mode="textbook")
    >>> for size, fruit in [(7, "apple"), (8, "apple"), (20, "melon"), (24, "melon")]:
    ...     model.learn_one({"size": size}, fruit)
    >>> model.predict_one({"size": 18})
    'melon'
    """

    def __init__(
        self,
        mode: Mode = "adaptive",
        kinds: Mapping[str, Kind] | None = None,
        alpha: float = DEFAULTS.alpha,
        var_smoothing: float = DEFAULTS.var_smoothing,
        priors: Mapping[Any, float] | None = None,
        max_classes: int = DEFAULTS.max_classes,
        max_categories: int = DEFAULTS.max_categories,
        max_words: int = DEFAULTS.max_words,
    ) -> None:
        self.mode = mode
        self.kinds = kinds
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.priors = priors
        self.max_classes = max_classes
        self.max_categories = max_categories
        self.max_words = max_words
        for name, kind in (kinds or {}).items():
            if kind not in get_args(Kind):
                raise ValueError(
                    f"feature {name} has the kind {kind!r}; use one of {get_args(Kind)}"
                )
        spelled = {spell(label): prior for label, prior in priors.items()} if priors else None
        settings = Settings.model_validate(vars(self) | {"priors": spelled})
        self._model = Model(Schema({str(k): kind for k, kind in (kinds or {}).items()}), settings)
        self._labels: list[Any] = []  # the model's classes, as they were given
        self._quick: NumericRows | None = None

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Features, y: Any) -> None:
        if self._quick and y in self._labels and self._quick.learn(x, self._labels.index(y)):
            return
        self._add_features(x.items())
        self._learn(row_of(x, self._model.schema), np.zeros(1, np.int32), [y])
        self._quick = NumericRows.suiting(self._model, x)

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn the rows of a pandas data frame, in order. A missing label skips its row."""
        if len(X) != len(y):
            raise ValueError(f"X has {len(X)} rows, but y has {len(y)}")
        new = [key for key in X.columns if str(key) not in self._model.schema.kinds]
        self._add_features((key, value) for key in new for value in first_present(X[key]))
        codes, labels = y.factorize()
        self._learn(rows_of(X, self._model.schema), codes.astype(np.int32), labels.tolist())

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        found = self._quick.score(x) if self._quick else None
        if found is None:
            found = self._probabilities(row_of(x, self._model.schema))[0].tolist()
        return dict(zip(self._labels, found, strict=True))

    def predict_proba_many(self, X: Any) -> Any:
        found = self._probabilities(rows_of(X, self._model.schema))
        return type(X)(found, index=X.index, columns=self._labels)

    def predict_many(self, X: Any) -> Any:
        """The likeliest class of each row; None before any label."""
        if not self._labels:
            return X.index.to_series().map(lambda _: None)
        return self.predict_proba_many(X).idxmax(axis="columns")

    def explain_one(self, x: Features) -> Explanation | None:
        """Why the likeliest class beats the next. None until two classes have been learned."""
        scores = self._score(row_of(x, self._model.schema), self._model.layout.pairs.stop + 1)
        if len(self._labels) < 2 or scores.reasons is None:
            return None
        found, reasons = scores.reasons, dict[str, float]()
        for source, log_odds in zip(found.features[0], found.log_odds[0].tolist(), strict=True):
            if source != MISSING:
                reasons[found.names[source]] = log_odds
        first, second = np.argsort(-scores.probabilities[0], kind="stable")[:2]
        words = {found.names[found.features[place]]: named for place, named in found.words.items()}
        return Explanation(
            self._labels[first], self._labels[second], reasons, float(found.base[0]), words
        )

    def save(self, path: str | Path) -> None:
        """Write a snapshot that `load`, `stream-nb model import` and `replay --load` can read."""
        Path(path).write_bytes(snapshot.dumps(self._settled()))

    @classmethod
    def load(cls, path: str | Path) -> NaiveBayes:
        data = Path(path).read_bytes()
        stored = snapshot.loads(data)
        settings = stored.settings.model_dump(include=set(cls()._get_params()))
        loaded = cls(kinds=stored.schema.kinds, **settings)
        loaded._model = snapshot.loads(data, settings=loaded._model.settings)
        loaded._labels = [stored.class_values.get(name, name) for name in stored.classes]
        return loaded

    def __getstate__(self) -> dict[str, Any]:
        stored = snapshot.dumps(self._settled(), rows_from=0)
        return {**vars(self), "_model": stored, "_quick": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _model=snapshot.loads(state["_model"]))

    def _settled(self) -> Model:
        if self._quick:
            self._quick.flush()
        return self._model

    def _add_features(self, values: Iterable[tuple[Hashable, Any]]) -> None:
        kinds = self._model.schema.kinds
        new = {
            str(key): kind_of(value)
            for key, value in values
            if str(key) not in kinds and not is_missing(value)
        }
        if new:
            self._model = snapshot.with_features(self._settled(), Schema(kinds | new))
            self._quick = None

    def _learn(self, rows: Rows, codes: Codes, labels: list[Any]) -> None:
        model, names = self._settled(), [spell(label) for label in labels]
        if any(map(is_missing, labels)):
            raise ValueError("a label is missing or blank")
        classes = Classes(model.classes, self.max_classes)
        classes.add(names)
        if MISSING in classes.codes(names):
            raise ValueError(f"there are more than max_classes = {self.max_classes} classes")
        model.learn(Examples(rows, codes, names))
        for name in model.classes[len(self._labels) :]:
            label = labels[names.index(name)]
            self._labels.append(label)
            value = label.item() if isinstance(label, np.generic) else label
            if type(value) in get_args(Scalar):
                model.class_values[name] = value
            self._quick = None

    def _score(self, rows: Rows, reasons: int = 0) -> Scores:
        unlabelled = Examples(rows, np.full(len(rows), MISSING, np.int32), [])
        return self._settled().run(unlabelled, reasons=reasons)

    def _probabilities(self, rows: Rows) -> Any:
        found = self._score(rows).probabilities
        return np.ones_like(found) if len(self._labels) == 1 else found
