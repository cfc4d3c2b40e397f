"""Time the Python classifier beside River and scikit-learn, then the model on its own.

python -m benchmarks.classifier
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from river import naive_bayes
from sklearn.naive_bayes import GaussianNB

from stream_nb import NaiveBayes
from stream_nb.columns.rows import MISSING, Examples, Rows, Schema
from stream_nb.model.model import Model, warm_up
from stream_nb.model.python_frames import InputFrame
from stream_nb.model.python_values import rows_of
from stream_nb.model.settings import Settings

random = np.random.default_rng(0)


def seconds(work: Callable[..., object], calls: list[tuple[Any, ...]]) -> float:
    """Processor time for each call."""
    start = time.process_time()
    for arguments in calls:
        work(*arguments)
    return (time.process_time() - start) / len(calls)


def table(rows: int, features: int) -> tuple[pd.DataFrame, pd.Series]:
    y = random.integers(0, 2, rows)
    X = random.normal(size=(rows, features)) + 0.3 * y[:, None]
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y)


def one_at_a_time(features: int) -> None:
    X, y = table(10_000, features)
    rows = list(zip(X.to_dict("records"), y.tolist(), strict=True))

    def cost(model: Any) -> float:
        return seconds(lambda x, y: (model.predict_proba_one(x), model.learn_one(x, y)), rows)

    ours, river = cost(NaiveBayes()), cost(naive_bayes.GaussianNB())
    print(
        f"predict_proba_one + learn_one, {features} features: {ours * 1e6:.1f} us; "
        f"River's GaussianNB {river * 1e6:.1f} us; {river / ours:.1f}x"
    )


def in_batches(features: int) -> None:
    frames = [table(1_000, features) for _ in range(200)]
    ours = seconds(NaiveBayes(mode="textbook").learn_many, frames)
    arrays = [(np.ascontiguousarray(X), y.to_numpy(), [0, 1]) for X, y in frames]
    theirs = seconds(GaussianNB().partial_fit, arrays)
    print(
        f"learn_many, textbook, 1,000 rows of {features} features: {ours * 1e6:.0f} us; "
        f"scikit-learn's partial_fit on arrays {theirs * 1e6:.0f} us; {theirs / ours:.1f}x"
    )


def mixed_frames() -> None:
    X, y = table(100_000, 8)
    X = X.join(pd.DataFrame(random.choice(list("abcdefg"), X.shape)).add_prefix("c"))
    categories = list(X.columns[8:])
    for title, frame in {
        "pandas strings": X,
        "pandas categories": X.astype(dict.fromkeys(categories, "category")),
        "pandas objects": X.astype(dict.fromkeys(categories, object)),
        "pyarrow": pa.table(X),
    }.items():
        cost = seconds(NaiveBayes().learn_many, [(frame, y)] * 3) / len(y)
        print(f"learn_many, 8 numbers and 8 categories, {title}: {cost * 1e6:.2f} us a row")


def examples(schema: Schema, rows: int, classes: int, words: int) -> Examples:
    labels = random.integers(0, classes, rows).astype(np.int32)
    numbers = random.normal(size=(rows, len(schema.numeric))) + labels[:, None] / classes
    codes = random.integers(0, 6, (rows, len(schema.discrete))) + (labels[:, None] & 1)
    drawn = random.zipf(1.2, (rows, words)) % 50_000 + labels[:, None]
    texts = [[" ".join(map("wo{}".format, text))] * len(schema.text) for text in drawn.tolist()]
    features = Rows(numbers, codes.astype(np.int32), list("abcdefg"), np.array(texts, object))
    return Examples(features, labels, [f"class {k}" for k in range(classes)])


def model_alone(
    title: str,
    features: int = 16,
    classes: int = 2,
    words: int = 0,
    rows: int = 4_000,
    reasons: int = 0,
    labelled: bool = True,
) -> None:
    kinds: Any = {f"x{f}": ("numeric", "categorical")[f % 2] for f in range(features)}
    schema = Schema({"text": "text"} if words else kinds)
    model = Model(schema, Settings())
    model.learn(examples(schema, 2_000 if words else 40_000, classes, words))
    batches = [examples(schema, rows, classes, words) for _ in range(20)]
    for batch in () if labelled else batches:
        batch.labels[:] = MISSING
    cost = seconds(model.run, [(batch, None, reasons) for batch in batches]) / rows
    print(f"Model.run, {title}: {cost * 1e6:.2f} us a row")


def other_evidence() -> None:
    def han(n: int) -> str:
        return "".join(map(chr, 0x4E00 + random.zipf(1.2, n) % 3_000))

    for title, kind, draw in (
        ("lists of 5 items", "categorical", lambda: random.integers(0, 200, 5).tolist()),
        ("20 Chinese characters", "text", lambda: han(20)),
    ):
        kinds: Any = {"x": kind}
        rows = rows_of(InputFrame({"x": [draw() for _ in range(4_000)]}), Schema(kinds))
        batch = Examples(rows, random.integers(0, 2, len(rows), np.int32), ["a", "b"])
        cost = seconds(Model(Schema(kinds), Settings()).run, [(batch,)] * 20) / len(rows)
        print(f"Model.run, {title}: {cost * 1e6:.2f} us a row")


def main() -> None:
    warm_up()
    for features in (8, 50):
        one_at_a_time(features)
        in_batches(features)
    mixed_frames()
    model_alone("16 features")
    model_alone("unlabelled", labelled=False)
    model_alone("three reasons", reasons=3)
    model_alone("batches of 10", rows=10)
    model_alone("4 features", features=4)
    model_alone("200 features", features=200)
    model_alone("50 classes", classes=50)
    model_alone("20 words", words=20)
    model_alone("800 words (5 KB)", words=800, rows=100)
    other_evidence()


if __name__ == "__main__":
    main()
