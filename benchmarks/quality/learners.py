"""Each learner runs through a stream, testing then training, and returns its probabilities."""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from river import forest, linear_model, naive_bayes, preprocessing, tree

from benchmarks.quality.streams import Stream
from stream_nb.columns.rows import MISSING, Examples, Floats, Rows, Schema
from stream_nb.columns.values import fold
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings

Features = dict[str, Any]
WORD = re.compile(r"\b\w\w+\b")


def classes_of(stream: Stream) -> list[str]:
    """The order of the columns of every learner's probabilities."""
    return list(dict.fromkeys(stream.labels))


def examples_of(stream: Stream) -> Examples:
    schema, frame = Schema(stream.kinds), stream.features
    codes, values = pd.factorize(frame[list(schema.discrete)].to_numpy(object).ravel())
    rows = Rows(
        np.array(frame[list(schema.numeric)], float, order="C"),
        codes.astype(np.int32).reshape(len(frame), len(schema.discrete)),
        [fold(value) for value in values],
        np.array(frame[list(schema.text)], object, order="C"),
    )
    labels = pd.factorize(np.array(stream.labels, object))[0]
    return Examples(rows, labels.astype(np.int32), classes_of(stream))


def ours(stream: Stream, delay: int) -> Floats:
    """Row i is scored, then row i - delay is learned."""
    n = len(stream.labels)
    order = np.column_stack([np.arange(n), np.arange(n) - delay]).ravel()
    scored = np.tile([True, False], n)[order >= 0]
    examples = examples_of(stream).take(order[order >= 0])
    examples.labels[scored] = MISSING
    model = Model(Schema(stream.kinds), Settings())
    found = model.run(examples, scored, scored_at=order[order >= 0]).probabilities
    return np.pad(found, ((0, 0), (0, len(examples.names) - found.shape[1])))


def _split(x: Features, stream: Stream) -> tuple[Features, Features, Features]:
    """A row's numbers, categories and word counts."""
    numbers = {f: v for f, v in x.items() if stream.kinds[f] == "numeric" and v == v}
    categories = {f: v for f, v in x.items() if stream.kinds[f] == "categorical"}
    text = " ".join(v for f, v in x.items() if stream.kinds[f] == "text")
    return numbers, categories, dict(Counter(WORD.findall(text.lower())))


class RiverBayes:
    """River's Gaussian, categorical and multinomial models, added up under one prior."""

    def __init__(self, stream: Stream) -> None:
        self.models = [
            naive_bayes.GaussianNB(),
            naive_bayes.CategoricalNB(),
            naive_bayes.MultinomialNB(),
        ]
        self.counts: Counter[str] = Counter()

    def learn(self, parts: tuple[Features, ...], y: str) -> None:
        self.counts[y] += 1
        for model, x in zip(self.models, parts, strict=True):
            if x:
                model.learn_one(x, y)

    def predict(self, parts: tuple[Features, ...]) -> dict[str, float]:
        priors = {y: math.log(n / self.counts.total()) for y, n in self.counts.items()}
        scores = dict(priors)
        for model, x in zip(self.models, parts, strict=True):
            for y, joint in (model.joint_log_likelihood(x) if x else {}).items():
                scores[y] += joint - priors[y]
        top = max(scores.values(), default=0)
        odds = {y: math.exp(score - top) for y, score in scores.items()}
        return {y: value / sum(odds.values()) for y, value in odds.items()}


class RiverLogistic:
    """Logistic or softmax regression on scaled numbers, one-hot categories and word counts."""

    def __init__(self, stream: Stream) -> None:
        self.classes = classes_of(stream)
        self.binary = len(self.classes) == 2
        self.scaler = preprocessing.StandardScaler()
        self.model = (
            linear_model.LogisticRegression() if self.binary else linear_model.SoftmaxRegression()
        )

    def _inputs(self, parts: tuple[Features, ...]) -> Features:
        numbers, categories, words = parts
        one_hot = {f"{f}={v}": 1 for f, v in categories.items()}
        return {**self.scaler.transform_one(numbers), **one_hot, **words}

    def learn(self, parts: tuple[Features, ...], y: str) -> None:
        self.scaler.learn_one(parts[0])
        self.model.learn_one(self._inputs(parts), y == self.classes[1] if self.binary else y)

    def predict(self, parts: tuple[Features, ...]) -> dict[str, float]:
        found = self.model.predict_proba_one(self._inputs(parts))
        return {self.classes[y]: p for y, p in found.items()} if self.binary else found


class RiverTrees:
    def __init__(self, stream: Stream, kind: Any, **options: Any) -> None:
        self.model = kind(nominal_attributes=list(Schema(stream.kinds).discrete), **options)

    def learn(self, parts: tuple[Features, ...], y: str) -> None:
        self.model.learn_one(parts[0] | parts[1], y)

    def predict(self, parts: tuple[Features, ...]) -> dict[str, float]:
        return self.model.predict_proba_one(parts[0] | parts[1])


class VowpalWabbit:
    def __init__(self, stream: Stream) -> None:
        import vowpalwabbit

        self.classes = classes_of(stream)
        self.binary = len(self.classes) == 2
        output = "--link logistic" if self.binary else f"--oaa {len(self.classes)} --probabilities"
        self.model = vowpalwabbit.Workspace(f"--quiet --loss_function logistic {output}")

    def _line(self, parts: tuple[Features, ...]) -> str:
        numbers, categories, words = parts
        inputs = {**numbers, **{f"{f}={v}": 1 for f, v in categories.items()}, **words}
        return "| " + " ".join(f"_{re.sub(r'[ :|]', '_', f)}:{v}" for f, v in inputs.items())

    def learn(self, parts: tuple[Features, ...], y: str) -> None:
        k = self.classes.index(y)
        self.model.learn(f"{2 * k - 1 if self.binary else k + 1} {self._line(parts)}")

    def predict(self, parts: tuple[Features, ...]) -> dict[str, float]:
        found = self.model.predict(self._line(parts))
        return dict(zip(self.classes, (1 - found, found) if self.binary else found, strict=True))


PEERS: dict[str, Callable[[Stream], Any]] = {
    "River NB": RiverBayes,
    "River logistic": RiverLogistic,
    "Hoeffding tree": lambda stream: RiverTrees(stream, tree.HoeffdingTreeClassifier),
    "Adaptive forest": lambda stream: RiverTrees(stream, forest.ARFClassifier, seed=1),
    "Vowpal Wabbit": VowpalWabbit,
}


def peer(name: str, stream: Stream, delay: int) -> Floats | None:
    """None for a tree on text."""
    learner, classes = PEERS[name](stream), classes_of(stream)
    if isinstance(learner, RiverTrees) and "text" in stream.kinds.values():
        return None
    rows = [_split(x, stream) for x in stream.features.to_dict("records")]
    probabilities = np.zeros((len(rows), len(classes)))
    for i, parts in enumerate(rows):
        found = learner.predict(parts)
        probabilities[i] = [found.get(y, 0) for y in classes]
        if i >= delay:
            learner.learn(rows[i - delay], stream.labels[i - delay])
    return probabilities
