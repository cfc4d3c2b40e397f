"""The arithmetic that NumPy's functions are too slow for."""

import math
from typing import Any

import numpy as np

from stream_nb.columns.jit import reduction, step


@reduction
def dot(a: Any, b: Any) -> float:
    total = np.float32(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return float(total)


@step
def fast_log(x: np.float32) -> Any:
    """The log of a positive number to about 1e-5, without branches, so that loops vectorise."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa around 1
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    t = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2) + t * t * (np.float32(2 / 3) + t * t * np.float32(2 / 5))
    return np.float32(exponent) * np.float32(0.6931471805599453) + t * series


@step
def softmax(scores: Any, probabilities: Any, most_odds: float) -> float:
    """No score counts as more than `most_odds` below the highest, which is returned."""
    top, total = scores[0], 0.0
    for k in range(len(scores)):
        top = max(top, scores[k])
    for k in range(len(scores)):
        gap = scores[k] - top
        probabilities[k] = math.exp(max(gap, -most_odds)) if gap < 0 else 1.0
        total += probabilities[k]
    for k in range(len(scores)):
        probabilities[k] /= total
    return float(top)


@step
def clip(x: Any, limit: Any) -> Any:
    x = x if x < limit else limit
    return x if x > -limit else -limit
