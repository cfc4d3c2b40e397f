"""The usual churn model: gradient boosting, retrained on all history.

python -m benchmarks.quality.boosting --data DIR
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.quality import learners, streams
from benchmarks.quality.figures import FLOOR
from benchmarks.quality.streams import Stream
from stream_nb.columns.rows import Floats, Schema

FIRST_ROW = 500
_SETTINGS = {"num_leaves": 15, "learning_rate": 0.08, "num_threads": 1, "verbose": -1, "seed": 0}


def retrained(stream: Stream) -> Floats:
    """Refitted whenever the data has grown by 10% or 1,000 rows. Scores begin at `FIRST_ROW`."""
    frame = stream.features.astype(dict.fromkeys(Schema(stream.kinds).discrete, "category"))
    frame.columns = [f"f{n}" for n in range(frame.shape[1])]
    labels, classes = pd.factorize(np.array(stream.labels, object))
    found, seen = np.zeros((len(labels), len(classes))), FIRST_ROW
    while seen < len(labels):
        due = seen + min(seen // 10, 1_000)
        scores = _fit(frame[:seen], labels[:seen], len(classes)).predict(frame[seen:due])
        found[seen:due] = scores if len(classes) > 2 else np.column_stack([1 - scores, scores])
        seen = due
    return found


def _fit(frame: pd.DataFrame, labels: np.ndarray, classes: int) -> lightgbm.Booster:
    """A random fifth of the rows says when to stop."""
    held = np.random.default_rng(0).permutation(len(labels)) < len(labels) // 5
    task = {"objective": "multiclass", "num_class": classes} if classes > 2 else {}
    return lightgbm.train(
        {"objective": "binary"} | _SETTINGS | task,
        lightgbm.Dataset(frame[~held], labels[~held]),
        num_boost_round=1_000,
        valid_sets=[lightgbm.Dataset(frame[held], labels[held])],
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )


def _ratio(stream: Stream) -> float:
    labels = pd.factorize(np.array(stream.labels, object))[0]
    ours, theirs = (
        np.log(np.maximum(found[np.arange(len(labels)), labels][FIRST_ROW:], FLOOR)).mean()
        for found in (learners.ours(stream, 0), retrained(stream))
    )
    return float(ours / theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public sets' directory")
    known = streams.public(parser.parse_args().data) | streams.held_back()

    def pick(*names: str) -> dict[str, Callable[[], Stream]]:
        return {name: known[name] for name in names}

    tuned = pick("BankChurners", "Iranian churn", "Telco churn", "bank", "phishing")
    for title, group in {
        "Tuned on": tuned | streams.tuned_for_boosting(),
        "Held back": streams.held_back_for_boosting() | pick("diabetes"),
        "Held back, generated": pick("Bananas", "RandomRBF", "RandomTree"),
        "Over two classes": pick("segment", "digits", "Waveform"),
        "With drift": pick("bank-full", "electricity"),
    }.items():
        ratios = {name: _ratio(load()) for name, load in group.items()}
        each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
        print(f"| {title} | {geometric_mean(ratios.values()):.2f} | {each} |", flush=True)


if __name__ == "__main__":
    main()
