"""Why the Python class predicts what it does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_nb.columns.rows import MISSING
from stream_nb.model.scores import Scores


@dataclass(frozen=True)
class Explanation:
    """`base` plus the `reasons` is the log of P(`prediction`) / P(`runner_up`)."""

    prediction: Any
    runner_up: Any
    reasons: dict[str, float]  # by feature or pair of features, largest first
    base: float
    words: dict[str, list[str]]  # by text feature: its strongest words
    rules: dict[str, str]  # by feature: the conditions under which it weighs as it does


def explanations(scores: Scores, labels: list[Any]) -> list[Explanation | None]:
    """`labels` has one for each class."""
    if len(labels) < 2 or (found := scores.reasons) is None:
        return [None] * len(scores)
    others = scores.probabilities.copy()
    others[np.arange(len(scores)), scores.predicted] = -1
    columns = scores.predicted, others.argmax(1), found.features, found.log_odds, found.base
    names = found.names
    made = [
        Explanation(
            labels[first],
            labels[second],
            {names[f]: part for f, part in zip(features, parts, strict=True) if f != MISSING},
            base,
            {},
            {},
        )
        for first, second, features, parts, base in zip(*(c.tolist() for c in columns), strict=True)
    ]
    for (row, place), words in found.words.items():
        made[row].words[names[found.features[row, place]]] = words
    for row, place in np.argwhere(found.rules.astype(bool)).tolist():
        made[row].rules[names[found.features[row, place]]] = found.rules[row, place]
    return [*made]
