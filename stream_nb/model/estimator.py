"""The model as a scikit-learn estimator. River's own adapter takes nothing but numbers."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.rows import Floats, Kind
from stream_nb.model.classifier import NaiveBayes
from stream_nb.model.settings import DEFAULTS, Mode

try:
    from sklearn.base import BaseEstimator, ClassifierMixin  # type: ignore
    from sklearn.utils.multiclass import check_classification_targets  # type: ignore
    from sklearn.utils.validation import check_is_fitted, validate_data  # type: ignore
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "NaiveBayesClassifier needs scikit-learn: pip install '.[sklearn]'", name=error.name
    ) from None


class NaiveBayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Has the parameters of `NaiveBayes`, and takes the same frames. `model_` is what it fitted.

    Examples
    --------
    >>> X = {"note": ["please cancel", "thanks a lot"], "plan": ["monthly", "yearly"]}
    >>> fitted = NaiveBayesClassifier(kinds={"note": "text"}).fit(X, ["leaves", "stays"])
    >>> fitted.predict({"note": ["cancel it"], "plan": [None]}).tolist()
    ['leaves']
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if hasattr(self, "model_"):
            del self.model_
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """`classes` is not needed, since they are learned as they come."""
        is_first = not hasattr(self, "model_")
        model = NaiveBayes(**self.get_params()) if is_first else self.model_
        self._check_columns(X, reset=is_first)
        check_classification_targets(y)
        model.learn_many(X, y, 1.0 if sample_weight is None else sample_weight)
        if not (labels := list(model.predict_proba_one({}))):
            raise ValueError("no row has a label and a weight above zero")
        self.model_: NaiveBayes = model
        self.classes_ = np.array(labels)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        check_is_fitted(self, "model_")
        self._check_columns(X, reset=False)
        return np.array(self.model_.predict_proba_many(X))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def _check_columns(self, X: Any, reset: bool) -> None:
        if not isinstance(X, Mapping):
            validate_data(self, X, reset=reset, skip_check_array=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
