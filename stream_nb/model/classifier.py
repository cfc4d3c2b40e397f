"""The model as a River classifier."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from threading import RLock
from typing import Any, Self, get_args

import numpy as np
from river import base

from stream_nb.columns.rows import (
    MIN_WEIGHT,
    MISSING,
    Codes,
    Examples,
    Kind,
    Rows,
    Schema,
    compact,
    recode,
)
from stream_nb.columns.values import spell
from stream_nb.model import snapshot
from stream_nb.model.classes import Classes
from stream_nb.model.explanations import Explanation, explanations
from stream_nb.model.model import Model, checked_weights
from stream_nb.model.python_frames import InputFrame
from stream_nb.model.python_kinds import FeatureKinds, Guesses
from stream_nb.model.python_labels import PythonLabels, factorize, is_label
from stream_nb.model.python_values import check_names, row_of, rows_of
from stream_nb.model.scores import Scores
from stream_nb.model.settings import DEFAULTS, Mode, Settings
from stream_nb.model.single import NumericRows

Features = dict[Hashable, Any]


class NaiveBayes(base.Classifier):
    """Online Naive Bayes over numeric, categorical, binary and text features.

    Threads may share a model: their calls take turns.

    Parameters
    ----------
    mode
        `adaptive` weighs each piece of evidence and forgets, which gives better probabilities.
        `textbook` equals scikit-learn's Naive Bayes.
    kinds
        The kinds of some or all features, by name. `learn_many` infers any other from its column,
        as `stream-nb init` does. `learn_one` goes by the first value: a bool is binary, a number
        numeric, and anything else categorical.
    alpha
        Textbook mode: added to every count. More of it trusts rare values less.
    var_smoothing
        Textbook mode: the share of the largest variance that is added to each.
    priors
        Textbook mode: fixed probabilities by class, in place of the learned ones.
    max_classes, max_categories, max_words
        Limits on memory. A further class raises a ValueError; rare categories and words make way.
    classes
        If given, any other label raises a ValueError. Needed for a class named like `NA`.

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
        classes: Sequence[Any] | None = None,
    ) -> None:
        self.mode = mode
        self.kinds = kinds
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.priors = priors
        self.max_classes = max_classes
        self.max_categories = max_categories
        self.max_words = max_words
        self.classes = classes
        for name, kind in (kinds or {}).items():
            if kind not in get_args(Kind):
                raise ValueError(
                    f"feature {name} has the kind {kind!r}; use one of {get_args(Kind)}"
                )
        spelled = {spell(label): prior for label, prior in priors.items()} if priors else None
        declared = [] if classes is None else list(map(spell, classes))
        settings = Settings.model_validate(vars(self) | {"priors": spelled, "classes": declared})
        self._model = Model(Schema({str(k): kind for k, kind in (kinds or {}).items()}), settings)
        self._guesses: Guesses = {}
        self._labels = PythonLabels()
        self._quick: NumericRows | None = None
        self._lock = RLock()  # the kernel works in the model's arrays even to score a row

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Features, y: Any, w: float = 1.0) -> None:
        """`w` is the example's weight; 0 teaches nothing."""
        with self._lock:
            code = self._labels.codes.get(y)
            if self._quick and code is not None and self._quick.learn(x, code, w):
                return
            if code is None and not is_label(y, self._model):
                raise ValueError(
                    f"the label is missing: it is {y!r}; if that is a class, list it in `classes`"
                )
            check_names(x, self._model.schema)
            found = FeatureKinds(self._model.schema.kinds, self._guesses).after_row(x)
            rows = row_of(x, Schema(found.kinds), found.guesses)
            self._learn(found, rows, np.zeros(1, np.int32), [y], w)
            self._quick = NumericRows.suiting(self._settled(), x)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn the rows of a data frame, in order. A missing label skips its row.

        `X` may be of pandas, Polars or pyarrow, a dict of columns, or a 2-D array.
        `y` is a series, an array or a list. So is `w`, unless it is one weight for every row.
        """
        (codes, labels), frame = factorize(y), InputFrame(X)
        frame.refuse_repeats()
        with self._lock:
            model = self._model
            check_names(frame.names, model.schema)
            table = [at if is_label(label, model) else MISSING for at, label in enumerate(labels)]
            found = FeatureKinds(model.schema.kinds, self._guesses).after_frame(frame)
            rows = rows_of(frame, Schema(found.kinds), found.guesses)
            self._learn(found, rows, recode(codes, table), labels, w)

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        with self._lock:
            found = self._quick.score(x) if self._quick else None
            if found is None:
                found = self._score_one(x).probabilities[0].tolist()
            return self._labels.as_dict(found)

    def predict_one(self, x: Features, **kwargs: Any) -> Any:
        """The likeliest class, unless a loaded model has a threshold. None before any label."""
        with self._lock:
            if self._quick and self._quick.score(x):
                return self._labels.by_code[self._quick.predicted]
            code = self._score_one(x).predicted[0]
            return None if code == MISSING else self._labels.by_code[code]

    def predict_proba_many(self, X: Any) -> Any:
        """A column for each class, in sorted order: in a frame like `X`, or else in an array."""
        frame = InputFrame(X)
        with self._lock:
            found = self._labels.as_columns(self._score_many(frame).probabilities)
            return frame.answer_columns(found, self._labels.in_order)

    def predict_many(self, X: Any) -> Any:
        """What `predict_one` gives for each row."""
        frame = InputFrame(X)
        with self._lock:
            codes = self._score_many(frame).predicted
            return frame.answer_column(codes, self._labels.by_code or [None])

    def explain_one(self, x: Features) -> Explanation | None:
        """Why the prediction beats the likeliest other class. None until there are two."""
        with self._lock:
            scores = self._score_one(x, self._model.layout.pairs.stop + 1)
            return explanations(scores, self._labels.by_code)[0]

    def explain_many(self, X: Any) -> list[Explanation | None]:
        """What `explain_one` gives for each row."""
        frame = InputFrame(X)
        with self._lock:
            scores = self._score_many(frame, self._model.layout.pairs.stop + 1)
            return explanations(scores, self._labels.by_code)

    def save(self, path: str | Path, examples: bool = False) -> None:
        """Write a snapshot that `load`, `stream-nb model import` and `replay --load` can read.

        `examples` adds the recent rows, with which it goes on learning exactly as this model does.
        """
        with self._lock:
            Path(path).write_bytes(snapshot.dumps(self._settled(), 0 if examples else None))

    @classmethod
    def load(cls, path: str | Path) -> NaiveBayes:
        """The model keeps all of its settings, so it decides as it did where it was saved."""
        stored = snapshot.loads(Path(path).read_bytes())
        settings = stored.settings.model_dump(include=set(cls()._get_params()) - {"classes"})
        loaded = cls(kinds=stored.schema.kinds, **settings)
        loaded._model, loaded._labels = stored, PythonLabels.of_stored(stored)
        return loaded

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """River would copy each attribute by itself, but ours refer to one another."""
        clone = super().clone(new_params)
        if include_attributes:
            clone.__setstate__(self.__getstate__() | clone._get_params())
        return clone

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            stored = snapshot.dumps(self._settled(), rows_from=0)
            state = {**vars(self), "_model": stored, "_labels": self._labels.by_code}
        del state["_quick"], state["_lock"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_guesses": {}, "classes": None} | state, _quick=None, _lock=RLock())
        self._model, self._labels = snapshot.loads(state["_model"]), PythonLabels(state["_labels"])

    def _settled(self) -> Model:
        if self._quick:
            self._quick.flush()
        return self._model

    def _learn(
        self, found: FeatureKinds, rows: Rows, codes: Codes, labels: list[Any], w: Any
    ) -> None:
        """Everything that can be refused is checked before the model changes."""
        if len(rows) != len(codes):
            raise ValueError(f"X has {len(rows)} rows, but y has {len(codes)}")
        weights = checked_weights(w if np.ndim(w) else np.full(len(rows), w), len(rows))
        codes, labels = compact(np.where(weights < MIN_WEIGHT, np.int32(MISSING), codes), labels)
        if not labels:
            return
        model, names = self._settled(), [spell(label) for label in labels]
        if self.classes is not None and MISSING in (
            found_codes := Classes(model.settings.classes).codes(names)
        ):
            raise ValueError(
                f"the label {labels[found_codes.index(MISSING)]!r} is not in `classes`"
            )
        classes = Classes(model.classes, self.max_classes)
        classes.add(names)
        if MISSING in classes.codes(names):
            raise ValueError(f"there are more than max_classes = {self.max_classes} classes")
        self._model = model = _with_kinds(model, found.kinds)
        self._guesses, self._quick = found.guesses, None
        try:
            model.learn(Examples(rows, codes, names, weights))
        finally:  # Ctrl-C may come after a class has been added
            self._label_new_classes(names, labels)

    def _label_new_classes(self, names: list[str], labels: list[Any]) -> None:
        if new := self._model.classes[len(self._labels.by_code) :]:
            given = Classes(limit=len(names))
            given.add(names)
            firsts = [labels[names.index(given.names[code])] for code in given.codes(new)]
            self._labels = PythonLabels(self._labels.by_code + firsts)
            self._model.class_values = self._labels.storable(self._model.classes)

    def _score_one(self, x: Features, reasons: int = 0) -> Scores:
        model = self._settled()
        check_names(x, model.schema)
        return _score(model, row_of(x, model.schema, self._guesses), reasons)

    def _score_many(self, frame: InputFrame, reasons: int = 0) -> Scores:
        model = self._settled()
        check_names(frame.names, model.schema, need_one=frame.size > 0)
        return _score(model, rows_of(frame, model.schema, self._guesses), reasons)


def _with_kinds(model: Model, kinds: dict[str, Kind]) -> Model:
    """A feature that is new, or whose kind has changed, starts empty."""
    kept = {name: kind for name, kind in model.schema.kinds.items() if kinds[name] == kind}
    if kept != model.schema.kinds:
        model = snapshot.with_features(model, Schema(kept))
    return model if kept == kinds else snapshot.with_features(model, Schema(kinds))


def _score(model: Model, rows: Rows, reasons: int = 0) -> Scores:
    """Unlike the service, River answers with the only class that it has seen."""
    scores = model.run(Examples(rows, np.full(len(rows), MISSING, np.int32), []), reasons=reasons)
    if len(scores.classes) == 1:
        scores.probabilities[:], scores.predicted[:] = 1, 0
    return scores
