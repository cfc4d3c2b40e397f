"""Everything that the monitor knows at one moment. It shares nothing with the monitor."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from stream_nb.monitoring.figures import Figures
from stream_nb.monitoring.history import TrafficPoint
from stream_nb.monitoring.recent import RecentQuality
from stream_nb.monitoring.shift import Drift
from stream_nb.monitoring.traffic import Counts


@dataclass(frozen=True, slots=True)
class Lately:
    """The part that is quick to gather, and enough for a verdict on a running service."""

    quality: RecentQuality
    recent_accuracy: float | None
    records: tuple[int, Counter[str]]  # how many, and the rejections among them by reason
    labels: tuple[int, Counter[str]]  # of the join, by outcome
    scored: tuple[int, Counter[str]]  # how many, and those in batches that wholly lacked a feature
    rate: float  # events a second
    loss_before: float  # what log loss was before it last rose
    feature_drift: dict[str, Drift]
    concept_drift: Drift
    label_drift: Drift
    prediction_drift: Drift


@dataclass(frozen=True, slots=True)
class Measurements(Lately):
    counts: Counts
    figures: Figures
    segments: dict[str, dict[str, Figures]]  # by field and value
    missing: dict[str, int]  # by feature
    growing: set[str]  # features that may grow with no alarm
    curve: list[tuple[int, float]]  # event number, accuracy
    history: list[TrafficPoint]

    @property
    def drifting_features(self) -> list[str]:
        return [name for name, drift in self.feature_drift.items() if drift.drifting]

    def drifts(self) -> Iterator[tuple[str, str | None, Drift]]:
        """Everything that is watched: its kind, its feature if it is one, and its drift."""
        yield "concept", None, self.concept_drift
        yield "label", None, self.label_drift
        yield "prediction", None, self.prediction_drift
        for name, drift in self.feature_drift.items():
            yield "feature", name, drift
