"""How stream-nb bears awkward streams. Each figure compares it with its own ordinary run."""

from pathlib import Path

import numpy as np

from benchmarks.quality import streams
from benchmarks.quality.figures import FLOOR
from benchmarks.quality.learners import examples_of
from stream_nb.columns.rows import MISSING, Examples, Floats, Schema
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings

SORTED = ("Telco churn", "bank", "SMS spam", "segment")


def _served(model: Model, fresh: Examples) -> Floats:
    """The probability of each fresh row's own class."""
    unlabelled = Examples(fresh.rows, np.full_like(fresh.labels, MISSING), [])
    columns = np.array([model.classes.index(name) for name in fresh.names])[fresh.labels]
    return model.run(unlabelled).probabilities[np.arange(len(fresh)), columns]


class Trial:
    """Learns three quarters of a stream, and is judged on the rest."""

    def __init__(self, stream: streams.Stream, seed: int | None = None) -> None:
        examples, cut = examples_of(stream), len(stream.labels) * 3 // 4
        if seed is not None:
            examples = examples.take(np.random.default_rng(seed).permutation(len(examples)))
        self.schema = Schema(stream.kinds)
        self.lessons = examples.take(np.arange(cut))
        self.fresh = examples.take(np.arange(cut, len(examples)))

    def _model(self, lessons: Examples) -> Model:
        model = Model(self.schema, Settings())
        model.learn(lessons)
        return model

    def _loss_ratio(self, lessons: Examples) -> float:
        awkward, ordinary = (
            np.log(np.maximum(_served(self._model(given), self.fresh), FLOOR)).mean()
            for given in (lessons, self.lessons)
        )
        return float(awkward / ordinary)

    def sorted_by_class(self) -> float:
        return self._loss_ratio(self.lessons.take(np.argsort(self.lessons.labels, kind="stable")))

    def wild_value(self, feature: str, row: int) -> float:
        lessons = self.lessons.take(np.arange(len(self.lessons)))
        lessons.rows.numbers[row, self.schema.numeric.index(feature)] = 1e12
        return self._loss_ratio(lessons)

    def swapped_labels(self, examples: int) -> tuple[float, float]:
        """Accuracy before the two labels are swapped, and that many examples after."""
        cut, names = len(self.lessons) - examples, self.lessons.names[::-1]
        model = self._model(self.lessons.take(np.arange(cut)))
        before = (_served(model, self.fresh) > 0.5).mean()
        later = self.lessons.take(np.arange(cut, len(self.lessons)))
        model.learn(Examples(later.rows, later.labels, names))
        after = (_served(model, Examples(self.fresh.rows, self.fresh.labels, names)) > 0.5).mean()
        return float(before), float(after)


def _sorted(stream: streams.Stream) -> str:
    ratios = [Trial(stream, seed).sorted_by_class() for seed in range(1, 11)]
    return (
        f"{Trial(stream).sorted_by_class():.2f}x the log loss of file order; over ten shuffles "
        f"{min(ratios):.2f}x to {max(ratios):.2f}x, median {np.median(ratios):.2f}x"
    )


def rows(data: Path) -> list[list[str]]:
    sets = streams.public(data)
    telco = Trial(sets["Telco churn"]())
    wild = max(telco.wild_value("tenure", row) for row in (0, 5, 100, 5_000))
    before, after = telco.swapped_labels(2_000)
    return [
        *([f"{name}, sorted by class", _sorted(sets[name]())] for name in SORTED),
        ["Telco churn, one tenure of 1e12 (worst of four places)", f"{wild:.3f}x the log loss"],
        [
            "Telco churn, 2,000 examples after a swap of labels",
            f"accuracy {before:.1%} to {after:.1%}",
        ],
    ]
