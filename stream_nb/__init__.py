"""A Naive Bayes classifier that runs as a Kafka service and learns as it goes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_nb.model.classifier import NaiveBayes
    from stream_nb.model.estimator import NaiveBayesClassifier as NaiveBayesClassifier

__version__ = "0.1.0"
__all__ = ["NaiveBayes"]


def __getattr__(name: str) -> object:
    """Load Numba and River only for the classifier, so that commands start at once."""
    if name == "NaiveBayes":
        from stream_nb.model.classifier import NaiveBayes

        return NaiveBayes
    if name == "NaiveBayesClassifier":  # not in `__all__`, since it needs scikit-learn
        from stream_nb.model.estimator import NaiveBayesClassifier

        return NaiveBayesClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
