"""Log loss, accuracy and calibration error of served probabilities."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from stream_nb.columns.rows import Floats

FLOOR = 1e-6
BANDS = 10


class Figures(NamedTuple):
    log_loss: float
    accuracy: float
    calibration_error: float  # the mean gap between confidence and accuracy, by band of confidence


def judge(probabilities: Floats, labels: list[str], delay: int) -> Figures:
    """Leaves out rows scored before two classes, or before their own class, had been learned."""
    codes = pd.factorize(np.array(labels, object))[0]
    known = np.concatenate([np.zeros(delay + 1), np.maximum.accumulate(codes) + 1])[: len(codes)]
    evaluations = (known >= 2) & (codes < known)
    probabilities, codes = probabilities[evaluations], codes[evaluations]
    served = probabilities[np.arange(len(codes)), codes]
    right, confidence = probabilities.argmax(1) == codes, probabilities.max(1)
    bands = np.minimum(confidence * BANDS, BANDS - 1).astype(int)
    return Figures(
        float(-np.log(np.maximum(served, FLOOR)).mean()),
        float(right.mean()),
        float(np.abs(np.bincount(bands, confidence - right)).sum() / len(codes)),
    )
