"""Examples for the model's tests, built from plain columns."""

import numpy as np
import pandas as pd

from stream_nb.columns.rows import MISSING, Examples, Schema
from stream_nb.model.model import Model
from stream_nb.model.python_frames import InputFrame
from stream_nb.model.python_values import rows_of
from stream_nb.model.settings import Settings

MODES = ["adaptive", "textbook"]
MIXED = {"a": "numeric", "b": "numeric", "plan": "categorical", "app": "binary", "note": "text"}
TABULAR = {name: kind for name, kind in MIXED.items() if kind != "text"}


def examples(kinds, columns, labels=None):
    rows = rows_of(InputFrame(pd.DataFrame(columns)), Schema(kinds))
    if labels is None:
        return Examples(rows, np.full(len(rows), MISSING, np.int32), [])
    codes, names = pd.Series(labels).factorize()
    return Examples(rows, codes.astype(np.int32), [str(name) for name in names])


def trained(kinds, columns, labels, **settings):
    model = Model(Schema(kinds), Settings(**settings))
    model.learn(examples(kinds, columns, labels))
    return model


def chances(model, columns):
    """Probabilities, with a column for each class."""
    scores = model.run(examples(model.schema.kinds, columns))
    return pd.DataFrame(scores.probabilities, columns=scores.classes)


def log_loss(probabilities, labels):
    served = probabilities.to_numpy()[
        np.arange(len(labels)), probabilities.columns.get_indexer(list(map(str, labels)))
    ]
    return -np.log(np.maximum(served, 1e-6)).mean()


def mixed(n, seed=0, classes=3):
    """Every kind of feature, with gaps, rare values and an interaction of `a` and `b`."""
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, n)
    a = random.normal(size=n)
    b = np.where(y == 0, a, -a) + random.normal(size=n) * 0.5 + 0.3 * y
    frame = pd.DataFrame(
        {
            "a": np.where(random.random(n) < 0.05, np.nan, a),
            "b": b,
            "plan": [f"plan {v}" for v in random.zipf(1.8, n) + y],
            "app": random.random(n) < 0.3 + 0.4 * (y == 1),
            "note": [" ".join(f"w{w}" for w in random.zipf(1.5, 4) + k) for k in y],
        }
    )
    return frame, np.array([f"c{k}" for k in y])
