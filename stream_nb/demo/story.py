"""What the demo has shown so far."""

from collections import deque
from statistics import median
from typing import Any

from stream_nb.monitoring.measurements import Measurements

_RATE_SAMPLES = 8
_DIP, _RECOVERED = 0.08, 0.04  # below the usual accuracy before the shift


class Story:
    """Each line is told when the monitor's own figures show it."""

    def __init__(self, now: Measurements) -> None:
        self.now = now
        self.seconds, self.is_over = 0.0, False
        self.lines: dict[str, str] = {}
        self.accuracies: list[float] = []
        self.samples: list[dict[str, Any]] = []
        self._counts: deque[tuple[float, int]] = deque([(0, 0)], _RATE_SAMPLES)
        self._before = 0.0

    @property
    def rate(self) -> float:
        (start, had), (end, has) = self._counts[0], self._counts[-1]
        return (has - had) / (end - start) if end > start else 0

    def update(self, seconds: float, now: Measurements, shifted: bool) -> None:
        self.seconds, self.now = seconds, now
        self._counts.append((seconds, now.counts.events))
        accuracy = now.recent_accuracy
        if now.counts.predictions:
            self._tell("start", "Customers log in, pay and write. Each is scored every day.")
        if now.counts.learned.total():
            self._tell(
                "learn", "The model learns: whoever did not cancel within 30 days has stayed."
            )
        if shifted:
            self._tell("shift", "Prices rise, and those who ask for a discount start to leave.")
        for feature in now.drifting_features:
            self._tell(feature, f"Drift alarm: {feature} has shifted. That needed no label.")
        if now.concept_drift.total:
            self._tell("concept", "Concept drift alarm: the log loss has risen.")
        if accuracy is None:
            return
        self.accuracies.append(accuracy)
        if not shifted:
            self._before = median(self.accuracies)
            self._tell("learned", f"The model is right {accuracy:.0%} of the time.")
        elif accuracy < self._before - _DIP:
            self._tell("dip", f"Accuracy has fallen to {accuracy:.0%}.")
        elif "dip" in self.lines and accuracy > self._before - _RECOVERED:
            self._tell("back", f"Accuracy is back at {accuracy:.0%}, with no retraining.")

    def _tell(self, key: str, line: str) -> None:
        self.lines.setdefault(key, f"{self.seconds:3.0f} s  {line}")
